# `improved` against `paper`, at the demo's size: docs/improved.md.
model: casd
seeds: [0, 1, 2]
scored_on: test
set: {evaluation.metrics: [ssim, psnr, lpips_vgg, kid]}
variants:
  paper:
    preset: paper
    casd:
      network: {width: 16, style_width: 16}
      losses: {perceptual: 0.5, lpips: 2.0}
      training: {steps: 750, batch: 4, warmup_steps: 100}
  improved: {}
  improved, long: {casd.training.steps: 2280}
