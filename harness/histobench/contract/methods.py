"""What a method must do. Every prediction passes through the checks of a real run."""

import contextlib
import dataclasses
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from histobench import discovery
from histobench.api import Box, Cohort, Method, MissingCase, OpenCase, Setup, Slide
from histobench.api.training import TrainingNeed, training_of
from histobench.cohort import Split
from histobench.contract.subject import PluginUnderTest, require
from histobench.inference.stream import predict_slide
from histobench.labels import Prediction
from histobench.training.context import FitContext, seed_globals

SIZES = [(1, 1), (7, 5), (131, 67), (40, 333)]
TOLERANCE = 1e-4


def trains_and_predicts(subject: PluginUnderTest) -> None:
    """`start`, `fit` and `predict` must work on a few small regions, in the steps of budget=smoke."""
    subject.kept["cohort"] = _stand_in("dataset", task=subject.task).load()
    subject.kept["method"] = _fitted(subject)
    subject.kept["prediction"] = _predict(subject, subject.kept["method"])


def handles_odd_and_tiny_sizes(subject: PluginUnderTest) -> None:
    """A block can have any size that the geometry allows. State what you need as `align_px` and `margin_px`."""
    rng = np.random.default_rng(0)
    for width, height in SIZES:
        _predict_pixels(subject, rng.integers(100, 256, (height, width, 3), np.uint8))


def handles_blank_glass(subject: PluginUnderTest) -> None:
    """A block can be all of one colour. Look for a division by its spread, or a statistic of no pixels."""
    for grey in 255, 0:
        _predict_pixels(subject, np.full((96, 96, 3), grey, np.uint8))


def ignores_the_block_size(subject: PluginUnderTest) -> None:
    """Small blocks must work as well as large ones."""
    method = subject.kept["method"]
    slide = _open(subject, "test")[0].slide
    path = slide.path
    repeats = 1 + 2 * method.geometry.align_px // slide.size.width
    if repeats > 1:
        path = subject.folder / "repeated.png"
        Image.fromarray(np.tile(slide.read(Box(0, 0, *slide.size), slide.mpp), (repeats, repeats, 1))).save(path)
    slide = Slide(path, method.geometry.mpp or slide.mpp)  # so that it spans several blocks at any resolution
    require(
        _same(*(predict_slide(method, slide, _setup(subject), block_px) for block_px in (96, 16_384))),
        "Smaller blocks gave other scores. Make `margin_px` of the geometry cover all that a pixel's score depends "
        "on, and any whole nucleus. Take statistics of a slide in `look` rather than of each block, and draw nothing "
        "at random in `predict`.",
    )


def loads_what_it_saved(subject: PluginUnderTest) -> None:
    """`load` runs on a new instance, and must restore all that `fit` set."""
    folder = Path(tempfile.mkdtemp(dir=subject.folder))
    subject.kept["method"].save(folder)
    loaded: Method = subject.new()
    setup = dataclasses.replace(_setup(subject), training=False)
    loaded.start(setup)
    loaded.load(folder, setup)
    require(
        _same(_predict(subject, loaded), subject.kept["prediction"]),
        "The loaded method predicts differently from the trained one. Save and load all that `fit` sets, "
        "the threshold included.",
    )


def repeats_for_a_seed(subject: PluginUnderTest) -> None:
    """A second training in one process must work as the first did."""
    require(
        _same(_predict(subject, _fitted(subject)), subject.kept["prediction"]),
        "Two trainings with one seed gave other scores. Seed every generator in `fit` from `context.seed`.",
    )


CHECKS = [
    trains_and_predicts,
    handles_odd_and_tiny_sizes,
    handles_blank_glass,
    ignores_the_block_size,
    loads_what_it_saved,
    repeats_for_a_seed,
]


def _stand_in(kind: str, **more: Any) -> Any:
    """The data set or the augmentation that methods are tried with."""
    options = yaml.safe_load(files("histobench_conf").joinpath("contract.yaml").read_bytes())[kind]
    return discovery.find(kind, options.pop("name")).load()(**options, **more)


def _setup(subject: PluginUnderTest) -> Setup:
    cohort: Cohort = subject.kept["cohort"]
    return Setup(cohort.task, cohort.classes, "cpu")


def _open(subject: PluginUnderTest, split: Split) -> list[OpenCase]:
    cohort: Cohort = subject.kept["cohort"]
    return [OpenCase(case, cohort.classes, case.mpp or 0, cohort.task) for case in cohort.of(split)]


def _fitted(subject: PluginUnderTest) -> Method:
    seed_globals(0)
    method: Method = subject.new()
    method.start(_setup(subject))
    val = _open(subject, "val")
    context = FitContext(
        **vars(_setup(subject)),
        seed=0,
        steps=method.steps.get("smoke", 4),
        augmentation=_stand_in("augmentation"),
        method=method,
        val=val,
    )
    training = training_of(method)
    method.fit([] if training is TrainingNeed.ELSEWHERE else _open(subject, "train"), val, context)
    if training is TrainingNeed.NONE:
        method.load(subject.folder, _setup(subject))
    return method


def _predict(subject: PluginUnderTest, method: Method) -> Prediction:
    return predict_slide(method, _open(subject, "test")[0].slide, _setup(subject), 2048)


def _predict_pixels(subject: PluginUnderTest, rgb: np.ndarray) -> None:
    path = subject.folder / "pixels.png"
    Image.fromarray(rgb).save(path)
    with contextlib.suppress(MissingCase):
        predict_slide(subject.kept["method"], Slide(path, 0.5), _setup(subject), 2048)


def _same(one: Prediction, other: Prediction) -> bool:
    whole = Box(0, 0, *one.size), one.size
    close = np.allclose(one.scores(*whole), other.scores(*whole), 0, TOLERANCE)
    has_same_nuclei = abs(len(one.nucleus_scores) - len(other.nucleus_scores)) <= TOLERANCE * len(one.nucleus_scores)
    return close and has_same_nuclei and np.mean(one.labels(*whole) != other.labels(*whole)) <= TOLERANCE
