"""Regions, nuclei and cells. Each has a folder, whose rules answer all that differs between them."""

from histobench.api import Task
from histobench.tasks.cells import CellRules
from histobench.tasks.nuclei import NucleusRules
from histobench.tasks.regions import RegionRules
from histobench.tasks.rules import TaskRules

TASKS: dict[Task, TaskRules] = {"regions": RegionRules(), "nuclei": NucleusRules(), "cells": CellRules()}
