"""A method's prediction for a slide, block by block."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from histobench.api import Annotation, Answer, Block, Box, Method, Setup, Size, Slide, UserError, rounded_up
from histobench.labels import Piece, Prediction
from histobench.labels.annotation import span
from histobench.labels.nuclei import REACH_UM
from histobench.slides import pick
from histobench.tasks import TASKS
from histobench.tasks.rules import WhereItCounts

Show = Callable[[int, int], None]


def predict_slide(
    method: Method,
    slide: Slide,
    setup: Setup,
    block_px: int,
    labelled: Annotation | None = None,
    show: Show = lambda done, total: None,
) -> Prediction:
    """With `labelled`, only as far as scoring against that needs."""
    prediction = empty_prediction(method, slide, setup)
    stream(method, slide, setup, block_px, prediction.add, labelled, show)
    prediction.join_nuclei()
    if member := method.regions:
        own = dataclasses.replace(setup, task="regions", classes=member.classes)
        regions = predict_slide(member.method, slide, own, block_px, labelled, show)
        prediction.add_regions(regions, member.classes, member.method.predicted_classes(member.classes))
    return prediction


def empty_prediction(method: Method, slide: Slide, setup: Setup) -> Prediction:
    mpp = _mpp(method, slide)
    return TASKS[setup.task].empty_prediction(slide.size_at(mpp), mpp, setup.classes)


def stream(
    method: Method,
    slide: Slide,
    setup: Setup,
    block_px: int,
    take: Callable[[Piece], None],
    labelled: Annotation | None = None,
    show: Show = lambda done, total: None,
    for_files: bool = False,
) -> None:
    """Give each block's piece to `take`, in order.

    While one block is predicted, a second thread reads the next, and a third checks the last and calls `take`.
    With `for_files`, glass is skipped and has no class, and a piece of regions may be followed by its nuclei.
    """
    method.look(slide)
    tissue = slide.tissue if for_files and method.reads_pixels else None
    wanted = _wanted_boxes(method, slide, setup, labelled)
    cores = _cores(method, slide, block_px, wanted, tissue)
    size = slide.size_at(_mpp(method, slide))
    counts_objects = TASKS[setup.task].counts_objects
    margin_px = method.geometry.margin_px
    cell_sizes = set()
    if counts_objects and for_files and not margin_px:
        margin_px = rounded_up(_reach_px(method, slide), method.geometry.align_px)
    if counts_objects and labelled:
        counts = partial(_in_wanted_boxes, wanted, size)
    else:
        counts = partial(_on_tissue, tissue, size)
    submit = partial(Method.submit, method) if method.class_weights and not method.weighs_classes else method.submit

    def finish(answer: Callable[[], Answer], detections: Answer | None, core: Box) -> None:
        piece = _piece(answer(), method, core, setup, counts, for_files)
        cell_sizes.add(piece.cell_px)
        if len(cell_sizes) > 1:
            raise UserError(f"{type(method).__name__}.predict must use cells of one size in every block.")
        take(piece)
        if detections:
            take(_piece(detections, method, core, dataclasses.replace(setup, task="nuclei"), counts, for_files))

    with ThreadPoolExecutor(1) as writer:
        writing = None
        for done, (core, block) in enumerate(zip(cores, _read_ahead(method, slide, cores, margin_px), strict=True)):
            show(done, len(cores))
            answer = submit(block)
            found = method.detections(block) if for_files and not counts_objects else None
            if writing:
                writing.result()
            writing = writer.submit(finish, answer, Answer(block.box, copy.deepcopy(found)) if found else None, core)
        if writing:
            writing.result()


def _piece(answer: Answer, method: Method, core: Box, setup: Setup, counts: WhereItCounts, for_files: bool) -> Piece:
    if answer.box.clipped(core) != core:
        raise UserError(
            f"{type(method).__name__}.submit answered for {answer.box}, which does not hold the core, {core}."
        )
    return TASKS[setup.task].piece(answer, method, core, setup, counts, for_files)


def class_scores(method: Method, slide: Slide, block_px: int, setup: Setup, labelled: Annotation) -> list[Prediction]:
    """On the task `regions`: a map of scores for each class, or for the target alone, before any is chosen."""
    method.look(slide)
    cores = _cores(method, slide, block_px, _wanted_boxes(method, slide, setup, labelled), None)
    maps: list[Prediction] = []
    for core, block in zip(cores, _read_ahead(method, slide, cores, method.geometry.margin_px), strict=True):
        if not isinstance(scores := method.predict(block), np.ndarray):
            raise UserError(f"{type(method).__name__} chooses its labels itself, so score= has nothing to choose.")
        cell_px = block.box.height // len(scores)
        own = _in_cells(core, cell_px)
        whole = _in_cells(block.box, cell_px)
        planes = np.moveaxis(np.atleast_3d(scores[own.within(whole).slices]), 2, 0)
        maps = maps or [empty_prediction(method, slide, setup) for _ in planes]
        for each, plane in zip(maps, planes, strict=True):
            each.add(Piece(own, cell_px, np.zeros(plane.shape, np.uint8), plane.astype(np.float32)))
    return maps


def warm_up(method: Method, slide: Slide, setup: Setup, block_px: int, labelled: Annotation | None) -> None:
    """Predict the slide's largest block, so that compiling, tuning and allocating for its shapes are not timed."""
    method.look(slide)
    if cores := _cores(method, slide, block_px, _wanted_boxes(method, slide, setup, labelled), None):
        method.submit(_read_block(method, slide, max(cores, key=lambda core: core.area), method.geometry.margin_px))()


def _wanted_boxes(method: Method, slide: Slide, setup: Setup, labelled: Annotation | None) -> list[Box]:
    """What must be predicted, in the method's pixels."""
    size = slide.size_at(_mpp(method, slide))
    if not labelled:
        return [Box(0, 0, *size).aligned(method.geometry.align_px)]
    reach_px = max(method.geometry.margin_px, _reach_px(method, slide)) if TASKS[setup.task].counts_objects else 0
    return [box.scaled(labelled.size, size).grown(1 + reach_px) for box in labelled.boxes]


def _mpp(method: Method, slide: Slide) -> float:
    return method.geometry.mpp or slide.mpp


def _in_cells(box: Box, cell_px: int) -> Box:
    return Box(box.x // cell_px, box.y // cell_px, box.width // cell_px, box.height // cell_px)


def _reach_px(method: Method, slide: Slide) -> int:
    return math.ceil(REACH_UM / _mpp(method, slide))


def _cores(method: Method, slide: Slide, block_px: int, wanted: Sequence[Box], tissue: np.ndarray | None) -> list[Box]:
    align_px = method.geometry.align_px
    size = slide.size_at(_mpp(method, slide))
    side_px = align_px if method.geometry.is_tiled else rounded_up(block_px, align_px)
    tiles = Box(0, 0, *size).aligned(align_px).tiles(side_px)
    cores = [part.aligned(align_px) for tile in tiles if (part := tile.shrunk_to(wanted))]
    if tissue is not None:
        cores = [core for core in cores if tissue[core.scaled(size, Size(*tissue.shape[::-1])).slices].any()]
    return cores


def _read_ahead(method: Method, slide: Slide, cores: Sequence[Box], margin_px: int) -> Iterator[Block]:
    read = partial(_read_block, method, slide, margin_px=margin_px)
    with ThreadPoolExecutor(1) as reader:
        coming = None
        for index, core in enumerate(cores):
            block = coming.result() if coming else read(core)
            coming = reader.submit(read, cores[index + 1]) if index + 1 < len(cores) else None
            yield block


def _read_block(method: Method, slide: Slide, core: Box, margin_px: int) -> Block:
    mpp = _mpp(method, slide)
    box = core.grown(margin_px)
    rgb = slide.read(box, mpp) if method.reads_pixels else np.zeros((box.height, box.width, 3), np.uint8)
    return Block(rgb, box, mpp, slide.size_at(mpp))


def _in_wanted_boxes(wanted: Sequence[Box], size: Size, cells: Box, cell_px: int) -> np.ndarray:
    """Whether each cell lies in a wanted box. What else is predicted depends on the blocks, so it must not count."""
    inside = np.zeros((cells.height, cells.width), bool)
    for box in wanted:
        part = _in_cells(box.aligned(cell_px), cell_px).clipped(cells)
        if part.area:
            inside[part.within(cells).slices] = True
    return inside & _on_tissue(None, size, cells, cell_px)


def _on_tissue(tissue: np.ndarray | None, size: Size, cells: Box, cell_px: int) -> np.ndarray:
    """Whether each cell counts: it begins inside the slide, and its centre is not on glass."""
    rows = np.arange(cells.y, cells.y + cells.height) * cell_px
    columns = np.arange(cells.x, cells.x + cells.width) * cell_px
    inside = np.zeros((cells.height, cells.width), bool)
    inside[span(rows, 0, size.height), span(columns, 0, size.width)] = True
    if tissue is None:
        return inside
    height, width = tissue.shape
    down = ((rows + cell_px // 2) * height // size.height).clip(0, height - 1)
    across = ((columns + cell_px // 2) * width // size.width).clip(0, width - 1)
    return inside & pick(tissue, down, across)
