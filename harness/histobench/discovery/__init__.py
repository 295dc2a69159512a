"""Plugins: found through entry points, built from options, and told apart by their code."""

from histobench.discovery.code import code_digest
from histobench.discovery.libraries import declared_libraries, required_libraries
from histobench.discovery.options import (
    INPUT_FILES,
    build,
    defaults,
    input_digests,
    path_digests,
    path_options,
    predict_options,
    settings,
    stored_paths,
)
from histobench.discovery.registry import KINDS, PLUGIN_KEY, InstalledPlugin, find, installed
from histobench.discovery.requirements import install_command, require
