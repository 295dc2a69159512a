"""`method=probe`, and the cache of its features."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from histobench.api import IGNORE
from histobench.training.features import FeatureCache
from histobench_plugins.probe.network import Head
from histobench_plugins.probe.samples import class_shares, within_limit
from scenes import board_of, records_of, run_on

TINY = "method=probe", "method.depth=1", "method.window_px=56", "budget.steps=20", "augment=flips", "metrics=[dice]"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HISTOBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/features"


def features(number):
    return np.random.default_rng(number).random(25_000, np.float32)


def test_the_cache_never_changes_a_result_and_encoding_is_timed_apart(data, folder, tmp_path):
    keys = *TINY, "method.memory_gb=0.00004"
    assert "trained on a sample of 2 of 4" in run_on(data, *keys, "out=cold").stderr
    files = set(folder.iterdir())
    damaged = min(files)
    damaged.write_bytes(damaged.read_bytes()[:5000])
    run_on(data, "-m", *keys, "seed=0,1", "out=warm")
    assert set(folder.iterdir()) == files
    (cold,), warm = (records_of(tmp_path / out) for out in ("cold", "warm"))
    first, second = (each.model.fit for each in sorted(warm, key=lambda each: each.model.seed))
    assert cold.model.fit.checksums == first.checksums != second.checksums
    assert first.cost.encode_s == pytest.approx(second.cost.encode_s)
    assert float(board_of(tmp_path / "warm")[0]["encode_s"]) > 0


def test_a_cache_without_room_keeps_nothing(folder):
    assert np.array_equal(FeatureCache("scope", 0).get("key", lambda: features(0)), features(0)) and not folder.exists()


def test_sampling_takes_from_the_patients_who_have_most():
    assert within_limit([30, 2, 10, 8], list("abac"), 50).tolist() == [30, 2, 10, 8]
    assert within_limit([30, 2, 10, 8], list("abac"), 18).tolist() == [6, 2, 2, 8]
    assert within_limit([5] * 9, list("abcdefghi"), 3).sum() == 3


def test_the_cache_keeps_its_limit_and_what_was_used_last(folder):
    cache = FeatureCache("scope", 0.00035)
    for number in 0, 1, 2, 0, 3:
        cache.get(str(number), lambda number=number: features(number))
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 350_000
        for path in folder.iterdir():  # a file system's clock may be coarse
            os.utime(path, (path.stat().st_mtime - 1,) * 2)
    assert [cache.get(str(number), lambda: np.zeros(1)).size > 1 for number in (0, 2, 3, 1)] == [
        True,
        True,
        True,
        False,
    ]
    assert FeatureCache("other hardware", 1).get("0", lambda: np.zeros(1)).size == 1


def test_a_changed_byte_is_noticed(folder):
    FeatureCache("scope", 1).get("key", lambda: features(0))
    (path,) = folder.iterdir()
    content = bytearray(path.read_bytes())
    content[50_000] ^= 1
    path.write_bytes(content)
    assert np.array_equal(FeatureCache("scope", 1).get("key", lambda: features(0)), features(0))


def test_jobs_that_write_and_evict_at_once_get_the_right_features(folder):
    def job(seed):
        cache, numbers = FeatureCache("scope", 0.0004), np.random.default_rng(seed).integers(6, size=60).tolist()
        return all(np.array_equal(cache.get(str(n), lambda n=n: features(n)), features(n)) for n in numbers)

    assert all(ThreadPoolExecutor(4).map(job, range(4)))


def test_the_heads_means_are_those_of_torchs_pooling():
    head, projected = Head(5, 4, (3, 7), 0.4, 2).eval(), torch.randn(2, 4, 9, 5)
    means = [torch.nn.functional.avg_pool2d(projected, side, 1, side // 2, count_include_pad=False) for side in (3, 7)]
    expected = head.classifier(torch.cat([projected, *means], 1).movedim(1, 3)).movedim(3, 1)
    assert torch.allclose(head.classify(projected), expected, atol=1e-6)


def test_a_tokens_label_is_its_class_shares():
    labels = np.random.default_rng(0).choice(np.uint8([0, 1, 2, IGNORE]), (2, 12, 12))
    expected = (labels[:, None] == np.arange(3)[:, None, None]).reshape(2, 3, 3, 4, 3, 4).mean(axis=(3, 5))
    assert class_shares(labels, 3, 4) == pytest.approx(expected)
