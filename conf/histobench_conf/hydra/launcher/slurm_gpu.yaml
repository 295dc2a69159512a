defaults:
  - slurm_cpu

gpus_per_node: 1
cpus_per_task: 8
mem_gb: 32
timeout_min: 480
