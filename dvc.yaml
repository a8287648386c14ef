# `dvc repro` runs these stages. Each depends only on the parameters, data and code that it uses.
vars:
  # `posewright init` points both at the installed package.
  - python: PATH=.venv/bin:$PATH python
    code: pipeline

stages:
  settings:
    cmd: ${python} stages/settings.py
    deps:
      - stages/settings.py
      - params.yaml

  dataset:
    cmd: ${python} stages/dataset.py
    params: [data.path, mannequins]
    deps:
      - stages/dataset.py
      - ${code}/data/images.py
      - ${code}/data/mannequins
    outs: [data/mannequins]

  weights:
    cmd: ${python} stages/weights.py
    params: [backbones, annotator.backend, annotator.folder, evaluation.protocol, evaluation.metrics]
    deps:
      - stages/weights.py
      - ${code}/nn/weights.py
      - ${code}/nn/old_format.py
      - ${code}/evaluation/protocols.py
    outs: [weights/training, weights/scoring, weights/annotator]

  shard:
    cmd: ${python} stages/shard.py
    params: [data, annotator.backend, annotator.folder]
    deps:
      - stages/shard.py
      - ${data.path}
      - ${code}/body.py
      - ${code}/config/data.py
      - ${code}/data/reading
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/parsing.py
      - ${code}/data/drawing.py
      - ${code}/data/photo_layer.py
      - ${code}/data/shards.py
    outs: [data/shards]

  train_annotator:
    cmd: ${python} stages/train_annotator.py
    params: [data, annotator]
    deps:
      - stages/train_annotator.py
      - ${data.path}
      - data/shards
      - weights/annotator
      - ${code}/annotation
      - ${code}/batch.py
      - ${code}/models/folder.py
      - ${code}/nn/backbones.py
      - ${code}/nn/device.py
      - ${code}/nn/dinov2.py
      - ${code}/config/annotator.py
      - ${code}/body.py
      - ${code}/config/data.py
      - ${code}/data/reading
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/label_layers.py
      - ${code}/data/parsing.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
    outs: [models/annotator]

  pose:
    cmd: ${python} stages/pose.py
    deps:
      - stages/pose.py
      - data/shards
      - models/annotator
      - ${code}/annotation
      - ${code}/batch.py
      - ${code}/models/folder.py
      - ${code}/nn/backbones.py
      - ${code}/nn/device.py
      - ${code}/nn/dinov2.py
      - ${code}/body.py
      - ${code}/config/data.py
      - ${code}/data/reading
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/label_layers.py
      - ${code}/data/parsing.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
    outs: [data/pose]

  edges:
    cmd: ${python} stages/edges.py
    params: [edges, scagan.inputs]
    deps:
      - stages/edges.py
      - data/shards
      - ${code}/data/edge_layer.py
      - ${code}/data/edges.py
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
    outs: [data/edges]

  parsing:
    cmd: ${python} stages/parsing.py
    params: [data]
    deps:
      - stages/parsing.py
      - ${data.path}
      - data/shards
      - models/annotator
      - ${code}/annotation
      - ${code}/batch.py
      - ${code}/models/folder.py
      - ${code}/nn/backbones.py
      - ${code}/nn/device.py
      - ${code}/nn/dinov2.py
      - ${code}/body.py
      - ${code}/config/data.py
      - ${code}/data/reading
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/label_layers.py
      - ${code}/data/parsing.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
    outs: [data/parsing]

  upload:
    cmd: ${python} stages/upload.py
    params: [compute.storage]
    deps:
      - stages/upload.py
      - data/mannequins
      - data/shards
      - data/pose
      - data/edges
      - data/parsing
      - weights/training
      - weights/scoring
      - weights/annotator
      - models/annotator

  train_pctnet:
    cmd: ${python} stages/train_pctnet.py
    params: [preset, seed, backbones.vgg, edges, scagan, pctnet]
    deps:
      - stages/train_pctnet.py
      - data/shards
      - data/pose
      - data/${pctnet.network.content}
      - weights/training
      - ${code}/config
      - ${code}/batch.py
      - ${code}/body.py
      - ${code}/nn
      - ${code}/losses
      - ${code}/train
      - ${code}/models/base.py
      - ${code}/models/folder.py
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/loader.py
      - ${code}/data/parsing.py
      - ${code}/data/people.py
      - ${code}/data/sampler.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
      - ${code}/data/edges.py
      - ${code}/models/pctnet
    outs: [models/pctnet, reports/curves/pctnet.csv]

  train_isnet:
    cmd: ${python} stages/train_isnet.py
    params: [preset, seed, backbones.vgg, edges, scagan, pctnet.network, isnet]
    deps:
      - stages/train_isnet.py
      - data/shards
      - data/pose
      - data/${pctnet.network.content}
      - weights/training
      - models/pctnet
      - ${code}/config
      - ${code}/batch.py
      - ${code}/body.py
      - ${code}/nn
      - ${code}/losses
      - ${code}/train
      - ${code}/models/base.py
      - ${code}/models/folder.py
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/loader.py
      - ${code}/data/parsing.py
      - ${code}/data/people.py
      - ${code}/data/sampler.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
      - ${code}/data/edges.py
      - ${code}/models/pctnet
      - ${code}/models/isnet
    outs: [models/scagan, reports/curves/isnet.csv]

  train_casd:
    cmd: ${python} stages/train_casd.py
    params: [preset, seed, backbones.vgg, casd]
    deps:
      - stages/train_casd.py
      - data/shards
      - data/pose
      - data/parsing
      - weights/training
      - ${code}/config
      - ${code}/batch.py
      - ${code}/body.py
      - ${code}/nn
      - ${code}/losses
      - ${code}/train
      - ${code}/models/base.py
      - ${code}/models/folder.py
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/loader.py
      - ${code}/data/parsing.py
      - ${code}/data/people.py
      - ${code}/data/sampler.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
      - ${code}/models/casd
    outs: [models/casd, reports/curves/casd.csv]

  evaluate:
    cmd: ${python} stages/evaluate.py
    params: [evaluation]
    deps:
      - stages/evaluate.py
      - data/shards
      - data/pose
      - data/edges
      - data/parsing
      - weights/scoring
      - models/casd
      - models/scagan
      - models/annotator
      - ${code}/annotation
      - ${code}/evaluation/cases.py
      - ${code}/evaluation/evaluate.py
      - ${code}/evaluation/exam.py
      - ${code}/evaluation/features.py
      - ${code}/evaluation/grids.py
      - ${code}/evaluation/networks.py
      - ${code}/evaluation/pixels.py
      - ${code}/evaluation/pose_accuracy.py
      - ${code}/evaluation/protocols.py
      - ${code}/evaluation/references.py
      - ${code}/evaluation/scorer.py
      - ${code}/evaluation/scores.py
      - ${code}/evaluation/tally.py
      - ${code}/batch.py
      - ${code}/body.py
      - ${code}/nn
      - ${code}/losses/lpips.py
      - ${code}/models
      - ${code}/data/drawing.py
      - ${code}/data/edges.py
      - ${code}/data/geometry.py
      - ${code}/data/images.py
      - ${code}/data/loader.py
      - ${code}/data/parsing.py
      - ${code}/data/people.py
      - ${code}/data/shards.py
      - ${code}/data/stored.py
      - ${code}/data/provenance.py
    outs: [reports/evaluation]
    metrics: [reports/metrics.json]

  register:
    cmd: ${python} stages/register.py
    params: [data.path, tracking.uri, tracking.experiment]
    deps:
      - stages/register.py
      - models/casd
      - models/scagan
      - models/annotator
      - reports/evaluation
      - ${code}/annotation
      - ${code}/inference
      - ${code}/batch.py
      - ${code}/body.py
      - ${code}/config/networks.py
      - ${code}/data
      - ${code}/models
      - ${code}/nn
      - ${code}/evaluation/report/labels.py
      - ${code}/integrations/card.md
      - ${code}/integrations/card.py
      - ${code}/integrations/packing.py
      - ${code}/integrations/registry.py
      - ${code}/integrations/served.py
    # Uncached, or DVC would restore this file without registering anything.
    outs:
      - reports/registered.json:
          cache: false

  report:
    cmd: ${python} stages/report.py
    deps:
      - stages/report.py
      - reports/evaluation
      - reports/curves/casd.csv
      - reports/curves/pctnet.csv
      - reports/curves/isnet.csv
      - reports/registered.json
      - ${code}/evaluation/cases.py
      - ${code}/evaluation/report
    outs: [reports/index.html]

plots:
  - Generator loss:
      x: step
      y:
        reports/curves/casd.csv: loss/generator
        reports/curves/pctnet.csv: loss/generator
        reports/curves/isnet.csv: loss/generator
  - L1 loss:
      x: step
      y:
        reports/curves/casd.csv: loss/l1
        reports/curves/pctnet.csv: loss/l1
        reports/curves/isnet.csv: loss/l1
  - Pairs a second:
      x: step
      y:
        reports/curves/casd.csv: pairs_per_second
        reports/curves/pctnet.csv: pairs_per_second
        reports/curves/isnet.csv: pairs_per_second
  - reports/evaluation/casd_examples.png
  - reports/evaluation/scagan_examples.png
