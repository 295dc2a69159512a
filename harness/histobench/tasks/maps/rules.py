"""The rules that regions and nuclei share."""

import hashlib
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from histobench.api import CaseMetric, Comparison, Metric, pooled
from histobench.cohort import Biomarker, OpenCase, Question
from histobench.cohort.question import Amounts
from histobench.labels import IGNORE, POLYGON_SUFFIXES, Annotation, Classes, Code, Prediction
from histobench.labels.masks import open_mask
from histobench.labels.polygons import Polygons
from histobench.labels.readers.drawings import blamed_on_drawing, read_drawing
from histobench.labels.readers.mask_files import MaskFile
from histobench.labels.reading import AnnotationSource, Contents
from histobench.labels.shapes import Shape
from histobench.measures import Measure, Tallies
from histobench.memory import collector_paused
from histobench.slides import Box, Header, Size, nearest, pick
from histobench.store import CaseScore
from histobench.tasks.maps import thresholds
from histobench.tasks.maps.dice import Dice
from histobench.tasks.maps.files import ENDINGS, MASK, PROBABILITIES
from histobench.tasks.overlays import Key, Layer, Overlay, class_keys, existing, open_map
from histobench.tasks.rules import CaseTerms, Inside, Row, Tally, TaskRules, Written, area_column, pixel_mm2_of


class MapRules(TaskRules):
    own_keys = {"unlabelled": "unlabelled: ignore  # outside every polygon; or a class"}
    all_endings = (*ENDINGS, PROBABILITIES)

    @abstractmethod
    def kept_shapes(self, source: AnnotationSource, shapes: Sequence[Shape]) -> tuple[list[Shape], Counter[str]]:
        """The shapes that count, and the number of the others by why they do not."""

    @abstractmethod
    def complete_tally(
        self, tally: Tally, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]
    ) -> Tally:
        """A tally of the case's pixels, with the terms of the usual score and all else that the task counts."""

    @abstractmethod
    def labels_overlay(self, written: Written) -> Overlay: ...

    def open(self, source: AnnotationSource) -> Annotation:
        path, slide, classes = source.path, source.slide, source.classes
        if path.suffix.lower() not in POLYGON_SUFFIXES:
            return open_mask(path, slide, classes, not source.predicted, source.channel)
        with collector_paused(), blamed_on_drawing(path):
            shapes, origin = read_drawing(path, slide)
            return Polygons(path, slide.size, classes, *self.kept_shapes(source, shapes), origin, source.tissue)

    def codes_in(self, path: Path, slide: Header) -> Counter[Code]:
        if path.suffix.lower() not in POLYGON_SUFFIXES:
            return MaskFile(path).codes()
        names = (shape.name for shape in read_drawing(path, slide).shapes if shape.name and shape.polygons)
        return Counter(int(name) if name.isdecimal() else name for name in names)

    def contents(self, annotation: Annotation) -> Contents:
        content = hashlib.sha256(repr(annotation.size).encode())
        class_px = np.zeros(IGNORE + 1, np.int64)
        for box in annotation.boxes:
            labels = annotation.read(box)
            content.update(repr(box).encode() + labels.tobytes())
            if self.counts_objects:
                content.update(annotation.nuclei(box).tobytes())
            class_px += cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel().astype(np.int64)
        return Contents(content.hexdigest()[:16], class_px[: len(annotation.classes.names)].tolist())

    def split_problems(self, amounts: np.ndarray, classes: Classes, split: str, name: str) -> Iterator[str]:
        target = classes.target
        if not amounts[classes.target_index]:
            yield f"No {split} case of {name} has any '{target}'. Check the class's codes, and the split."
        elif np.count_nonzero(amounts) == 1:
            yield (
                f"Only '{target}' is labelled in the {split} cases of {name}, so calling everything "
                f"'{target}' would be perfect. Give the rest of the tissue a class; if all that lies outside the "
                "polygons is of one class, name it as `unlabelled` in dataset.yaml."
            )

    def as_prediction(self, annotation: Annotation, mpp: float) -> Prediction:
        return _AnnotationAsPrediction(annotation)

    def tally(self, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally:
        confusions = []
        counts: dict[str, list[Any]] = {name: [] for name in metrics}
        for block in comparisons(case, prediction):
            confusions.append(block.confusion)
            for name, metric in metrics.items():
                counts[name].append(metric.count(block))
        statistics = {name: np.sum(own, axis=0) for name, own in counts.items()}
        for name, metric in metrics.items():
            if isinstance(metric, CaseMetric):
                statistics[name] = np.asarray(metric.count_case(comparisons(case, prediction)))
        confusion = np.sum(confusions, axis=0)
        target = case.annotation.classes.target_index
        pixel_mm2 = pixel_mm2_of(case)
        details = {
            "target_mm2": confusion[target].sum() * pixel_mm2,
            "false_positive_mm2": (confusion[:, target].sum() - confusion[target, target]) * pixel_mm2,
        }
        if not case.is_annotated:
            on_tissue = np.sum([block.confusion[0] for block in comparisons(case, prediction, case.extent)], axis=0)
            details["tissue_mm2"] = (on_tissue * pixel_mm2).tolist()
        return self.complete_tally(Tally(confusion, statistics, 0, 0, details), case, prediction, metrics)

    def usual_value(self, cases: Sequence[CaseTerms]) -> float:
        return pooled(cases)

    def measures(self, classes: Classes, question: Question) -> list[Measure]:
        return [Dice({name: question.members([name]) for name in [*classes.names, *question.groups]})]

    def amounts(self, tallies: Tallies, biomarker: Biomarker) -> tuple[Amounts, Amounts]:
        is_target = np.equal(tallies.classes.names, tallies.classes.target)
        true, predicted = (
            Amounts(areas, np.outer(nuclei, is_target), areas.sum(axis=1))
            for areas, nuclei in zip(tallies.areas, tallies.nuclei, strict=True)
        )
        return true, predicted

    def case_errors(self, case: CaseScore, target: int) -> tuple[float, float, float]:
        true_mm2 = case.target_mm2 or 0
        found = case.confusion[target][target] / (sum(case.confusion[target]) or 1)
        return true_mm2, true_mm2 * (1 - found), case.false_positive_mm2 or 0

    def best_threshold(self, predictions: Iterable[tuple[OpenCase, Prediction]]) -> float:
        return thresholds.best_for_pixels(block for each in predictions for block in comparisons(*each))

    def picture(self, case: OpenCase, prediction: Prediction, box: Box, grid: Size) -> np.ndarray:
        return np.where(case.annotation.read(box, grid) == IGNORE, np.uint8(IGNORE), prediction.labels(box, grid))

    def picture_keys(self, classes: Classes) -> list[Key]:
        return [*class_keys(classes), Key("ignored, or given no class", "#fff")]

    def endings(self, probabilities: bool, row: Row) -> list[str]:
        return list(self.all_endings if probabilities else ENDINGS)

    def within(self, written: Written, inside: Inside) -> dict[str, Any]:
        tissue_mm2, areas = areas_within(written, inside, MASK, written.classes.names)
        columns: dict[str, Any] = {"tissue_mm2": tissue_mm2} | {area_column(name): mm2 for name, mm2 in areas.items()}
        if "nuclei" in written.row:
            shapes, origin = read_drawing(written.path(".geojson"), written.slide.header)
            outlines = (shape.polygons[0][0] for shape in shapes if shape.kind == "detection" and shape.polygons)
            centres = np.reshape([np.frombuffer(each).reshape(-1, 2).mean(axis=0) for each in outlines], (-1, 2))
            columns["nuclei"] = int(inside.holds(centres + origin, written.slide.size).sum())
        return columns

    def row_amounts(self, row: Row, classes: Sequence[str], biomarker: Biomarker) -> tuple[Amounts, list[str]]:
        areas = [row.get(area_column(name), 0) for name in classes]
        parts = np.array([[*areas, max(0, row["tissue_mm2"] - sum(areas))]])
        known = [name for name in classes if area_column(name) in row]
        counts = np.array([[row.get("nuclei", 0) if name in known else 0 for name in classes]])
        return Amounts(parts, counts, parts.sum(axis=1)), known

    def headline(self, row: Row, target: str) -> dict[str, float | None]:
        area_mm2 = row.get(area_column(target), 0)
        share = area_mm2 / row["tissue_mm2"] if row["tissue_mm2"] else None
        return {"Share of tissue": share, f"{target.capitalize()}, mm²": area_mm2}

    def overlay(self, written: Written, probabilities: bool) -> Overlay:
        if probabilities:
            return Overlay(open_map(existing(written.path(PROBABILITIES), "--probabilities")), [Layer(0)], [])
        return self.labels_overlay(written)


class _AnnotationAsPrediction(Prediction):
    """A reader's annotation, in the place of a prediction."""

    def __init__(self, annotation: Annotation) -> None:
        super().__init__(annotation.size)
        self._annotation = annotation

    def labels(self, box: Box, grid: Size) -> np.ndarray:
        return self._annotation.read(box, grid)

    def nuclei(self, box: Box, grid: Size) -> np.ndarray:
        return self._annotation.nuclei(box, grid)

    def scores(self, box: Box, grid: Size, function: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        return function((self.labels(box, grid) == self._annotation.classes.target_index).astype(np.float32))


def comparisons(case: OpenCase, prediction: Prediction, truth: Annotation | None = None) -> Iterator[Comparison]:
    """Of the blocks that hold labels. A case without any still has one, of a pixel."""
    truth = truth or case.annotation
    grid = truth.size
    mpp = case.slide.mpp * case.slide.size.width / grid.width
    for box in truth.boxes or [Box(0, 0, 1, 1)]:
        yield Comparison(box, truth.classes, mpp, truth.read, prediction, grid)


def areas_within(written: Written, inside: Inside, mask: str, names: Sequence[str]) -> tuple[float, dict[str, float]]:
    """The tissue's area in mm², and that of each predicted class of the mask with this ending, if there are any."""
    slide, (is_inside, box, grid) = written.slide, inside
    values = open_map(written.path(mask)).read(box, grid)[..., 0] if names else np.zeros(is_inside.shape, np.uint8)
    is_tissue = pick(slide.tissue, *nearest(box, grid, Size.of(slide.tissue))) | (values > 0)
    areas = np.bincount(values[is_inside & is_tissue], minlength=len(names) + 1) * slide.area_mm2 / grid.area
    own = zip(names, areas[1:].tolist(), strict=True)
    return float(areas.sum()), {name: area for name, area in own if area_column(name) in written.row}
