"""Each family's training ends in the same model, whether or not it was interrupted."""

import pytest

from histobench.api import OpenCase, Setup
from histobench.discovery import find
from histobench.runner.checkpoints import Checkpoints
from histobench.runner.context import FitContext


class Interrupted(Exception):
    pass


def train(name, options, folder, stop_at=None):
    cohort = find("dataset", "phantom").load()(patients=6, size_px=320).load()
    train, val = ([OpenCase(case, cohort.classes, case.mpp) for case in cohort.of(split)] for split in ("train", "val"))
    setup, steps = Setup(cohort.task, cohort.classes, "cpu"), []

    def send(event):
        if getattr(event, "activity", "") == "training":
            steps.append(event.done)
            if event.done == stop_at:
                raise Interrupted

    class Always(Checkpoints):
        def save_if_due(self, *arguments):
            self._due = 0
            super().save_if_due(*arguments)

    method = find("method", name).load()(**options)
    method.start(setup)
    flips, checkpoints = find("augmentation", "flips").load()(), Always(folder / "checkpoints", 0, lambda: False)
    context = FitContext(cohort.task, cohort.classes, "cpu", 0, 4, flips, method, val, 2048, send, checkpoints)
    method.fit(train, val, context)
    method.save(folder)
    return steps[0], context.curves, {path.name: path.read_bytes() for path in folder.glob("*.[sj]*")}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("segformer", {"window_px": 64, "pretrained": False, "validations": 2}),
        ("tile_cnn", {"batch": 4, "validations": 2}),
        ("blob", {"epochs": 2}),
    ],
)
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, name, options):
    with pytest.raises(Interrupted):
        train(name, options, tmp_path / "broken", stop_at=3)
    first_step, *resumed = train(name, options, tmp_path / "broken")
    _, *unbroken = train(name, options, tmp_path / "unbroken")
    assert first_step == 3 and resumed == unbroken
