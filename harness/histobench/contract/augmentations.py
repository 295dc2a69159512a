"""What an augmentation must do."""

import numpy as np

from histobench.api import IGNORE
from histobench.contract.subject import PluginUnderTest, require
from histobench.training.context import seed_globals

DRAWS = 12


def keeps_shapes_and_types(subject: PluginUnderTest) -> None:
    """`apply` takes and returns a pair: uint8 RGB and uint8 labels."""
    _draws(subject, *_sample(96, 96))


def handles_odd_and_tiny_sizes(subject: PluginUnderTest) -> None:
    """A sample can be oblong, and as small as 8 px."""
    for height, width in (8, 8), (37, 101):
        _draws(subject, *_sample(height, width))


def handles_blank_glass(subject: PluginUnderTest) -> None:
    """A sample can be all white or all black, and all ignored."""
    for grey in 255, 0:
        _draws(subject, np.full((64, 64, 3), grey, np.uint8), np.full((64, 64), IGNORE, np.uint8))


def invents_no_label(subject: PluginUnderTest) -> None:
    """Labels are class indices, not amounts."""
    rgb, labels = _sample(96, 96)
    found = {int(label) for _, changed in _draws(subject, rgb, labels) for label in np.unique(changed)}
    require(
        found <= {IGNORE, *np.unique(labels).tolist()},
        f"Labels 3 and 7 became {sorted(found)}. Resample labels by nearest neighbour, and fill borders with IGNORE "
        "(in albumentations, `fill_mask=IGNORE`).",
    )


def repeats_for_a_seed(subject: PluginUnderTest) -> None:
    """One instance serves many samples."""
    first = _draws(subject, *_sample(96, 96))
    seed_globals(1)
    second = _draws(subject, *_sample(96, 96), backwards=True)[::-1]
    require(
        all(np.array_equal(a, b) for pair in zip(first, second, strict=True) for a, b in zip(*pair, strict=True)),
        "The same `rng` gave other samples. Take all chance from it, and keep no state between calls.",
    )


CHECKS = [keeps_shapes_and_types, handles_odd_and_tiny_sizes, handles_blank_glass, invents_no_label, repeats_for_a_seed]


def _sample(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.integers(0, 256, (height, width, 3), np.uint8), rng.choice(np.array([3, 7], np.uint8), (height, width))


def _draws(
    subject: PluginUnderTest, rgb: np.ndarray, labels: np.ndarray, backwards: bool = False
) -> list[tuple[np.ndarray, np.ndarray]]:
    augmentation = subject.new()
    seeds = sorted(range(DRAWS), reverse=backwards)
    return [augmentation.checked(rgb.copy(), labels.copy(), np.random.default_rng(seed)) for seed in seeds]
