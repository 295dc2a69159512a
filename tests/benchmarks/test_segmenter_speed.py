"""The segmenters against MONAI, and the host's share of their work."""

import os
import subprocess
import timeit
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from histobench.api import Answer, Box, Classes, Device, Labelled, Setup, Slide
from histobench.discovery import build, find
from histobench.inference.loading import Loaded
from histobench.inference.stream import predict_slide
from histobench.memory import reuse_freed_memory
from histobench.ownership import OwnFiles
from histobench.prediction.outputs import write_outputs
from histobench_plugins.frameworks.imagenet import IMAGENET
from histobench_plugins.segmenter import Segmenter
from histobench_plugins.segmenter.network import NetworkOnDevice
from paved import write_slide
from scenes import SHARED, command, environment, histobench, records_of, table_of

SIDE = 6000


@contextmanager
def one_core():
    """This process and those that it starts, so that not even reading the slide gets a second core."""
    cores, threads = os.sched_getaffinity(0), torch.get_num_threads()
    os.sched_setaffinity(0, [min(cores)])
    torch.set_num_threads(1)
    yield
    os.sched_setaffinity(0, cores)
    torch.set_num_threads(threads)


def monai_seconds(method, classes, run, rgb):
    """The network as its library builds it, at the better of two batch sizes, on pixels that are ready in memory."""
    import segmentation_models_pytorch as smp
    from safetensors.torch import load_file

    from peers import sliding_window_inference

    network = method.network(classes).eval()
    if isinstance(network, smp.Segformer):  # ours has a faster decoder
        network = smp.Segformer(method.encoder, encoder_weights=None, classes=classes).eval()
    network.load_state_dict(load_file(run / "model/weights.safetensors"))
    mean, std = 255 * torch.tensor(getattr(network, "normalisation", IMAGENET))
    pixels = ((torch.from_numpy(rgb) - mean) / std).permute(2, 0, 1)[None].contiguous()

    def seconds(batch, side):
        with torch.inference_mode():
            arguments = pixels[..., :side, :side], 256, batch, network, 0.25, "gaussian"
            return timeit.timeit(lambda: sliding_window_inference(*arguments), number=1)

    seconds(4, 256)
    return seconds(min((1, 4), key=lambda batch: seconds(batch, 832)), SIDE)


@pytest.mark.parametrize(("name", "least"), [("unet", 2), ("vit", 1.5), ("convnext", 1.5), ("segformer", 1.5)])
def test_predict_against_monai(benchmark, note, tmp_path, name, least):
    data = ("dataset=folder", f"dataset.root={SHARED / 'tiger'}") if SHARED.is_dir() else ()
    options = "method.mpp=1", "method.window_px=256", "method.mixed_precision=false", "method.batch=2"
    steps = 250 if name == "unet" else 60  # with fewer, its maps are speckle, and their outlines fill 50 MB
    brief = f"budget.steps={steps}", "method.validations=1", "evaluate=val", f"pretrained={name != 'segformer'}"
    assert histobench("run", *data, f"method={name}", *options, *brief, f"out={tmp_path}", real=True).returncode == 0
    (run,), (record,) = tmp_path.glob(f"{name}-*"), records_of(tmp_path)
    slide = write_slide(tmp_path / "slide.tif", SIDE, SIDE, 1)
    predict = command("predict", run, slide, "--out", tmp_path / "maps")
    with one_core():
        quietly = {"env": environment(OMP_NUM_THREADS="1"), "capture_output": True, "check": True}
        benchmark.pedantic(subprocess.run, (predict,), quietly, rounds=1)
        method = build(find("method", name).load(), record.model.recipe.method.options, "method")
        baseline_s = monai_seconds(method, len(record.classes), run, Slide(slide, 1).read(Box(0, 0, SIDE, SIDE), 1))
    seconds, (row,) = benchmark.stats["min"], table_of(tmp_path / "maps/summary.csv")
    ratio = baseline_s / seconds
    note(f"predict with {name}: {seconds:.1f} s against MONAI's {baseline_s:.1f} s, a ratio of {ratio:.2f}")
    assert row["status"] == "done" and ratio >= least


SEVEN = Setup("regions", Classes.of({f"class {code}": [code] for code in range(1, 8)}, "class 1"), "cpu")


class Ready(torch.nn.Module):
    """A network that takes no time. Its classes lie in patches of about 60 µm."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.logits = torch.nn.functional.interpolate(3 * torch.randn(1, 7, 8, 8), 512, mode="bicubic")

    def forward(self, pixels):
        return self.logits[..., : pixels.shape[2], : pixels.shape[3]]


@dataclass
class Free(Segmenter):
    """With U-Net's windows. The CPU still normalises, blends and reduces, as a GPU would."""

    def network(self, classes):
        return Ready()

    def usual_windows(self):
        return 512, 32


class HostOnly(Free):
    """All that the host does beside a GPU: torch's `meta` device takes the rest, and the labels arrive ready made."""

    def submit(self, block):
        from histobench_plugins.segmenter import on_device

        box = block.box.grown(-self.geometry.margin_px)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(on_device, "Download", lambda tensor: None)
            super().submit(block)
        return lambda: Answer(box, Labelled(*(each[: box.height, : box.width] for each in self.ready)))


@pytest.mark.parametrize(("cls", "device", "least"), [(HostOnly, "meta", 30), (Free, "cpu", 15)])
def test_the_hosts_rate_without_the_network(benchmark, note, tmp_path, cls, device, least):
    reuse_freed_memory()
    method, side = cls(), 2 * SIDE
    method.start(SEVEN)
    method._model, method.threshold = NetworkOnDevice(method.network(7), Device(device)), 0.5
    scores = np.tile(method._model.network.logits[0].softmax(0).numpy(), (1, 4, 4))
    method.ready = scores.argmax(0).astype(np.uint8), scores[0]
    method._model.network.logits = method._model.network.logits.to(device)
    path, files = write_slide(tmp_path / "slide.tif", side, side, 1), OwnFiles(tmp_path)

    def rate(work):
        return (
            side**2 / 1e6 / min(timeit.repeat(lambda: work(Slide(path, 1)), Slide(path, 1).forget, number=1, repeat=3))
        )

    feeding = benchmark.pedantic(rate, (lambda slide: predict_slide(method, slide, SEVEN, 2048),), rounds=1)
    whole = rate(
        lambda slide: write_outputs(Loaded(method, SEVEN, None), slide, files, "map", "viridis", lambda *_: None)
    )
    decoding = rate(lambda slide: all(slide.read(box, 1).size for box in Box(0, 0, side, side).tiles(2048)))
    note(
        f"Without the network, and with {device} as the device: {feeding:.0f} Mpx/s from the file to the labels, "
        f"{whole:.0f} with predict's files written, where decoding alone gives {decoding:.0f}"
    )
    assert feeding >= least
