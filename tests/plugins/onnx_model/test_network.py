"""The forms in which tools export one and the same network."""

import numpy as np
import pytest

from histobench.api import UserError
from histobench.inference.stream import predict_slide
from histobench_plugins.onnx_model import Onnx
from onnx_files import WEIGHTS, exported
from scenes import SETUP, slide_of, whole

RGB = np.random.default_rng(0).integers(256, size=(50, 77, 3), dtype=np.uint8)


def labels_by(file, folder, **options):
    method = Onnx(file=file, classes=["tumour", "stroma"], mpp=1, mean=0.5, std=1, **options)
    method.start(SETUP)
    method._open(file)
    method.threshold = 0.5
    prediction = predict_slide(method, slide_of(folder, RGB), SETUP, 64)
    return whole(prediction.labels, prediction)


def assert_as_worked_out_by_hand(labels):
    logits = (RGB / 255 - 0.5) @ WEIGHTS.T
    is_clear = np.abs(logits[..., 0] - logits[..., 1]) > 0.02
    assert set(labels[is_clear]) == {0, 1} and np.array_equal(labels[is_clear], logits.argmax(axis=2)[is_clear])


@pytest.mark.parametrize("layout", ["channels first", "channels last"])
@pytest.mark.parametrize("pixels", ["FLOAT", "UINT8"])
@pytest.mark.parametrize(("gives", "side"), [("logits", 32), ("numbers", None), ("numbers without a channel", 32)])
def test_each_form_gives_the_same_labels(tmp_path, layout, pixels, gives, side):
    assert_as_worked_out_by_hand(labels_by(exported(tmp_path / "own.onnx", layout, pixels, gives, side), tmp_path))


def test_several_outputs_are_named_with_the_key_that_chooses(tmp_path):
    file = exported(tmp_path / "own.onnx", gives="several")
    with pytest.raises(UserError, match=r"method\.output=rough or method\.output=final"):
        labels_by(file, tmp_path)
    assert_as_worked_out_by_hand(labels_by(file, tmp_path, output="final"))
