"""Generated H&E, for the demo and for tests. A score on it says nothing about tissue."""

from histobench_datasets.phantom.dataset import Phantom

__all__ = ["Phantom"]
