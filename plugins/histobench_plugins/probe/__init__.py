"""A frozen encoder, cached features and a small head."""

from histobench_plugins.probe.method import Probe

__all__ = ["Probe"]
