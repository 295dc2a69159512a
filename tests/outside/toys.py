"""Quick methods, installed for the tests as a stranger's would be."""

import json
import os
import signal
import sys
import time
from dataclasses import dataclass

import numpy as np

from histobench.api import Cells, Crops, Interval, Method, predict_option


@dataclass
class Darkness(Method):
    """Dark is the target. It learns a little from each crop, so that its model depends on its seed and data."""

    rate: float = 0.3
    pause_s: float = 0.0
    loss: str = ""
    """Any name makes it score val as it trains."""
    shift: float = predict_option(0.0)
    target_only = True
    tasks = ("regions", "nuclei")
    ranges = {"rate": Interval(0.01, 1, log=True)}
    presets = {"quick": {"rate": 0.9, "pause_s": 0.001}, "paper": {"rate": 0.1}}

    def fit(self, train, val, context):
        crops = Crops(train, context, 16, 1.0)
        self.level = 128.0
        for step in context.resumable(self.save, lambda folder: self.load(folder, context)):
            time.sleep(self.pause_s)
            self.level += self.rate * (crops.batch(step, 2)[0].mean() - self.level)
            context.report(step, level=self.level)
            if step in (-(-context.steps // 2), context.steps) and self.loss:
                context.score(step)

    def save(self, folder):
        (folder / "level.json").write_text(json.dumps(self.level))

    def load(self, folder, setup):
        self.level = json.loads((folder / "level.json").read_text())

    def predict(self, block):
        return 1 / (1 + np.exp((block.rgb.mean(axis=2) - self.level - self.shift) / 20))


@dataclass
class Shades(Darkness):
    """Scores the first two classes. It calls too much the first, and no threshold of its own mends that."""

    target_only = False
    tasks = ("regions",)

    def predict(self, block):
        dark = 1 / (1 + np.exp((block.rgb.mean(axis=2) - self.level - self.shift - 20) / 20))
        return np.dstack([dark, 1 - dark, *[0 * dark] * (self.count - 2)])

    def start(self, setup):
        self.count = len(setup.classes.names)
        return super().start(setup)


@dataclass
class Faulty(Darkness):
    fault: str = "none"

    def fit(self, train, val, context):
        print("about to go wrong")
        if "MENDED" in os.environ:
            return super().fit(train, val, context)
        if self.fault == "raise":
            raise RuntimeError("no luck")
        if self.fault == "exit":
            sys.exit(0)
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "diverge":
            context.report(1, loss=float("nan"))
        return super().fit(train, val, context)

    def predict(self, block):
        scores = super().predict(block)
        return {"blank": scores * np.nan, "logits": scores * 9, "shape": scores[1:]}.get(self.fault, scores)


@dataclass
class Lattice(Method):
    """Finds a cell every 10 px, from (5, 5) on. Those of the first two rows lean towards the second class.

    With `extra`, it also finds a cell with that score between each four.
    """

    extra: float = 0.0
    tasks = ("cells",)

    def fit(self, train, val, context):
        self.threshold = 0
        self.threshold = context.best_threshold()

    def save(self, folder):
        (folder / "threshold.json").write_text(json.dumps(self.threshold))

    def load(self, folder, setup):
        self.threshold = json.loads((folder / "threshold.json").read_text())

    def predict(self, block):
        y, x = np.mgrid[5 : block.slide_size.height : 10, 5 : block.slide_size.width : 10].reshape(2, -1)
        scores = np.select([y[:, None] < 20, y[:, None] < 30], [[0.3, 0.6], [0.5, 0.4]], [0.8, 0.1])
        centres = np.column_stack([x, y]) - (block.box.x, block.box.y)
        return Cells(np.vstack([centres, centres + 5]), np.vstack([scores, scores * self.extra / 0.9]))
