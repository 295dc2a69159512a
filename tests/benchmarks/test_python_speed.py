"""A call from Python against the time that its network takes."""

import time

import numpy as np
import pytest

import histobench
from histobench_plugins.segmenter.network import NetworkOnDevice
from paved import write_slide
from scenes import load, run_on, write_dataset


@pytest.mark.parametrize("method", ["unet", "vit"])
def test_a_second_call_costs_little_more_than_the_network(benchmark, note, tmp_path, monkeypatch, method):
    run_on(write_dataset(tmp_path / "data"), f"method={method}", "pretrained=false", "budget=smoke", "method.mpp=1")
    rgb, model = load(write_slide(tmp_path / "a.tif", 1024, 1024, 1)), histobench.load(method, tmp_path / "runs")
    probabilities, network_s, ratios = NetworkOnDevice.probabilities, [], []

    def timed(*arguments):
        began = time.perf_counter()
        scores = probabilities(*arguments)
        network_s.append(time.perf_counter() - began)
        return scores

    def call():
        network_s.clear()
        began = time.perf_counter()
        assert model.predict(rgb, mpp=1).labels.shape == (1024, 1024)
        ratios.append((time.perf_counter() - began) / sum(network_s))

    monkeypatch.setattr(NetworkOnDevice, "probabilities", timed)
    benchmark.pedantic(call, rounds=3, warmup_rounds=1)
    note(f"{method} on 1 Mpx: {benchmark.stats['min']:.2f} s, {np.median(ratios[1:]):.2f} times its network's time")
    assert np.median(ratios[1:]) <= 1.2
