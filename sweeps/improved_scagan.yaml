# `improved` against `paper`, at the demo's size: docs/improved.md.
model: scagan
seeds: [0, 1, 2]
scored_on: test
set: {evaluation.metrics: [ssim, psnr, lpips_vgg, kid]}
variants:
  paper:
    preset: paper
    pctnet:
      network: {width: 16}
      training: {steps: 300, batch: 4, warmup_steps: 30}
    isnet:
      network: {width: 16, spade_width: 16}
      losses: {perceptual: 0.5, contextual: 0.2}
      training: {steps: 850, batch: 4, learning_rate: 1.0e-3, warmup_steps: 100}
  improved: {}
  improved, long: {pctnet.training.steps: 600, isnet.training.steps: 2560}
