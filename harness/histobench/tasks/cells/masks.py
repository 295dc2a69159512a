"""Cells in a mask: numbered instances with a map of their types, or patches of their classes' codes."""

from collections import Counter
from pathlib import Path

import numpy as np

from histobench.api import IGNORE, Cells, Nuclei, SeveralChannels, Size, UnknownCodes, UserError
from histobench.labels import Code
from histobench.labels.classes import INSTANCES
from histobench.labels.codes import Values
from histobench.labels.masks import SAME_SHAPE, WHOLE_PIXELS, both_sizes, is_scaled
from histobench.labels.nuclei import components
from histobench.labels.readers.mask_files import MaskFile
from histobench.labels.reading import AnnotationSource
from histobench.tasks.cells.annotation import CellAnnotation
from histobench.tasks.cells.drawn import MAX_CELL_UM, are_cell_sized

LEAST_MEAN_PX = 3
"""Smaller patches are those of a photograph, if there are many."""


def open_mask(source: AnnotationSource) -> CellAnnotation:
    path, classes, size = source.path, source.classes, source.slide.size
    if classes.fields and not source.predicted:
        raise UserError(f"{path} is a mask, which has no fields. Remove `fields` from dataset.yaml, or use polygons.")
    ids, codes = _instances(path, source.channel, INSTANCES in classes.codes)
    own_size = Size.of(ids)
    if own_size != size and not is_scaled(own_size, size):
        raise UserError(f"{both_sizes(path, own_size, size)} {SAME_SHAPE}")
    labels = {code: classes.codes.get(code, classes.codes.get(INSTANCES)) for code in set(codes)}
    labels[0] = classes.codes.get(0, IGNORE)
    if unknown := {code: count for code, count in Counter(codes).items() if labels[code] is None}:
        raise UnknownCodes(path, unknown, "objects")
    scores = np.reshape([labels[code] for code in codes], (-1, 1)) == np.arange(len(classes.names))
    cells = Cells.of_nuclei(Nuclei(ids, np.ones(len(codes))), scores.astype(float))
    cells = cells.moved(scale=np.divide(size, own_size))
    if not source.predicted and not are_cell_sized(source, cells.outlines)[cells.labels != IGNORE].all():
        raise UserError(f"{path} has patches over {MAX_CELL_UM} µm wide, so it is a mask of regions, and not of cells.")
    return CellAnnotation(source, cells, None, Counter())


def codes_in_mask(path: Path) -> Counter[Code]:
    """With their numbers of cells."""
    return Counter(_instances(path, None, False)[1])


def _instances(path: Path, channel: int | None, is_numbered: bool) -> tuple[np.ndarray, list[Code]]:
    """The cells' numbers from 1, and each one's code."""
    if channel is None and (planes := _two_planes(path)):
        numbers, types = planes
        ids = Nuclei.numbered(numbers).ids
        return ids, [*_commonest(ids, types)]
    file = MaskFile(path, channel=channel)
    if file.size.area > WHOLE_PIXELS:
        raise UserError(f"{path} is over the limit of {WHOLE_PIXELS // 10**6} Mpx for a mask of cells. Use points.")
    values = file.whole()
    ids = Nuclei.numbered(values.pixels).ids if is_numbered else components(values.pixels)
    if file.is_lossy or ids.max() > max(1000, np.count_nonzero(ids) / LEAST_MEAN_PX):
        raise UserError(f"{path} looks like scores or a photograph. Save a PNG with one value over each cell.")
    return ids, [values.spellings(value)[0] for value in _commonest(ids, values.pixels)]


def _two_planes(path: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """The instances and the types, if the file has both."""
    if path.suffix.lower() == ".mat":
        return _matlab(path)
    try:
        MaskFile(path).whole()
        return None
    except SeveralChannels:
        first, second = (MaskFile(path, channel=channel).whole().pixels for channel in (0, 1))
    try:
        MaskFile(path, channel=2)
    except UserError:
        if len(np.unique(first)) >= len(np.unique(second)):
            return first, second
    raise SeveralChannels(f"{path} has several channels. Save two: the cells' numbers, and then their types.")


def _matlab(path: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """HoVer-Net's truth has a `type_map`. Its output has an `inst_type` for each `inst_uid`, as Lizard has for `id`."""
    from scipy.io import loadmat

    numbers = MaskFile(path).whole().pixels
    content = loadmat(path, variable_names=["type_map", "inst_type", "inst_uid", "class", "id"])
    if "type_map" in content and content["type_map"].shape == numbers.shape:
        return numbers, Values.of(path, content["type_map"]).pixels
    if (types := content.get("inst_type", content.get("class"))) is None:
        return None
    if types.dtype.kind not in "iuf" or not np.isfinite(types).all():
        raise UserError(f"{path} must give each cell's type as a whole number.")
    listed = content.get("inst_uid", content.get("id", np.arange(types.size) + 1))
    type_of = {0: 0} | dict(zip(listed.ravel().tolist(), types.ravel().astype(int).tolist(), strict=False))
    values = Values(numbers, coloured=False)
    if listed.size != types.size or not values.counts().keys() <= type_of.keys():
        raise UserError(f"{path} gives no type to some cells of its inst_map. Save a type_map of the same shape.")
    return numbers, values.mapped(np.array([type_of[number] for number in values.counts()]))


def _commonest(ids: np.ndarray, types: np.ndarray) -> list[int]:
    """Each cell's. The type 0 counts only where a cell has no other."""
    kinds, places = np.unique(types[ids > 0], return_inverse=True)
    pairs, counts = np.unique((ids[ids > 0] - 1).astype(np.int64) * len(kinds) + places, return_counts=True)
    cells, own = np.divmod(pairs, max(1, len(kinds)))
    order = np.lexsort([counts * (kinds[own] != 0), cells])
    return kinds[own[order][np.diff(cells[order], append=-1) != 0]].tolist()
