"""MONAI, as an independent answer and as a baseline."""

import torch

if not hasattr(torch.jit, "interface"):  # MONAI 1.6 marks two networks with it, and torch has dropped it
    torch.jit.interface = lambda cls: cls

from monai.inferers import sliding_window_inference
from monai.metrics import compute_hausdorff_distance, compute_panoptic_quality

__all__ = ["compute_hausdorff_distance", "compute_panoptic_quality", "sliding_window_inference"]
