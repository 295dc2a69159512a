from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from histobench.api import Case, Crops, OpenCase
from histobench_plugins.augment.policies import Stain
from histobench_plugins.augment.randaugment import Selected
from paved import pavers
from scenes import CLASSES, environment, histobench, load, save, write_dataset

SAMPLES = 100


def test_samples_under_selected_from_a_png_of_100_mpx(against, benchmark, tmp_path, note):
    rgb = np.tile(pavers(1)[0], (10, 10, 1))[:10_000, :10_000]
    image = save(tmp_path / "image.png", rgb, compress_level=1)
    mask = save(tmp_path / "mask.png", np.uint8(1) + (rgb[..., 0] > 180), compress_level=1)
    context = SimpleNamespace(seed=0, classes=CLASSES, augmentation=Selected(), workers=0, track=lambda items, _: items)
    crops = Crops([OpenCase(Case("a", image, mask, "p"), CLASSES, 0.25)], context, 512, 0.39)
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    title = f"{SAMPLES} samples on one thread, against decoding the PNG once"
    ratio = against(title, lambda: [crops.batch(step, 1) for step in range(SAMPLES)], lambda: load(image), rounds=2)
    cv2.setNumThreads(threads)
    note(f"That is {SAMPLES / benchmark.stats['min']:.1f} samples of 512 px a second")
    assert ratio * SAMPLES > 45  # a decoding takes about 1.8 s, so this is 25 a second


@pytest.mark.parametrize(("policy", "size_px", "mpp", "batches"), [(Stain, 128, 2, 400), (Selected, 512, 0.39, 30)])
def test_two_workers_against_one(against, tmp_path, policy, size_px, mpp, batches):
    rgb = np.tile(pavers(1)[0], (3, 3, 1))
    image, mask = save(tmp_path / "image.png", rgb), save(tmp_path / "mask.png", np.uint8(1) + (rgb[..., 0] > 180))

    def draw(workers):
        context = SimpleNamespace(
            seed=0, classes=CLASSES, augmentation=policy(), workers=workers, track=lambda items, _: items
        )
        crops = Crops([OpenCase(Case("a", image, mask, "p"), CLASSES, 0.5)], context, size_px, mpp)
        return lambda: all(crops.batch(step, 8) for step in range(batches))

    title = f"{8 * batches} samples of {size_px} px under {policy.__name__} from two workers, against one"
    assert against(title, draw(2), draw(1)) >= 1.7


def test_checking_ten_times_as_many_cases(against, tmp_path):
    def check(root):
        cold = environment(HISTOBENCH_CACHE=str(root / "cache"))
        assert (
            histobench("check", "dataset=folder", f"dataset.root={root}", f"out={root}", env=cold, real=True).returncode
            == 0
        )

    few, many = (
        write_dataset(tmp_path / str(count), ["train", "train", "val", "test"] * (count // 4))
        for count in (2000, 20_000)
    )
    assert (
        against("check on 20,000 small cases, against 2,000", lambda: check(many), lambda: check(few), rounds=1)
        >= 1 / 12
    )
