"""A benchmark harness for breast-cancer histology segmentation. Plugins import `histobench.api`."""
