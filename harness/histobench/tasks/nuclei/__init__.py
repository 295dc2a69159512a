"""Nuclei: each is found as an object of its own, and PQ ranks."""

from histobench.tasks.nuclei.rules import NucleusRules
