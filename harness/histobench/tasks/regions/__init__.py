"""Regions: each pixel takes a class, and the target's Dice ranks."""

from histobench.tasks.regions.rules import RegionRules
