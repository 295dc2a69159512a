"""The rules of regions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from histobench.api import Answer, Labelled, Method, Metric, Setup, dice_terms
from histobench.cohort import OpenCase, Question
from histobench.labels import IGNORE, POLYGON_SUFFIXES, Annotation, Classes, Piece, Prediction
from histobench.labels.polygons import select_shapes
from histobench.labels.reading import AnnotationSource
from histobench.labels.shapes import Shape
from histobench.slides import Box, Size
from histobench.store.colours import ERRORS
from histobench.tasks.choosing import Rule, Trial
from histobench.tasks.maps.answers import checked
from histobench.tasks.maps.files import MASK, MEMORY_BYTES, write_files
from histobench.tasks.maps.rules import MapRules
from histobench.tasks.overlays import Key, Layer, Overlay, class_keys, existing, open_map
from histobench.tasks.regions import choosing
from histobench.tasks.rules import Errors, Output, Tally, WhereItCounts, Words, Written, area_column


class RegionRules(MapRules):
    words = Words(
        score="{target} Dice",
        short_score="Dice",
        counting="Dice{citation} was pooled over the cases, on the annotations' own grid and without the ignored "
        "pixels.",
        reference="Dice (1945). Measures of the amount of ecologic association between species. Ecology 26, 297–302.",
        unit="mm²",
        amount="area",
    )
    scoring_rules = 2
    mask_folder_word = "class"
    example_classes = "tumour", "other"

    def depends_on_tissue(self, path: Path, classes: Classes) -> bool:
        return classes.unlabelled != IGNORE and path.suffix.lower() in POLYGON_SUFFIXES

    def kept_shapes(self, source: AnnotationSource, shapes: Sequence[Shape]) -> tuple[list[Shape], Counter[str]]:
        """A tool's tiles are its regions, and so are its detections if it has drawn no region of a class."""
        drawn = {(shape.name, shape.kind) for shape in shapes if shape.polygons}
        has_regions = any(
            name and kind != "detection" and source.classes.label_of(name) != IGNORE for name, kind in drawn
        )
        of_a_tool = {"annotation", "tile"} if has_regions else {"annotation", "tile", "detection"}
        return select_shapes(source, shapes, kinds=of_a_tool if source.predicted else {"annotation"}, nameless=set())

    def empty_prediction(self, size: Size, mpp: float, classes: Classes, memory_bytes: int | None = None) -> Prediction:
        return Prediction(size, IGNORE, memory_bytes)

    def piece(
        self, answer: Answer, method: Method, core: Box, setup: Setup, counts: WhereItCounts, for_files: bool
    ) -> Piece:
        content, whole, core, cell_px = checked(answer, method, core, setup, may_be_nuclei=False)
        assert isinstance(content, Labelled)
        labels, scores = (each[core.within(whole).slices] for each in content)
        counted = counts(core, cell_px)
        if counted.all():
            return Piece(core, cell_px, labels, scores.copy())
        return Piece(core, cell_px, np.where(counted, labels, np.uint8(IGNORE)), scores * counted)

    def complete_tally(
        self, tally: Tally, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]
    ) -> Tally:
        confusion, target = tally.confusion, case.annotation.classes.target_index
        above, below = dice_terms(confusion[target, target], confusion[target].sum(), confusion[:, target].sum())
        return tally._replace(numerator=float(above), denominator=float(below))

    def usual_score(self, target: str) -> str:
        return f"dice_{target}"

    def table_columns(self, classes: Classes, question: Question) -> list[str]:
        return [f"dice_{name}" for name in [*classes.names, *question.groups]]

    def choose(self, trial: Trial) -> tuple[Rule, float]:
        return choosing.choose(trial)

    def checkpoint_score(self, trial: Trial) -> float:
        """Under the rule that would be chosen for it."""
        return choosing.choose(trial)[1]

    def errors(self, case: OpenCase, prediction: Prediction, confusion: np.ndarray) -> Errors:
        target = case.annotation.classes.target_index

        def read(box: Box, grid: Size) -> list[np.ndarray]:
            truth = case.annotation.read(box, grid)
            true, called = truth == target, (prediction.labels(box, grid) == target) & (truth != IGNORE)
            return [true & called, true & ~called, called & ~true]

        found = int(confusion[target, target])
        return read, [found, int(confusion[target].sum()) - found, int(confusion[:, target].sum()) - found]

    def error_keys(self, target: str) -> list[Key]:
        return list(map(Key, [f"{target} found", f"{target} missed", f"false {target}"], ERRORS))

    def marks(self, labels: Annotation | Prediction, classes: Classes, box: Box, grid: Size) -> np.ndarray:
        return (labels.read(box, grid) if isinstance(labels, Annotation) else labels.labels(box, grid)) + np.uint8(1)

    def mark_keys(self, classes: Classes) -> list[Key]:
        return class_keys(classes)

    def write(self, output: Output) -> dict[str, Any]:
        classes = output.setup.classes
        prediction = self.empty_prediction(output.slide.size_at(output.mpp), output.mpp, classes, MEMORY_BYTES)
        totals = write_files(output, prediction, has_regions=True)
        areas = dict.fromkeys(output.method.predicted_classes(classes), 0.0) | totals.regions_mm2
        counts = {"nuclei": totals.nuclei, f"{classes.target}_nuclei": totals.target_nuclei} if totals.nuclei else {}
        return {area_column(name): area_mm2 for name, area_mm2 in areas.items()} | counts

    def labels_overlay(self, written: Written) -> Overlay:
        areas = {key: written.row.get(area_column(key.name)) for key in class_keys(written.classes)}
        layer = Layer(0, [None if area_mm2 is None else key.colour for key, area_mm2 in areas.items()])
        legend = [key._replace(amount=f"{area_mm2:.3g} mm²") for key, area_mm2 in areas.items() if area_mm2 is not None]
        return Overlay(open_map(existing(written.path(MASK))), [layer], legend)
