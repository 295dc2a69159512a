"""The rules of cells."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from histobench.api import Answer, Method, Metric, Setup
from histobench.cohort import Biomarker, OpenCase, Question
from histobench.cohort.question import Amounts
from histobench.errors import UserError
from histobench.files import file_key
from histobench.labels import (
    BETWEEN,
    IGNORE,
    POLYGON_SUFFIXES,
    UNSCORED,
    Annotation,
    Cells,
    Classes,
    Code,
    Piece,
    Prediction,
)
from histobench.labels.classes import UNCLASSIFIED
from histobench.labels.readers.drawings import blamed_on_drawing, read_drawing
from histobench.labels.reading import AnnotationSource, Contents
from histobench.labels.shapes import Shape
from histobench.measures import Measure, Tallies
from histobench.memory import collector_paused
from histobench.slides import Box, Header, Size
from histobench.slides.slide import WHOLE_PIXELS
from histobench.store import CaseScore, colours
from histobench.tasks.cells import choosing, counting, drawn, files, masks, summary, tables
from histobench.tasks.cells.annotation import CellAnnotation
from histobench.tasks.cells.f1 import ClassF1, MeanF1, mean_f1
from histobench.tasks.cells.prediction import CellPrediction, piece_of
from histobench.tasks.choosing import Rule, Trial
from histobench.tasks.overlays import Drawn, Key, Layer, Overlay, class_keys, existing
from histobench.tasks.rules import (
    CaseTerms,
    Errors,
    Inside,
    Output,
    Row,
    Tally,
    TaskRules,
    WhereItCounts,
    Words,
    Written,
)

ERROR_NAMES = "matched", "missed", "spurious", "misclassified"


class CellRules(TaskRules):
    words = Words(
        score="mean F1",
        short_score="mean F1",
        counting="For F1, true and predicted cells were paired one to one, whatever their classes, if their centres "
        "lay within {match_um:g} µm, taking as many pairs as possible with the least total distance. Cells outside the "
        "annotated fields or of an ignored class, and their partners, were not counted. F1 was pooled over the cases.",
        left_out="What lies in no field is ignored, and a picture shows only the fields.",
        reference="",
        unit="cells",
        amount="number of cells",
        objects="cells",
        by_class="F1",
        picture="errors",
        unmatched=("missed", "spurious"),
    )
    scoring_rules = 1
    needs_target = False
    has_regions = True
    shares_are_counts = True
    table_suffixes = tables.SUFFIXES
    example_classes = "tumour", "lymphocyte"
    own_keys = {
        "fields": (
            "fields: {fields}  # the class of the polygons in which every cell is annotated; or none, for whole images"
        ),
        "match_um": "match_um: 4  # how far a predicted cell may lie from the true one",
    }
    all_endings = (*files.ENDINGS, *files.REGION_ENDINGS, files.REGION_PROBABILITIES)

    def open(self, source: AnnotationSource) -> Annotation:
        if len(source.classes.names) > colours.FIRST_ERROR:
            raise UserError(f"A data set of cells can have up to {colours.FIRST_ERROR} classes.")
        if source.slide.size.area > WHOLE_PIXELS and not (source.classes.fields or source.predicted):
            raise UserError(
                f"{source.path} is of a whole slide, in which hardly every cell was annotated. Draw the fields in "
                "which every cell was, and list their class under `fields` in dataset.yaml."
            )
        if source.path.suffix.lower() not in POLYGON_SUFFIXES + tables.SUFFIXES:
            return masks.open_mask(source)
        with collector_paused(), blamed_on_drawing(source.path):
            return drawn.annotation_of(source, *_shapes(source.path, source.slide, source.predicted))

    def codes_in(self, path: Path, slide: Header) -> Counter[Code]:
        if path.suffix.lower() not in POLYGON_SUFFIXES + tables.SUFFIXES:
            return masks.codes_in_mask(path)
        found = Counter[Code]()
        for shape in _shapes(path, slide)[0]:
            name = shape.name or UNCLASSIFIED
            found[int(name) if name.isdecimal() else name] += len(shape.points or shape.polygons[:1])
        return +found

    def contents(self, annotation: Annotation) -> Contents:
        assert isinstance(annotation, CellAnnotation)
        cells, classes = annotation.cells, annotation.classes
        outlines = [] if cells.outlines is None else shapely.to_wkb(cells.outlines).tolist()
        parts = [cells.centres.round(3).tobytes(), cells.labels.tobytes(), shapely.normalize(annotation.fields).wkb]
        settings = repr([annotation.size, annotation.mpp, classes.match_um]).encode()
        content = hashlib.sha256(b"".join([settings, *parts, *outlines]))
        counts = np.bincount(cells.labels[annotation.holds(cells.centres)], minlength=IGNORE)[: len(classes.names)]
        return Contents(content.hexdigest()[:16], counts.tolist(), annotation.labelled_px / max(1, int(counts.sum())))

    def split_problems(self, amounts: np.ndarray, classes: Classes, split: str, name: str) -> Iterator[str]:
        if not amounts.any():
            yield f"No {split} case of {name} has a cell of any class in a field. Check the codes, and the split."

    def counted_classes(self, classes: Classes) -> tuple[str, ...]:
        return classes.names

    def empty_prediction(self, size: Size, mpp: float, classes: Classes, memory_bytes: int | None = None) -> Prediction:
        return CellPrediction(size, mpp, Cells.none(len(classes.names)))

    def piece(
        self, answer: Answer, method: Method, core: Box, setup: Setup, counts: WhereItCounts, for_files: bool
    ) -> Piece:
        return piece_of(answer, method, core, setup, counts)

    def as_prediction(self, annotation: Annotation, mpp: float) -> Prediction:
        return CellPrediction(annotation.size, mpp, annotation.cells.decided(None))

    def tally(self, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally:
        return counting.tally(case, prediction, metrics)

    def usual_score(self, target: str) -> str:
        return "mean_f1"

    def usual_value(self, cases: Sequence[CaseTerms]) -> float:
        return float(mean_f1(np.sum([case.confusion for case in cases], axis=0))) if cases else math.nan

    def measures(self, classes: Classes, question: Question) -> list[Measure]:
        return [MeanF1(), ClassF1({name: question.members([name]) for name in [*classes.names, *question.groups]})]

    def table_columns(self, classes: Classes, question: Question) -> list[str]:
        return [*(f"f1_{name}" for name in [*classes.names, *question.groups]), "detection_f1"]

    def amounts(self, tallies: Tallies, biomarker: Biomarker) -> tuple[Amounts, Amounts]:
        return summary.counted_amounts(tallies, biomarker)

    def case_errors(self, case: CaseScore, target: int) -> tuple[float, float, float]:
        """A cell of the wrong class is missed."""
        confusion = np.array(case.confusion)
        return float(confusion[:-1].sum()), float(confusion[:-1].sum() - confusion.trace()), float(confusion[-1].sum())

    def best_threshold(self, predictions: Iterable[tuple[OpenCase, Prediction]]) -> float:
        return choosing.threshold_for_f1(predictions)

    def choose(self, trial: Trial) -> tuple[Rule, float]:
        return choosing.choose(trial)

    def errors(self, case: OpenCase, prediction: Prediction, confusion: np.ndarray) -> Errors:
        return counting.errors(case, prediction)

    def error_keys(self, target: str) -> list[Key]:
        return list(map(Key, ERROR_NAMES, colours.CELL_ERRORS))

    def marks(self, labels: Annotation | Prediction, classes: Classes, box: Box, grid: Size) -> np.ndarray:
        own = labels.read(box, grid) if isinstance(labels, Annotation) else labels.labels(box, grid)
        return np.where(own == UNSCORED, len(classes.names) + 1, (own + 1) * (own < UNSCORED)).astype(np.uint8)

    def mark_keys(self, classes: Classes) -> list[Key]:
        return [*class_keys(classes), Key("of no scored class", colours.UNSCORED_CELL)]

    def picture(self, case: OpenCase, prediction: Prediction, box: Box, grid: Size) -> np.ndarray:
        labels = np.where(case.annotation.read(box, grid) == IGNORE, np.uint8(IGNORE), np.uint8(BETWEEN))
        for label, numbers in enumerate(counting.errors(case, prediction)[0](box, grid), colours.FIRST_ERROR):
            labels[numbers > 0] = label
        return labels

    def picture_keys(self, classes: Classes) -> list[Key]:
        return [*self.mark_keys(classes), *self.error_keys(classes.target), Key("an annotated field", colours.FIELD)]

    def endings(self, probabilities: bool, row: Row) -> list[str]:
        if not summary.has_regions(row):
            return list(files.ENDINGS)
        return list(self.all_endings) if probabilities else [*files.ENDINGS, *files.REGION_ENDINGS]

    def write(self, output: Output) -> dict[str, Any]:
        return files.write_files(output)

    def within(self, written: Written, inside: Inside) -> dict[str, Any]:
        return files.columns_within(written, inside)

    def row_amounts(self, row: Row, classes: Sequence[str], biomarker: Biomarker) -> tuple[Amounts, list[str]]:
        return summary.row_amounts(row, classes, biomarker)

    def headline(self, row: Row, target: str) -> dict[str, float | None]:
        return {
            f"{target.capitalize()} per mm²": row.get(summary.density_column(target)),
            f"{target.capitalize()} cells": row.get(summary.count_column(target)),
        }

    def overlay(self, written: Written, probabilities: bool) -> Overlay:
        path = existing(written.path(files.TABLE))
        slide = written.slide
        classes = written.classes
        found = _written_cells(path, slide.size, slide.mpp, classes.names, file_key(path))
        if probabilities:
            return Overlay(Drawn(slide.size, found.score_bytes), [Layer(0)], [])
        counts = {key: written.row.get(summary.count_column(key.name)) for key in class_keys(classes)}
        return Overlay(
            Drawn(slide.size, lambda box, grid: self.marks(found, classes, box, grid)),
            [Layer(0, [key.colour for key in counts])],
            [key._replace(amount=f"{count:,}") for key, count in counts.items() if count is not None],
        )


def _shapes(path: Path, slide: Header, with_scores: bool = False) -> tuple[list[Shape], tuple[int, int]]:
    if path.suffix.lower() in tables.SUFFIXES:
        return tables.read_table(path, slide, with_scores)
    return read_drawing(path, slide)


@lru_cache(maxsize=2)
def _written_cells(path: Path, size: Size, mpp: float, classes: tuple[str, ...], version: str) -> CellPrediction:
    return CellPrediction(size, mpp, files.read_cells(path, classes))
