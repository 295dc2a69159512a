defaults:
  - dataset: phantom
  - method: tile_cnn
  - augment: stain
  - metrics: default
  - split: manifest
  - budget: cpu
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

methods: {}  # options by method, for a sweep over several: methods.vit.lr=0.001
evaluate: test
pretrained: true
seed: 0
device: auto
out: runs
block_px: 2048  # bounds memory, and changes no result

hydra:
  output_subdir: null  # each run's record holds its configuration
  run:
    dir: ${out}
  sweep:
    dir: ${out}/.sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  job:
    name: histobench
