import itertools

import numpy as np
import pytest

from histobench.api import IGNORE
from histobench_plugins.augment.magnitudes import OPERATIONS, parameters
from histobench_plugins.augment.operations import transform
from histobench_plugins.augment.policies import Flips, Geometric, Stain
from histobench_plugins.augment.randaugment import RandAugment, Selected
from slow_tile_cnn import tissue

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
    assert all(np.array_equal(rgb, purple) for rgb, _ in draws(Stain(density=0, amount=0, colour=0, light=0), purple))


APPENDIX_D = {
    "CLAHE": {"clip_limit": 9, "tile_grid_size": 60},
    "ColorJitter": {"brightness": 0.931, "contrast": 0.931, "saturation": 0.931, "hue": 0.931},
    "CutOut": {"num_holes": 28, "max_h_size": 19, "max_w_size": 19},
    "Emboss": {"alpha": 0.931, "strength": 1.8621},
    "GaussianBlur": {"blur_limit": 9.3103, "sigma_limit": 4.6552},
    "GridDropout": {"unit_size_min": 196, "unit_size_max": 196, "holes_number": 93},  # the paper lists a minimum of 0
    "HueSaturationValue": {"hue_shift_limit": 47, "sat_shift_limit": 47, "val_shift_limit": 47},
    "OpticalDistortion": {"distort_limit": 0.4655, "shift_limit": 0.4655},  # the paper lists 0.2
    "Sharpen": {"alpha": 0.931, "lightness": 9.3103},
}


def test_m_27_gives_appendix_d_and_albumentations_is_given_it():
    assert {name: parameters(name, Selected().m) for name in Selected().operations} == APPENDIX_D
    built = {name: transform(name, 27, 512) for name in APPENDIX_D}
    assert (built["CLAHE"].clip_limit[1], built["CLAHE"].tile_grid_size) == (9, (60, 60))
    assert (built["CutOut"].num_holes_range, built["CutOut"].hole_height_range, built["CutOut"].fill) == (
        (28, 28),
        (19, 19),
        255,
    )
    assert (built["HueSaturationValue"].sat_shift_limit, built["GaussianBlur"].blur_limit[1]) == ((-47, 47), 9)


@pytest.mark.filterwarnings("error")  # albumentations only warns of an argument that it drops
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_works_at_every_magnitude_changes_the_image_and_invents_no_label(name):
    rgb = tissue(128)
    labels = np.where(rgb[..., 0] > 150, 3, 7).astype(np.uint8)
    for m, side in itertools.product(range(30), (8, 128)):
        policy = Selected(m=m, operations=(name,))
        changed, moved = policy.checked(rgb[:side, :side].copy(), labels[:side, :side].copy(), np.random.default_rng(m))
        assert set(np.unique(moved)) <= {3, 7, IGNORE}
    assert not np.array_equal(changed, rgb) and changed.std() > 3


@pytest.mark.parametrize(
    "policy",
    [
        Geometric(),
        *(Selected(operations=(name,)) for name in ("ElasticTransform", "GridDistortion", "OpticalDistortion")),
    ],
)
def test_labels_move_with_their_pixels(policy):
    labels = np.kron(np.indices((4, 4)).sum(axis=0) % 2, np.ones((32, 32))).astype(np.uint8)
    for seed in range(4):
        rgb, moved = policy.apply(np.dstack([200 * labels] * 3), labels, np.random.default_rng(seed))
        assert np.mean((rgb[..., 0] > 100)[moved != IGNORE] == moved[moved != IGNORE]) > 0.97
        assert np.array_equal(rgb[..., 0], rgb[..., 2])  # what comes from nowhere is white


def test_randaugment_draws_without_repeats_for_each_image_or_once():
    each, once = (
        {tuple(RandAugment(n=5, per=per).chosen(np.random.default_rng(seed))) for seed in range(40)}
        for per in ("image", "trial")
    )
    assert (len(each), len(once)) == (40, 1) and {len(set(drawn)) for drawn in each} == {5}
    assert set().union(*each) == set(OPERATIONS) and len(OPERATIONS) == 13
