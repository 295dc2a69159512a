"""The Breast Cancer Semantic Segmentation data set. docs/datasets/bcss.md describes it."""

from histobench_datasets.bcss.dataset import Bcss

__all__ = ["Bcss"]
