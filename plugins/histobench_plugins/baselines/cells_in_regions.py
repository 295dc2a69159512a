"""A model of cells, whose cells are counted in the regions of another model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from histobench.api import Answer, Block, Cells, Classes, Geometry, Member, Slide
from histobench_plugins.baselines.ensemble import CombinedMethod


@dataclass
class CellsInRegions(CombinedMethod):
    """A trained entry of regions and one of cells, as in `method.of=[vit,unet]`. Each predicts as it would alone."""

    of: Annotated[list[Annotated[str, Field(coerce_numbers_to_str=True)]], Field(min_length=2, max_length=2)]

    tasks = ("cells",)
    member_tasks = ("regions", "cells")
    definition = "a model of cells, whose cells were counted in the regions that a second model predicted"

    @property
    def regions(self) -> Member:
        return self._members[0]

    @property
    def _cells(self) -> Member:
        return self._members[1]

    @property
    def geometry(self) -> Geometry:
        return self._cells.method.geometry

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        found = self._cells.method.predicted_classes(self._cells.classes)
        return tuple(name for name in classes.names if name in found)

    def look(self, slide: Slide) -> None:
        self._cells.method.look(slide)

    def predict(self, block: Block) -> Cells:
        return self._decided(self._cells.method.predict(block))

    def submit(self, block: Block) -> Callable[[], Answer]:
        wait = self._cells.method.submit(block)

        def answer() -> Answer:
            box, cells = wait()
            return Answer(box, self._decided(cells))

        return answer

    def _decided(self, cells: object) -> Cells:
        assert isinstance(cells, Cells)
        method, classes, _ = self._cells
        return cells.decided(method.threshold, method.class_weights).renamed(classes.names, self._classes.names)
