"""The contract suite finds what it claims to, and says what to change."""

import numpy as np
import pytest
from scipy import ndimage

from histobench import discovery
from histobench.api import Augmentation, Geometry, Method, Nuclei
from histobench.contract import verdicts
from histobench_plugins.metrics.overlap import Dice


class Dark(Method):
    target_only = True
    level = 0.6

    def predict(self, block):
        return (self.level * (1 - block.rgb[..., 0] / 255)).clip(0, 1)


class Logits(Dark):
    def predict(self, block):
        return super().predict(block) - 1


class NeedsRoom(Dark):
    def predict(self, block):
        return super().predict(block) + 0 * block.rgb[5, 5, 0]


class Stretches(Dark):
    def predict(self, block):
        scores = super().predict(block)
        with np.errstate(invalid="ignore"):
            return (scores - scores.min()) / np.ptp(scores)


class CoarseStretches(Dark):
    geometry = Geometry(mpp=8.0, align_px=512)

    def predict(self, block):
        return np.full(block.rgb.shape[:2], block.rgb.mean() / 255)


class Forgets(Dark):
    def fit(self, train, val, context):
        self.level = np.random.default_rng().uniform(1, 9)

    def save(self, folder):
        pass

    def load(self, folder, setup):
        pass


class Shifts(Augmentation):
    def apply(self, rgb, labels, rng):
        return np.roll(rgb, np.random.default_rng().integers(50), 0), np.pad(labels[1:], ((0, 1), (0, 0)))


class Floats(Augmentation):
    def apply(self, rgb, labels, rng):
        return rgb / 255, labels


class Averages(Dice):
    def count(self, block):
        return super().count(block) + (block.predicted == 0).mean()


@pytest.mark.parametrize(
    ("kind", "cls", "advice"),
    [
        ("method", Dark, {}),
        ("method", Logits, {"trains and predicts": "not logits"}),
        ("method", NeedsRoom, {"handles odd and tiny sizes": "test_faults.py, line"}),
        (
            "method",
            Stretches,
            {"handles odd and tiny sizes": "NaN", "handles blank glass": "NaN", "ignores the block size": "`look`"},
        ),
        ("method", CoarseStretches, {"ignores the block size": "`look`"}),
        ("method", Forgets, {"loads what it saved": "Save and load", "repeats for a seed": "context.seed"}),
        ("augmentation", Shifts, {"invents no label": "IGNORE", "repeats for a seed": "all chance"}),
        ("augmentation", Floats, {"keeps shapes and types": "uint8"}),
        ("metric", Averages, {"adds up over blocks": "Return sums", "leaves out ignored pixels": "IGNORE"}),
    ],
)
def test_a_fault_fails_its_own_check_alone(monkeypatch, kind, cls, advice):
    faults = faults_of(monkeypatch, kind, cls, "regions")
    assert faults.keys() == advice.keys()
    assert all(advice[check] in fault for check, fault in faults.items())


class NoMargin(Dark):
    tasks = ("regions", "nuclei")

    def start(self, setup):
        self.task = setup.task
        return super().start(setup)

    def predict(self, block):
        ids, count = ndimage.label(block.rgb[..., 0] < 140)
        return Nuclei(ids, np.ones(count)) if self.task == "nuclei" else super().predict(block)


def test_a_method_is_tested_on_every_task_that_it_lists(monkeypatch):
    assert faults_of(monkeypatch, "method", NoMargin).keys() == {"ignores the block size, on nuclei"}


def faults_of(monkeypatch, kind, cls, task=None):
    find, plugin = discovery.find, type("Plugin", (), {"load": lambda: cls})
    monkeypatch.setattr(discovery, "find", lambda kind, name: plugin if name == "subject" else find(kind, name))
    return {each.check: each.fault for each in verdicts(kind, "subject", task) if each.fault}
