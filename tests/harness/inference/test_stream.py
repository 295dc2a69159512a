import threading
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from sklearn.metrics import f1_score

from histobench.api import IGNORE, Answer, Box, Comparison, Geometry, Labelled, Method, Overlaps, Size, UserError
from histobench.inference.stream import predict_slide, warm_up
from histobench.tasks.maps.thresholds import best_for_nuclei, best_for_pixels
from scenes import CLASSES, SETUP, slide_of

RGB = np.random.default_rng(0).integers(0, 256, (70, 101, 3), np.uint8)


@dataclass
class Blur(Method):
    target_only = True
    geometry = Geometry(margin_px=4, align_px=4)

    def predict(self, block):
        return cv2.blur(block.rgb[..., 0], (7, 7))[::4, ::4] / 255


@pytest.mark.parametrize("block_px", [4, 18, 64, 4096])
def test_blocks_give_what_the_whole_image_gives(tmp_path, block_px):
    prediction = predict_slide(Blur(), slide_of(tmp_path, RGB), SETUP, block_px)
    whole = cv2.blur(RGB[..., 0], (7, 7), borderType=cv2.BORDER_REFLECT)[::4, ::4] / 255
    assert np.allclose(prediction.scores(Box(0, 0, 101, 70), Size(101, 70))[::4, ::4], whole)
    on_pixels = np.kron(np.where(whole >= 0.5, 0, IGNORE), np.ones((4, 4)))
    box = Box(9, 6, 92, 64)
    assert np.array_equal(prediction.labels(box, Size(101, 70)), on_pixels[box.slices])


def test_a_coarse_prediction_lands_on_the_annotations_grid(tmp_path):
    class Bright(Method):
        geometry = Geometry(mpp=2.0)

        def predict(self, block):
            return np.dstack([block.rgb[..., 0] > 128, block.rgb[..., 1] > 128])

    rgb = np.zeros((40, 80, 3), np.uint8)
    rgb[36:, 76:, 0] = rgb[:4, :, 1] = 255
    prediction = predict_slide(Bright(), slide_of(tmp_path, rgb, mpp=0.5), SETUP, 7)
    expected = np.select([rgb[..., 0] > 0, rgb[..., 1] > 0], [0, 1], IGNORE)
    assert np.array_equal(prediction.labels(Box(0, 0, 80, 40), Size(80, 40)), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda scores: scores.tolist(), "Return a NumPy array"),
        (lambda scores: scores[..., None], r"return \(rows, columns\)"),
        (lambda scores: scores[1:], "Cover the whole block"),
        (lambda scores: scores[::2, ::2], "multiples of that"),
        (lambda scores: scores - 1, "not logits"),
        (lambda scores: scores * np.nan, "NaN"),
    ],
)
def test_wrong_output_is_refused(tmp_path, spoil, message):
    class Spoilt(Blur):
        def predict(self, block):
            return spoil(super().predict(block))

    with pytest.raises(UserError, match=message):
        predict_slide(Spoilt(), slide_of(tmp_path, RGB), SETUP, 32)


@pytest.mark.parametrize(
    ("trim_px", "label", "message"), [(8, 0, "does not hold the core"), (4, 2, "uint8 class indices")]
)
def test_a_wrong_answer_from_submit_is_refused(tmp_path, trim_px, label, message):
    class Submits(Blur):
        def submit(self, block):
            box = block.box.grown(-trim_px)
            scores = np.ones((box.height, box.width))
            return lambda: Answer(box, Labelled(np.full(scores.shape, label, np.uint8), scores))

    with pytest.raises(UserError, match=message):
        predict_slide(Submits(), slide_of(tmp_path, RGB), SETUP, 32)


def test_a_block_is_finished_while_the_next_is_submitted(tmp_path):
    second = threading.Event()

    class Waits(Blur):
        def submit(self, block):
            answer = super().submit(block)
            if block.box.x > 0:
                second.set()
            return lambda: answer() if second.wait(30) else pytest.fail("The next block was held up.")

    assert predict_slide(Waits(), slide_of(tmp_path, RGB), SETUP, 72).size == (101, 70)


def test_the_warm_up_is_a_block_of_the_real_size(tmp_path):
    shapes = []

    class Noting(Blur):
        def predict(self, block):
            shapes.append(block.rgb.shape)
            return super().predict(block)

    warm_up(Noting(), slide_of(tmp_path, RGB), SETUP, 80, None)
    predict_slide(Noting(), slide_of(tmp_path, RGB), SETUP, 80)
    assert shapes[0] == shapes[1] == (80, 88, 3)


@pytest.mark.parametrize("seed", range(4))
def test_the_tuned_threshold_has_the_best_f1(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(np.array([0, 1, IGNORE], np.uint8), (30, 30))
    scores = (rng.random((30, 30)) * 0.7 + 0.3 * (truth == 0)).round(2).astype(np.float32)
    labelled = truth != IGNORE

    def f1(threshold):
        return f1_score(truth[labelled] == 0, scores[labelled] >= threshold)

    found = best_for_pixels([Comparison.of(truth, truth, scores, CLASSES)])
    assert f1(found) == pytest.approx(max(f1(hundredth / 100) for hundredth in range(1, 100)))


@pytest.mark.parametrize("seed", range(4))
def test_the_tuned_threshold_for_nuclei_has_the_best_pq(seed):
    rng = np.random.default_rng(seed)
    numbers = np.arange(1, 101).reshape(10, 10).repeat(4, 0).repeat(4, 1)
    real = rng.random(101) < 0.6
    true = np.where(np.indices(numbers.shape)[0] < 3, -1, numbers * real[numbers])
    predicted = numbers * (rng.random(numbers.shape) < 0.7) * (numbers % 7 > 0)
    scores = (rng.random(101) * 0.7 + 0.3 * real).astype(np.float32)

    def pq(threshold):
        overlaps = Overlaps.of([(true, predicted * (scores[predicted] >= threshold))])
        return overlaps.matched_iou.sum() / overlaps.pq_terms[1]

    found = best_for_nuclei([(Overlaps.of([(true, predicted)]), scores[1:])])
    assert pq(found) == pytest.approx(max(pq(hundredth / 100) for hundredth in range(1, 100))) and pq(found) > pq(0)
