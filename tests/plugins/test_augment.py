import numpy as np

from histobench_plugins.augment.policies import Flips, Stain

LABELS = np.arange(16, dtype=np.uint8).reshape(4, 4)


def draws(policy, rgb, count=80):
    return [policy.apply(rgb, LABELS, np.random.default_rng(seed)) for seed in range(count)]


def test_flips_give_all_eight_symmetries_and_move_labels_with_their_pixels():
    samples = draws(Flips(), np.dstack([LABELS] * 3))
    assert all(np.array_equal(rgb[..., 0], labels) for rgb, labels in samples)
    expected = {np.rot90(side, turns).tobytes() for side in (LABELS, LABELS.T) for turns in range(4)}
    assert {labels.tobytes() for _, labels in samples} == expected


def test_stain_varies_tissue_and_leaves_glass_light():
    purple, glass = (np.full((4, 4, 3), colour, np.uint8) for colour in ((140, 90, 170), 255))
    assert len({rgb.tobytes() for rgb, _ in draws(Stain(), purple)}) > 75
    assert min(rgb.min() for rgb, _ in draws(Stain(), glass)) > 220


def test_stain_without_strength_changes_no_colour():
    purple = np.full((4, 4, 3), (140, 90, 170), np.uint8)
    assert all(np.array_equal(rgb, purple) for rgb, _ in draws(Stain(amount=0, colour=0, light=0), purple))
