"""What an ONNX network's channels mean on each task. They are read as a segmenter's are."""

import math
from collections.abc import Sequence

import numpy as np

from histobench.api import Box, Cells, Context, Design, Method, Nuclei, OpenCase, Setup, UserError
from histobench_plugins.foreign.channels import class_table
from histobench_plugins.segmenter import borders, peaks
from histobench_plugins.segmenter.blending import by_class
from histobench_plugins.segmenter.heads import BorderHead, DistanceHead
from histobench_plugins.training.thresholds import threshold_on


class MapReader:
    """A channel for each of the classes `names`. On nuclei, each patch of the target is one."""

    def __init__(self, design: Design, setup: Setup) -> None:
        self.names, self._target = design.classes, setup.classes.target_index
        self.reach_px = math.ceil(borders.REACH_UM / design.mpp) if setup.task == "nuclei" else 0
        self._table = class_table(design.classes, setup.classes, "method.classes")
        self._is_in_order = tuple(design.classes) == setup.classes.names

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return threshold_on(val, context)

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> np.ndarray:
        """From (channels, height, width), within which the slide has this box."""
        own = scores if self._is_in_order else by_class(scores[None], self._table, self._target)[0]
        return own.transpose(1, 2, 0)


class NucleusReader:
    names: Sequence[str] = ()

    def __init__(self, design: Design) -> None:
        if len(design.classes) != len(borders.CLASSES):
            raise UserError("method.split_by is for a network with a segmenter's three channels. Name each of them.")
        self._head = (BorderHead if design.split_by == "border" else DistanceHead)(design.mpp)
        self.reach_px, self.threshold = self._head.reach_px, self._head.threshold

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> Nuclei:
        return self._head.answer(scores.transpose(1, 2, 0), method, slide)


class CellReader:
    """A channel for each class, and a last one for the background."""

    def __init__(self, design: Design, setup: Setup) -> None:
        self.names, self._wanted, self._mpp = design.classes[:-1], setup.classes.names, design.mpp
        self.reach_px = math.ceil(peaks.REACH_UM / design.mpp)
        if not set(self.names) & set(self._wanted) or (design.classes[-1] in self._wanted and not design.task):
            raise UserError(
                "On cells, method.classes names the channels of the classes, and then a last one for the background. "
                f"The data set's classes are {', '.join(self._wanted)}."
            )

    def threshold(self, val: Sequence[OpenCase], context: Context) -> float:
        return threshold_on(val, context)

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> Cells:
        return peaks.cells_of(scores.transpose(1, 2, 0), slide, self._mpp).renamed(self.names, self._wanted)


def reader_for(design: Design, setup: Setup) -> MapReader | NucleusReader | CellReader:
    if design.split_by and setup.task != "nuclei":
        raise UserError("method.split_by is for a data set of nuclei.")
    if setup.task == "cells":
        return CellReader(design, setup)
    return NucleusReader(design) if design.split_by else MapReader(design, setup)
