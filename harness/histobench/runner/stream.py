"""A method's prediction for a slide, block by block."""

import numpy as np

from histobench.api import IGNORE, Block, Box, Classes, Geometry, Method, Slide, UserError
from histobench.labels import Prediction


def predict_slide(method: Method, slide: Slide, classes: Classes, block_px: int) -> Prediction:
    method.look(slide)
    geometry = method.geometry
    size = slide.size_at(geometry.mpp or slide.mpp)
    whole = Box(0, 0, _round_up(size.width, geometry.align_px), _round_up(size.height, geometry.align_px))
    prediction = None
    for core in whole.tiles(_round_up(block_px, geometry.align_px)):
        scores, cell_px = _predict_core(method, slide, core, classes)
        if prediction is None:
            shape = whole.height // cell_px, whole.width // cell_px
            prediction = Prediction(np.empty(shape, np.uint8), np.empty(shape, np.float32), size, cell_px)
        if cell_px != prediction.cell_px:
            raise UserError(f"{type(method).__name__}.predict must use cells of one size in every block.")
        cells = Box(core.x // cell_px, core.y // cell_px, core.width // cell_px, core.height // cell_px).slices
        prediction.labels[cells], prediction.scores[cells] = _decide(method, scores, classes)
    assert prediction is not None
    return prediction


def warm_up(method: Method, slide: Slide, classes: Classes) -> None:
    """Predict one small block, so that compiling and first allocations are not timed as prediction."""
    method.look(slide)
    side = _round_up(64, method.geometry.align_px)
    _predict_core(method, slide, Box(0, 0, side, side), classes)


def _predict_core(method: Method, slide: Slide, core: Box, classes: Classes) -> tuple[np.ndarray, int]:
    geometry = method.geometry
    mpp, box = geometry.mpp or slide.mpp, core.grown(geometry.margin_px)
    scores = method.predict(Block(slide.read(box, mpp), box, mpp, slide.size_at(mpp)))
    if fault := _fault(scores, box, geometry, () if method.target_only else (len(classes.names),)):
        raise UserError(f"{type(method).__name__}.predict {fault}")
    cell_px = box.height // len(scores)
    margin = geometry.margin_px // cell_px
    return scores[margin : scores.shape[0] - margin, margin : scores.shape[1] - margin], cell_px


def _fault(scores: object, box: Box, geometry: Geometry, channels: tuple[int, ...]) -> str | None:
    if not isinstance(scores, np.ndarray):
        return f"returned a {type(scores).__name__}. Return a NumPy array."
    if scores.ndim != 2 + len(channels) or scores.shape[2:] != channels or not scores.size:
        wanted = f"(rows, columns, {channels[0]}), a score for each class" if channels else "(rows, columns)"
        return f"returned the shape {scores.shape}. With target_only = {not channels}, return {wanted}."
    cell_px = box.height // scores.shape[0]
    if (scores.shape[0] * cell_px, scores.shape[1] * cell_px) != (box.height, box.width):
        return (
            f"returned {scores.shape[:2]} cells for a block of {(box.height, box.width)} px. Cover the whole block, "
            "margin included, with square cells of a whole number of pixels."
        )
    if geometry.margin_px % cell_px or geometry.align_px % cell_px:
        return f"returned cells of {cell_px} px. Make margin_px and align_px of its geometry multiples of that."
    if scores.dtype.kind not in "fbiu":
        return f"returned an array of {scores.dtype}. Return floats."
    low, high = scores.min(), scores.max()
    if not (low >= 0 and high <= 1 + 1e-3):
        found = "NaN" if np.isnan(low) else f"values from {low:g} to {high:g}"
        return f"returned {found}. Return scores from 0 to 1, such as a softmax, not logits or class indices."
    return None


def _decide(method: Method, scores: np.ndarray, classes: Classes) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's label, and its score for the target."""
    index = classes.target_index
    target = scores if method.target_only else scores[..., index]
    labels = np.full(target.shape, IGNORE, np.uint8)
    if not method.target_only:
        rivals = scores if method.threshold is None else scores * (np.arange(len(classes.names)) != index)
        np.copyto(labels, rivals.argmax(axis=2), "unsafe", where=rivals.any(axis=2))
    if method.threshold is not None:
        labels[target >= method.threshold] = index
    return labels, target


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
