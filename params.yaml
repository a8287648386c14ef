# A value written here wins. Every other option takes the preset's value: docs/settings.md
# lists them all. Sizes are [height, width]. As shipped, the networks, loss weights and schedules
# suit a few minutes on a CPU; `posewright init --profile full` writes the papers'.
preset: improved  # or paper, or released (the authors' code); `init --preset` writes values to suit
seed: 0

data:
  path: data/mannequins  # generated; or a folder of your own, laid out as in docs/data.md
  validation: 0.03  # the share of training outfits held out

mannequins:
  train_outfits: 400
  test_outfits: 16
  views: 3
  size: [128, 96]

backbones:
  vgg: vgg16  # for the perceptual and contextual losses and CASD's style encoder
  files: {}  # local weight files by name, in place of downloads

annotator:  # finds joints and parsing in photos that have none: docs/annotator.md
  backend: dinov2  # trained on the data set's own labels; or transformers (pretrained), or none
  folder: null  # or a finished annotator from another workspace
  height: 168
  samples: 480
  steps: 600

edges:  # XDoG
  sigma: 0.8
  k: 1.6
  gamma: 0.98
  phi: 200.0
  epsilon: -0.1

casd:
  inputs:
    size: [64, 48]
    fit: stretch  # or pad, or crop
  network:
    width: 8
    style_width: 8
    style_stages: 1
    adain_blocks: 1
    attention_blocks: 2
    afn_blocks: 1
  discriminator:
    width: 8
    blocks: 0
  losses:
    adversarial: 0.5
    l1: 10.0
    attention: 0.3
  training:
    steps: 570
    batch: 2
    learning_rate: 1.5e-3
    warmup_steps: 10
    decay_from: 0.5  # the share of the steps after which the rate falls to 0
    betas: [0.8, 0.99]
    initialisation: fan_in

scagan:  # shared by PCT-Net and IS-Net
  inputs:
    size: [64, 48]
    fit: stretch

pctnet:
  network:
    width: 8
    blocks: 2
    content: edges
  discriminator:
    width: 8
    blocks: 0
  losses:
    adversarial: 0.5
    l1: 3.0
  training:
    steps: 150
    batch: 2
    learning_rate: 2.0e-3
    warmup_steps: 10
    decay_from: 0.5
    betas: [0.8, 0.99]
    initialisation: fan_in

isnet:
  network:
    width: 4
    spade_width: 8
    downsamplings: 2
    upsamplings: 2
  discriminator:
    width: 8
    blocks: 0
  losses:
    adversarial: 0.5
    l1: 10.0
  training:
    steps: 640
    batch: 2
    learning_rate: 1.5e-3
    warmup_steps: 10
    decay_from: 0.5
    betas: [0.8, 0.99]
    initialisation: fan_in

evaluation:
  protocol: default  # or a paper's: casd, scagan, gfla
  size: [64, 48]
  metrics: [ssim, psnr, lpips_vgg, fid, kid, inception_score]
  swaps: true  # also the FID of CASD's garment and head swaps
  export: false  # write every result to reports/evaluation/images

compute:  # changing these retrains nothing
  workers: auto  # one for each GPU, or one on all the cores; or a number, or [least, most]
  storage: null  # for a cluster: s3://bucket/folder, or a folder that every node sees
  device: auto
  precision: auto  # bf16 where the device does it natively
  checkpoint_every: 100

tracking:
  uri: null  # an MLflow tracking URI; by default mlflow.db in this folder
  experiment: posewright
  log_every: 25
  validate_every: 250
  validation_pairs: 32
