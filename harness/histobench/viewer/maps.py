"""In a worker's process: a case's truth, or a model's prediction and errors, as a map in the cache."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cachetools
import numpy as np
from pydantic import BaseModel

from histobench import discovery
from histobench.api import IGNORE, Box, Classes, Method, OpenCase, Setup, Size, Task, UserError
from histobench.cohort import Case
from histobench.events import Progressed, Send
from histobench.files import atomic, file_key
from histobench.inference.loading import Loaded, load
from histobench.labels.maps import Read, write_map
from histobench.planning.transfer import model_classes
from histobench.scoring.counting import tally
from histobench.scoring.evaluating import predict_case
from histobench.store import Choice, DeviceKind, Run
from histobench.tasks import TASKS
from histobench.tasks.overlays import mark

BLOCK_PX = 2048
LABELS, SCORES, FOUND = range(3)
"""The channels of a prediction's map. One for each kind of error follows.

An object's mark repeats every 255 objects. So for objects, each kind of error has two more, for the rest of its number.
"""


class MapDescription(BaseModel):
    """A map's description: what it holds, counted as in a record."""

    labelled: Box
    confusion: list[list[int]] = []
    numerator: float = 0
    denominator: float = 0
    amounts: list[int] = []


@dataclass(frozen=True)
class CaseToDraw:
    case: Case
    classes: Classes
    mpp: float
    task: Task
    files: tuple[str, ...]
    """The keys of the image and the annotation, as they were when they were checked."""

    def open(self) -> OpenCase:
        return OpenCase(self.case, self.classes, self.mpp, self.task)


def files_of(case: Case) -> tuple[str, ...]:
    return tuple(file_key(path) if path and path.exists() else "" for path in (case.image, case.annotation))


def numbers_in(values: np.ndarray, channel: int) -> np.ndarray:
    """From a map of objects: a number of its own for each of a kind of error."""
    first = FOUND + values.shape[2] // 3 + 2 * (channel - FOUND - 1)
    low, high = (values[..., each].astype(np.int32) for each in (first, first + 1))
    return (high << 16 | low << 8 | values[..., channel]) * (values[..., channel] > 0)


def make_truth(subject: CaseToDraw, path: Path, send: Send) -> None:
    case = subject.open()

    def read(box: Box, grid: Size) -> np.ndarray:
        return TASKS[case.task].marks(case.annotation, subject.classes, box, grid)[..., None]

    _write(path, subject, case, read, 1, MapDescription(labelled=_labelled(case)), send)


def make_prediction(subject: CaseToDraw, run: Run, method: Choice, device: DeviceKind, path: Path, send: Send) -> None:
    send(Progressed("loading the model", 0, 0))
    case = subject.open()
    model = _loaded(run, method, device, subject)
    _check_files(model.method, run.read().model.recipe.method, method)
    prediction = predict_case(
        model.method, model.setup, case, case.slide, BLOCK_PX, lambda *place: send(Progressed("predicting", *place))
    )
    send(Progressed("counting", 0, 0))
    counted = tally(case, prediction, {})
    rules = TASKS[case.task]
    errors, amounts = rules.errors(case, prediction, counted.confusion)

    def read(box: Box, grid: Size) -> np.ndarray:
        predicted = [rules.marks(prediction, subject.classes, box, grid), prediction.score_bytes(box, grid)]
        is_scored = case.annotation.read(box, grid) != IGNORE
        kinds = errors(box, grid)
        if rules.counts_objects:
            further = [byte for ids in kinds[1:] for byte in _further_bytes(ids)]
            kinds = [*map(mark, kinds), *further]
        return np.stack([each.astype(np.uint8) * is_scored for each in (*predicted, *kinds)], axis=2)

    counts = MapDescription(
        labelled=_labelled(case),
        confusion=counted.confusion.tolist(),
        numerator=counted.numerator,
        denominator=counted.denominator,
        amounts=amounts,
    )
    _write(path, subject, case, read, read(Box(0, 0, 1, 1), case.annotation.size).shape[2], counts, send)


@cachetools.cached({}, key=lambda run, method, device, subject: repr([run, method, device, subject.classes.names]))
def _loaded(run: Run, method: Choice, device: DeviceKind, subject: CaseToDraw) -> Loaded:
    model = run.read().model
    setup = Setup(subject.task, model_classes(model, subject.classes), device, training=False)
    return load(run, model, method.options, setup)


def _check_files(method: Method, *parts: Choice) -> None:
    """Those that the method reads, and that are not kept with its model."""
    cls = type(method)
    then = {name: content for part in parts for name, content in part.files.items()}
    unstored = discovery.path_options(cls) - discovery.stored_paths(cls)
    now = discovery.path_digests(cls, {name: getattr(method, name) for name in unstored})
    if discovery.INPUT_FILES in then:
        now |= discovery.input_digests(method.input_files())
    if any(now.get(name) != then[name] for name in [*unstored, discovery.INPUT_FILES] if name in then):
        raise UserError("The files that this entry reads have changed since it was scored. Repeat the run's command.")


def _further_bytes(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of what `mark` leaves out: the lower, then the higher."""
    high, low = np.divmod(ids // IGNORE, 256)
    return low, high


def _labelled(case: OpenCase) -> Box:
    return Box.around(case.annotation.boxes or [Box(0, 0, *case.annotation.size)])


def _write(
    path: Path, subject: CaseToDraw, case: OpenCase, read: Read, channels: int, counts: MapDescription, send: Send
) -> None:
    """On the annotation's grid, which is the one that is scored. Only the parts with labels are read."""
    size = case.annotation.size
    boxes = cache(lambda grid: [box.scaled(size, grid) for box in case.annotation.boxes])

    def sparsely(box: Box, grid: Size) -> np.ndarray:
        if grid == size and not box.x:
            send(Progressed("drawing", box.y, size.height))
        values = np.zeros((box.height, box.width, channels), np.uint8)
        if parts := [part for each in boxes(grid) if (part := each.clipped(box)).area]:
            values[Box.around(parts).within(box).slices] = read(Box.around(parts), grid)
        return values if channels > 1 else values[..., 0]

    with atomic(path) as draft:
        mpp = case.slide.mpp * case.slide.size.width / size.width
        write_map(draft, sparsely, size, mpp, description=counts.model_dump_json())
        if files_of(subject.case) != subject.files:
            raise UserError(f"The files of {case.name} changed since it was scored. Repeat the run's command.")
