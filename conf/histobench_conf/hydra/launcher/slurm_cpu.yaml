# One Slurm task for each job. One that meets its time limit is queued again, and resumes from its checkpoint.
defaults:
  - submitit_slurm

cpus_per_task: 4
mem_gb: 16
timeout_min: 120
max_num_timeout: 20
array_parallelism: 32
