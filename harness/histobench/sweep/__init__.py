"""From KEY=VALUE to finished jobs, through Hydra."""
