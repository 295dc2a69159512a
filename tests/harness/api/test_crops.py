import multiprocessing.connection
import shutil
from concurrent.futures.process import BrokenProcessPool
from types import SimpleNamespace

import numpy as np
import pytest

from histobench.api import Crops, OpenCase, UserError, read_folder
from histobench_plugins.augment.policies import Identity, Stain
from histobench_plugins.augment.randaugment import RandAugment
from scenes import CLASSES, save


def crops_of(data, seed=0, workers=0, augmentation=Identity, **options):
    context = SimpleNamespace(
        seed=seed, classes=CLASSES, augmentation=augmentation(), workers=workers, track=lambda items, _: items
    )
    return Crops([OpenCase(case, CLASSES, 1.0) for case in read_folder(data).of("train")], context, 8, 1.0, **options)


def test_a_batch_depends_on_its_seed_and_step_alone(data):
    crops = crops_of(data)
    other_step, batch = crops.batch(1, 4)[0], crops.batch(2, 4)[0]
    assert np.array_equal(batch, crops_of(data).batch(2, 4)[0])
    assert not np.array_equal(batch, other_step) and not np.array_equal(batch, crops_of(data, 1).batch(2, 4)[0])


def test_balanced_pure_tiles_are_half_target(data):
    _, labels = crops_of(data, balanced=True, purity=1.0).batch(0, 20)
    assert sorted(np.unique(tile).tolist() for tile in labels) == [[0]] * 10 + [[1]] * 10


def test_crops_find_even_a_speck_of_labels(data):
    for index in 0, 1:
        codes = np.zeros((48, 64), np.uint8)
        codes[30, 50] = 1
        save(data / f"masks/{index}.png", codes)
    assert all((tile == 0).any() for tile in crops_of(data).batch(0, 10)[1])


@pytest.mark.parametrize("policy", [Stain, RandAugment])
def test_draws_differ_and_none_depends_on_the_workers(data, policy):
    loaders = [crops_of(data, workers=workers, augmentation=policy) for workers in (0, 3)]
    alone, together = (np.concatenate([crops.batch(step, 4)[0] for step in range(6)]) for crops in loaders)
    assert np.array_equal(alone, together) and len({each.tobytes() for each in alone}) > 20


def test_workers_are_processes_that_decode_nothing_again_and_end_with_their_crops(data):
    before, crops = set(multiprocessing.active_children()), crops_of(data, workers=2)
    workers = set(multiprocessing.active_children()) - before
    shutil.rmtree(data / "images")
    assert len(workers) == 2 and crops.batch(0, 20)[0].shape == (20, 8, 8, 3)
    del crops
    assert all(multiprocessing.connection.wait([worker.sentinel], 30) for worker in workers)


def test_a_worker_that_dies_ends_the_others_and_the_training(data):
    before, crops = set(multiprocessing.active_children()), crops_of(data, workers=2)
    crops.batch(0, 200)
    dying, other = set(multiprocessing.active_children()) - before
    dying.kill()
    assert multiprocessing.connection.wait([other.sentinel], 30)
    with pytest.raises(BrokenProcessPool):
        crops.batch(50, 1)


def test_a_workers_error_reaches_the_training(data):
    class Cropping(Identity):
        def apply(self, rgb, labels, rng):
            return rgb[1:], labels

    with pytest.raises(UserError, match=r"Cropping\.apply returned"):
        crops_of(data, workers=1, augmentation=Cropping).batch(0, 1)


def test_evenness_draws_a_rare_class_as_often_as_a_common_one(data):
    by_area, even = (np.mean(crops_of(data, evenness=each).batch(0, 300)[1] == 0) for each in (0, 1))
    assert by_area < 0.3 < 0.4 < even < 0.6
