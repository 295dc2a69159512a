"""Weights & Biases as a view of the records."""

from histobench_plugins.wandb_tracker.tracker import Wandb

__all__ = ["Wandb"]
