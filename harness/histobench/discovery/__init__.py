"""Plugins: found through entry points, offered as Hydra groups, built from options, and told apart by their code."""

from histobench.discovery.code import code_digest
from histobench.discovery.options import build, defaults, path_options, predict_options, settings
from histobench.discovery.registry import KINDS, PLUGIN_KEY, Plugin, find, installed

__all__ = [
    "KINDS",
    "PLUGIN_KEY",
    "Plugin",
    "build",
    "code_digest",
    "defaults",
    "find",
    "installed",
    "path_options",
    "predict_options",
    "settings",
]
