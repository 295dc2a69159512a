"""A model of cells, whose cells are counted in the regions of another model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from histobench.api import Answer, Block, Cells, Classes, Device, Geometry, Member, Method, Setup, Slide
from histobench_plugins.baselines.ensemble import device_of, devices_used


@dataclass
class CellsInRegions(Method):
    """A trained entry of regions and one of cells, as in `method.of=[vit,unet]`. Each predicts as it would alone."""

    of: Annotated[list[Annotated[str, Field(coerce_numbers_to_str=True)]], Field(min_length=2, max_length=2)]

    tasks = ("cells",)
    members_option = "of"
    member_tasks = ("regions", "cells")
    network_options = ("of",)
    definition = "a model of cells, whose cells were counted in the regions that a second model predicted"

    def join(self, members: Sequence[Member]) -> None:
        self._regions, self._cells = self._members = members

    @property
    def regions(self) -> Member:
        return self._regions

    @property
    def geometry(self) -> Geometry:
        return self._cells.method.geometry

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        found = self._cells.method.predicted_classes(self._cells.classes)
        return tuple(name for name in classes.names if name in found)

    def start(self, setup: Setup) -> Device:
        self._classes = setup.classes
        return device_of(vars(self).get("_members", []), setup)

    def device_used(self) -> Device:
        return devices_used(self._members)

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
