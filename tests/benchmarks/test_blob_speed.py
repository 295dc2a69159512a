import dataclasses
import tracemalloc

from histobench.api import Setup, Slide
from histobench.inference.stream import predict_slide, stream
from histobench_plugins.blob import Blob
from paved import pavers, write_slide
from scenes import SETUP, histobench, save
from stock_blob import stock_candidates

UNTRAINED = dataclasses.replace(SETUP, training=False)


def started(setup: Setup, tmp_path):
    method = Blob()
    method.start(setup)
    method.load(tmp_path / "no model", setup)
    return method


def test_the_whole_pipeline_against_stock_calls(against, tmp_path):
    """Ours also has a trained filter and classifier, the neighbours' features, and the vote."""
    regions = pavers(4)
    slides = [Slide(save(tmp_path / f"{index}.bmp", rgb), 0.5) for index, rgb in enumerate(regions)]
    assert (
        histobench("run", "method=blob", "budget=smoke", "evaluate=val", f"out={tmp_path}", real=True).returncode == 0
    )
    method = started(UNTRAINED, tmp_path)
    method.load(next(tmp_path.glob("blob*/model")), UNTRAINED)
    ratio = against(
        f"The blob pipeline on {len(regions)} regions of 1,024 px, against stock calls",
        lambda: [predict_slide(method, slide, UNTRAINED, 2048) for slide in slides],
        lambda: list(map(stock_candidates, regions)),
    )
    assert ratio >= 15


def test_memory_does_not_grow_with_the_slide(benchmark, tmp_path, note):
    setup = dataclasses.replace(UNTRAINED, task="nuclei")

    def peak_mb(height):
        slide, method = Slide(write_slide(tmp_path / f"{height}.tif", 8192, height, 0.5), 0.5), started(setup, tmp_path)
        tracemalloc.start()
        counts = []
        stream(method, slide, setup, 2048, lambda piece: counts.append(len(piece.nuclei.scores)))
        assert sum(counts) > 1000
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        slide.forget()
        return peak

    small, large = peak_mb(12_288), benchmark.pedantic(peak_mb, (3 * 12_288,), rounds=1)
    note(f"The blob pipeline's arrays peak at {small:.0f} MB on 100 Mpx, and at {large:.0f} MB on 300 Mpx")
    assert large < 1.1 * small
