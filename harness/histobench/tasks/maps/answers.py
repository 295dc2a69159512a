"""What a method returns for a block: checked, and turned into labels."""

from typing import NamedTuple

import numpy as np

from histobench.api import Answer, Box, Geometry, Labelled, Method, Nuclei, Setup, UserError


class Checked(NamedTuple):
    """An answer that covers `whole`. Both boxes count squares of `cell_px`."""

    content: Labelled | Nuclei
    whole: Box
    core: Box
    cell_px: int


def checked(given: Answer, method: Method, core: Box, setup: Setup, may_be_nuclei: bool) -> Checked:
    covered, answer = given
    if fault := _fault(answer, covered, method, setup, may_be_nuclei):
        raise UserError(f"{type(method).__name__}.predict {fault}")
    if isinstance(answer, np.ndarray):
        answer = Labelled.of(answer, setup.classes.target_index, method.threshold, method.class_weights)
    assert isinstance(answer, Labelled | Nuclei)
    cell_px = covered.height // len(answer.ids if isinstance(answer, Nuclei) else answer.labels)
    whole, own = (Box(*(side // cell_px for side in (box.x, box.y, box.width, box.height))) for box in (covered, core))
    return Checked(answer, whole, own, cell_px)


def _fault(answer: object, box: Box, method: Method, setup: Setup, may_be_nuclei: bool) -> str | None:
    if isinstance(answer, Nuclei) and may_be_nuclei:
        ids, count = np.asarray(answer.ids), len(answer.scores)
        if ids.ndim != 2 or ids.dtype.kind not in "iu" or not ids.size or ids.min() < 0 or ids.max() > count:
            return (
                f"returned Nuclei with {count} scores. Give `ids` as (rows, columns) whole numbers from 0 to {count}."
            )
        if any(np.shape(values) != (count,) for values in (answer.scores, *answer.measurements.values())):
            return (
                "returned Nuclei with lists of unlike lengths. Give a score, and each measurement, for every nucleus."
            )
        return _grid_fault(ids, box, method.geometry) or _range_fault(np.append(0, answer.scores))
    if isinstance(answer, Labelled):
        labels, scores = answer
        known = labels.dtype == np.uint8 and (labels + np.uint8(1)).max() <= len(setup.classes.names)  # IGNORE is 0
        if not known or labels.ndim != 2 or labels.shape != scores.shape:
            return "returned Labelled wrongly. Give (rows, columns) uint8 class indices, and scores of that shape."
        return _grid_fault(labels, box, method.geometry) or _range_fault(scores)
    if not isinstance(answer, np.ndarray):
        return f"returned a {type(answer).__name__}. Return a NumPy array."
    channels = () if method.target_only else (len(setup.classes.names),)
    if answer.ndim != 2 + len(channels) or answer.shape[2:] != channels or not answer.size:
        wanted = f"(rows, columns, {channels[0]}), a score for each class" if channels else "(rows, columns)"
        return f"returned the shape {answer.shape}. With target_only = {not channels}, return {wanted}."
    return _grid_fault(answer, box, method.geometry) or _range_fault(answer)


def _grid_fault(cells: np.ndarray, box: Box, geometry: Geometry) -> str | None:
    cell_px = box.height // cells.shape[0]
    if (cells.shape[0] * cell_px, cells.shape[1] * cell_px) != (box.height, box.width):
        return (
            f"returned {cells.shape[:2]} cells for a block of {(box.height, box.width)} px. Cover the whole block, "
            "margin included, with square cells of a whole number of pixels."
        )
    if geometry.margin_px % cell_px or geometry.align_px % cell_px:
        return f"returned cells of {cell_px} px. Make margin_px and align_px of its geometry multiples of that."
    return None


def _range_fault(scores: np.ndarray) -> str | None:
    if scores.dtype.kind not in "fbiu":
        return f"returned an array of {scores.dtype}. Return floats."
    low, high = scores.min(), scores.max()
    if not (low >= 0 and high <= 1 + 1e-3):
        found = "NaN" if np.isnan(low) else f"values from {low:g} to {high:g}"
        return f"returned {found}. Return scores from 0 to 1, such as a softmax, not logits or class indices."
    return None
