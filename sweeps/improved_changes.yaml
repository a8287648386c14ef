# `improved` without each of its changes, in runs of equal time: docs/improved.md.
model: casd
seeds: [0, 1, 2]
variants:
  improved: {casd.training.steps: 150}
  no source attention: {casd.network.source_attention: false, casd.training.steps: 190}
  Adam alone: {casd.training.muon_rate: 0, casd.training.learning_rate: 3.0e-3, casd.training.steps: 165}
  every loss from the start:
    casd.training: {vgg_from: 0, adversarial_from: 0, steps: 75}
  the wider, masked network:
    casd: {network: {width: 16, style_width: 16, mask_regions: true}, training: {steps: 108}}
