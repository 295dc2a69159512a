"""Regions and nuclei. Each says how its predictions are checked, counted, ranked and written."""

from histobench.api import Task
from histobench.tasks.nuclei import NucleusRules
from histobench.tasks.regions import RegionRules
from histobench.tasks.rules import TaskRules

TASKS: dict[Task, TaskRules] = {"regions": RegionRules(), "nuclei": NucleusRules()}
