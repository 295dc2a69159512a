"""What an ONNX network's channels mean on each task. They are read as a segmenter's are."""

import math

import numpy as np

from histobench.api import Box, Cells, Design, Method, Setup, UserError
from histobench_plugins.foreign.channels import class_table
from histobench_plugins.segmenter import borders, peaks
from histobench_plugins.segmenter.answering import Head
from histobench_plugins.segmenter.blending import by_class
from histobench_plugins.segmenter.heads import BorderHead, DistanceHead


class NamedClasses(Head):
    """A channel for each of the network's own classes. On nuclei, each patch of the target is one."""

    def __init__(self, design: Design, setup: Setup) -> None:
        self.reach_px = math.ceil(borders.REACH_UM / design.mpp) if setup.task == "nuclei" else 0
        self._target = setup.classes.target_index
        self._table = class_table(design.classes, setup.classes, "method.classes")
        self._is_in_order = tuple(design.classes) == setup.classes.names

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> np.ndarray:
        if self._is_in_order:
            return scores
        return by_class(scores.transpose(2, 0, 1)[None], self._table, self._target)[0].transpose(1, 2, 0)


class NamedCells(Head):
    """A channel for each of the network's own classes, and a last one for the background."""

    def __init__(self, design: Design, setup: Setup) -> None:
        self.reach_px = math.ceil(peaks.REACH_UM / design.mpp)
        self._mpp = design.mpp
        self._names, self._wanted = design.classes[:-1], setup.classes.names
        if not set(self._names) & set(self._wanted) or (design.classes[-1] in self._wanted and not design.task):
            raise UserError(
                "On cells, method.classes names the channels of the classes, and then a last one for the background. "
                f"The data set's classes are {', '.join(self._wanted)}."
            )

    def answer(self, scores: np.ndarray, method: Method, slide: Box) -> Cells:
        return peaks.cells_of(scores, slide, self._mpp).renamed(self._names, self._wanted)


def head_for(design: Design, setup: Setup) -> Head:
    if not design.split_by:
        return NamedCells(design, setup) if setup.task == "cells" else NamedClasses(design, setup)
    if setup.task != "nuclei":
        raise UserError("method.split_by is for a data set of nuclei.")
    if len(design.classes) != len(BorderHead.channels):
        raise UserError("method.split_by is for a network with a segmenter's three channels. Name each of them.")
    return BorderHead(design.mpp) if design.split_by == "border" else DistanceHead(design.mpp)
