"""The rules of nuclei."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from histobench.api import Answer, Labelled, Method, Metric, NucleusMetric, Setup
from histobench.cohort import OpenCase, Question
from histobench.files import file_key
from histobench.labels import IGNORE, Annotation, Classes, Nuclei, Overlaps, Piece, Prediction, open_annotation
from histobench.labels.annotation import BLOCK_PX
from histobench.labels.nuclei import REACH_UM, components
from histobench.labels.polygons import select_shapes, ungrouped
from histobench.labels.reading import AnnotationSource
from histobench.labels.shapes import Shape
from histobench.measures import Measure
from histobench.slides import Box, Header, Size
from histobench.store.colours import ERRORS, TARGET
from histobench.tasks.choosing import HUNDREDTHS, Rule, Trial
from histobench.tasks.maps.answers import checked
from histobench.tasks.maps.files import MEMORY_BYTES, write_files
from histobench.tasks.maps.rules import MapRules
from histobench.tasks.nuclei.pq import PanopticQuality
from histobench.tasks.overlays import Drawn, Key, Layer, Overlay, existing, mark
from histobench.tasks.rules import Errors, Output, Tally, WhereItCounts, Words, Written, area_column


class NucleusRules(MapRules):
    words = Words(
        score="{target} PQ",
        short_score="PQ",
        counting="PQ{citation} was pooled over the cases, on the annotations' own grid and without the ignored pixels.",
        reference="Kirillov et al. (2019). Panoptic segmentation. CVPR.",
        unit="mm²",
        amount="area",
        objects="nuclei",
    )
    scoring_rules = 3
    labels_depend_on_target = may_go_untrained = True
    example_classes = "nucleus", "background"

    def counted_classes(self, classes: Classes) -> tuple[str, ...]:
        return (classes.target,)

    def kept_shapes(self, source: AnnotationSource, shapes: Sequence[Shape]) -> tuple[list[Shape], Counter[str]]:
        """A detection without a class is a nucleus. So is any outline, if a tool has written nothing else."""
        kinds = {"annotation", "tile", "detection"}
        drawn = {(each.name, each.kind) for each in shapes if each.polygons}
        has_only_outlines = source.predicted and drawn == {(None, "annotation")}
        nameless = kinds if has_only_outlines else {"tile", "detection"}
        kept, skipped = select_shapes(source, shapes, kinds, nameless)
        return ungrouped(kept), skipped

    def empty_prediction(self, size: Size, mpp: float, classes: Classes, memory_bytes: int | None = None) -> Prediction:
        """Between nuclei lies the other class, where there is just one."""
        return Prediction(size, 1 - classes.target_index if len(classes.names) == 2 else IGNORE, memory_bytes)

    def piece(
        self, answer: Answer, method: Method, core: Box, setup: Setup, counts: WhereItCounts, for_files: bool
    ) -> Piece:
        """Files get each nucleus whole, from the margin. Otherwise a map is cut at the core, and joined later."""
        content, whole, core, cell_px = checked(answer, method, core, setup, may_be_nuclei=True)
        if isinstance(content, Labelled) and not for_files:
            content, whole = Labelled(*(each[core.within(whole).slices] for each in content)), core
        target = setup.classes.target_index
        if isinstance(content, Nuclei):
            nuclei = Nuclei(content.ids * counts(whole, cell_px), np.asarray(content.scores), content.measurements)
        else:
            nuclei = _connected((content.labels == target) & counts(whole, cell_px), content.scores)
        nuclei = nuclei.only(_begins_in(nuclei, core.within(whole)))
        labels = np.where(nuclei.ids > 0, np.uint8(target), np.uint8(IGNORE))
        scores = np.append(0, nuclei.scores).astype(np.float32)[nuclei.ids]
        return Piece(whole, cell_px, labels, scores, nuclei, is_cut=whole == core and isinstance(content, Labelled))

    def complete_tally(
        self, tally: Tally, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]
    ) -> Tally:
        overlaps = overlaps_of(case, prediction)
        own = {name: each for name, each in metrics.items() if isinstance(each, NucleusMetric)}
        statistics = tally.statistics | {name: np.asarray(each.count_nuclei(overlaps)) for name, each in own.items()}
        found = len(overlaps.predicted_px if case.is_annotated else prediction.nucleus_scores)
        details = tally.details | {"nuclei": (len(overlaps.true_px), found)}
        return Tally(tally.confusion, statistics, *overlaps.pq_terms, details)

    def usual_score(self, target: str) -> str:
        return "pq"

    def measures(self, classes: Classes, question: Question) -> list[Measure]:
        return [*super().measures(classes, question), PanopticQuality(classes.target)]

    def table_columns(self, classes: Classes, question: Question) -> list[str]:
        return []

    def choose(self, trial: Trial) -> tuple[Rule, float]:
        """Val is predicted again under each threshold: every tenth, and then the two beside the best."""
        method, own = trial.method, trial.method.threshold

        @cache
        def value(threshold: float | None) -> float:
            method.threshold = threshold
            return trial.as_it_stands()

        def merit(threshold: float | None) -> float:
            return trial.merit(value(threshold))

        best = max([own, *(each / 100 for each in HUNDREDTHS if each % 10 == 0)], key=merit)
        if best != own and best is not None:
            best = max([best, round(best - 0.05, 2), round(best + 0.05, 2)], key=merit)
        method.threshold = own
        return Rule(None if best == own else best), value(best)

    def errors(self, case: OpenCase, prediction: Prediction, confusion: np.ndarray) -> Errors:
        overlaps = overlaps_of(case, prediction)
        matched = overlaps.predicted_ids[overlaps.predicted[overlaps.matched]]
        missed = np.delete(overlaps.true_ids, overlaps.true[overlaps.matched])
        spurious = np.setdiff1d(overlaps.predicted_ids, matched)

        def read(box: Box, grid: Size) -> list[np.ndarray]:
            scored = case.annotation.read(box, grid) != IGNORE
            true, predicted = case.annotation.nuclei(box, grid) * scored, prediction.nuclei(box, grid) * scored
            kinds = (predicted, matched), (true, missed), (predicted, spurious)
            return [np.isin(ids, chosen) * ids for ids, chosen in kinds]

        return read, [len(matched), len(missed), len(spurious)]

    def error_keys(self, target: str) -> list[Key]:
        return list(map(Key, ["matched", "missed", "spurious"], ERRORS))

    def marks(self, labels: Annotation | Prediction, classes: Classes, box: Box, grid: Size) -> np.ndarray:
        return mark(labels.nuclei(box, grid))

    def mark_keys(self, classes: Classes) -> list[Key]:
        return [Key(classes.target, TARGET)]

    def write(self, output: Output) -> dict[str, Any]:
        classes = output.setup.classes
        prediction = self.empty_prediction(output.slide.size_at(output.mpp), output.mpp, classes, MEMORY_BYTES)
        totals = write_files(output, prediction, has_regions=False)
        return {area_column(classes.target): totals.nuclei_mm2, "nuclei": totals.nuclei}

    def labels_overlay(self, written: Written) -> Overlay:
        """From the outlines, because in the mask those that touch are one."""
        path = existing(written.path(".geojson"))
        target = written.classes.target
        nuclei = _outlines(path, written.slide.header, target, file_key(path))
        legend = [Key(target, TARGET, f"{round(written.row['nuclei']):,}")]
        marks = Drawn(nuclei.size, lambda box, grid: mark(nuclei.nuclei(box, grid)))
        return Overlay(marks, [Layer(0, [TARGET])], legend)


@lru_cache(maxsize=2)
def _outlines(path: Path, header: Header, target: str, version: str) -> Annotation:
    return open_annotation(path, header, Classes((target,), target, {}), "nuclei", predicted=True)


def overlaps_of(case: OpenCase, prediction: Prediction) -> Overlaps:
    """What lies around the labelled boxes is read too, for a predicted nucleus may lie mostly there."""
    annotation, grid = case.annotation, case.annotation.size
    reach_px = math.ceil(REACH_UM / case.slide.mpp * grid.width / case.slide.size.width)
    near = [box.grown(reach_px) for box in annotation.boxes]
    boxes = filter(None, (tile.shrunk_to(near) for tile in Box(0, 0, *grid).tiles(BLOCK_PX)))
    return Overlaps.of(
        (np.where(annotation.read(box) == IGNORE, -1, annotation.nuclei(box)), prediction.nuclei(box, grid))
        for box in boxes
    )


def _connected(is_target: np.ndarray, scores: np.ndarray) -> Nuclei:
    ids = components(is_target)
    return Nuclei(ids, np.bincount(ids.ravel(), scores.ravel())[1:] / np.bincount(ids.ravel())[1:])


def _begins_in(nuclei: Nuclei, core: Box) -> np.ndarray:
    """A nucleus belongs to the one block whose core holds its first pixel."""
    pixels = np.flatnonzero(nuclei.ids)
    first = np.full(len(nuclei.scores) + 1, nuclei.ids.size)
    np.minimum.at(first, nuclei.ids.ravel()[pixels], pixels)
    y, x = np.divmod(first[1:], nuclei.ids.shape[1])
    return (core.y <= y) & (y < core.y + core.height) & (core.x <= x) & (x < core.x + core.width)
