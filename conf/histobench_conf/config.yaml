defaults:
  - _self_
  - dataset: phantom
  - method: tile_cnn
  - augment: stain
  - metrics: default
  - split: manifest
  - budget: cpu
  - tracker: none
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

methods: {}  # options by method, for a sweep over several: methods.vit.lr=0.001
score: null  # the column, or the [mean,of,several], that checkpoints and class weights are chosen for
evaluate: test
pretrained: true
seed: 0
device: auto
out: runs
name: null  # the entry's name in every table; null: its method, and the settings that tell it apart
sweep: null  # the name that groups jobs in W&B; null: the time of the command
shifts: false  # metrics=robustness sets it
from_run: null
threads: null  # null: every core that the job may use
workers: null  # processes that make samples; null: none on a CPU, and up to 8 beside a GPU
trials: null  # the trials of the search that chose these settings
checkpoint_s: 30
cache_gb: 20  # bounds the cache of a frozen encoder's features, and changes no result
block_px: 2048  # bounds memory, and changes no result

hydra:
  output_subdir: null  # each run's record holds its configuration
  run:
    dir: ${out}
  sweep:
    dir: ${out}/.sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: ${hydra.job.num}
  job:
    name: histobench
