# Not part of a plain `dvc repro`. Run `dvc repro sweeps/dvc.yaml:ablate_casd`, or both with
# `dvc repro sweeps/dvc.yaml`. The outputs are uncached, or `dvc pull` would fail
# until both have run.
vars:
  - python: PATH=.venv/bin:$PATH python
    code: pipeline

stages:
  ablate_casd:
    wdir: ..
    cmd: ${python} stages/ablate.py casd
    params: [preset, backbones.vgg, evaluation, casd]
    deps:
      - stages/ablate.py
      - sweeps/casd.yaml
      - data/shards
      - data/pose
      - data/parsing
      - weights/training
      - weights/scoring
      - models/annotator
      - ${code}/config
      - ${code}/batch.py
      - ${code}/body.py
      - ${code}/data
      - ${code}/evaluation
      - ${code}/losses
      - ${code}/nn
      - ${code}/train
      - ${code}/models/base.py
      - ${code}/models/casd
    outs:
      - reports/sweeps/casd:
          cache: false

  ablate_scagan:
    wdir: ..
    cmd: ${python} stages/ablate.py scagan
    params: [preset, backbones.vgg, evaluation, edges, scagan, pctnet, isnet]
    deps:
      - stages/ablate.py
      - sweeps/scagan.yaml
      - data/shards
      - data/pose
      - data/edges
      - data/parsing
      - weights/training
      - weights/scoring
      - models/annotator
      - ${code}/config
      - ${code}/batch.py
      - ${code}/body.py
      - ${code}/data
      - ${code}/evaluation
      - ${code}/losses
      - ${code}/nn
      - ${code}/train
      - ${code}/models/base.py
      - ${code}/models/pctnet
      - ${code}/models/isnet
    outs:
      - reports/sweeps/scagan:
          cache: false
