from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch

from histobench.api import IGNORE, UserError
from histobench.discovery import build, find, settings
from histobench_plugins.segmenter import Segmenter, losses, matching, pyramids
from histobench_plugins.segmenter.matching import Proposals, matching_loss
from histobench_plugins.training.loss_sums import loss_weights
from histobench_plugins.training.schedules import rate_share


def batch():
    torch.manual_seed(0)
    return torch.randn(2, 3, 4, 6, requires_grad=True), torch.randint(3, (2, 4, 6))


@pytest.mark.parametrize("name", losses.LOSSES)
def test_ignored_pixels_count_in_no_loss(name):
    (logits, labels), loss = batch(), partial(losses.weighted_sum, {name: 1}, target=0)
    labels[..., 4:] = IGNORE
    assert loss(logits, labels).item() == pytest.approx(loss(logits[..., :4], labels[..., :4]).item())
    nothing = loss(logits, torch.full_like(labels, IGNORE))
    nothing.backward()
    assert nothing.item() == 0 and not logits.grad.any()


def test_losses_and_their_sums_agree_with_the_libraries():
    from segmentation_models_pytorch import losses as smp

    logits, labels = batch()
    entropy = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
    expected = {
        "ce": entropy.mean(),
        "focal": ((1 - (-entropy).exp()) ** 2 * entropy).mean(),
        "dice": smp.DiceLoss("multiclass", smooth=0.5)(logits, labels),
        "target_dice": smp.DiceLoss("multiclass", classes=[1], smooth=0.5)(logits, labels),
        "tversky": smp.TverskyLoss("multiclass", alpha=0.3, beta=0.7, smooth=0.5)(logits, labels),
        "lovasz": smp.LovaszLoss("multiclass")(logits, labels),
    }
    expected["ce + 0.5*dice"] = expected["ce"] + expected["dice"] / 2
    for text, value in expected.items():
        found = losses.weighted_sum(loss_weights(text, losses.LOSSES), logits, labels, 1)
        assert found.item() == pytest.approx(value.item(), abs=1e-5), text


@pytest.mark.parametrize("text", ["", "dise", "ce-dice", "ce+", "0*ce"])
def test_a_loss_that_makes_no_sense_is_refused(text):
    with pytest.raises(UserError, match=r"method\.loss"):
        loss_weights(text, losses.LOSSES)


def test_the_matching_loss_finds_the_right_queries_and_honours_ignored_pixels():
    labels = torch.tensor([0] * 3 + [1] * 3 + [IGNORE] * 2).repeat(1, 8, 1)
    masks = 40.0 * torch.stack([labels == 9, labels == 1, labels == 0], dim=1) - 20
    classes = 20 * torch.eye(3)[None, [2, 1, 0]]
    assert matching_loss([Proposals(classes, masks)], labels) < 1e-3
    assert matching_loss([Proposals(classes, masks.where(labels != IGNORE, 20))], labels) < 1e-3
    assert matching_loss([Proposals(classes, masks.flip(1))], labels) > 1
    assert matching_loss([Proposals(classes, masks)], torch.full_like(labels, IGNORE)) == 0


def test_the_matching_loss_equals_one_that_is_worked_out_image_by_image():
    torch.manual_seed(0)
    labels = torch.randint(3, (3, 8, 8))
    labels[0, labels[0] == 1], labels[1] = IGNORE, IGNORE
    layers = [Proposals(torch.randn(3, 4, 4), torch.randn(3, 4, 8, 8)) for _ in range(2)]

    def best_of_all_matchings(classes, masks, truth):
        present = truth.unique().tolist()

        def misfit(query, label):
            wanted, scores = (truth == label).float(), masks[query].sigmoid()
            dice = 1 - (2 * scores @ wanted + 1) / (scores.sum() + wanted.sum() + 1)
            return 5 * torch.nn.functional.binary_cross_entropy(scores, wanted) + 5 * dice

        pairs = min(
            (list(zip(queries, present, strict=True)) for queries in permutations(range(4), len(present))),
            key=lambda pairs: sum(misfit(*pair) - 2 * classes.softmax(1)[pair] for pair in pairs),
        )
        wanted = torch.tensor([dict(pairs).get(query, 3) for query in range(4)])
        entropy = torch.nn.functional.cross_entropy(classes, wanted, torch.tensor([1, 1, 1, 0.1]))
        return 2 * entropy + np.mean([misfit(*pair) for pair in pairs])

    torch.manual_seed(1)
    grid, at_points = matching._points(labels, 64, (8, 8))
    x, y = ((grid[:, 0] + 1) * 4).long().permute(2, 0, 1)
    assert all(torch.equal(labels[image, y[image], x[image]], at_points[image]) for image in (0, 2))
    expected = [
        best_of_all_matchings(classes[image], masks[image][:, y[image], x[image]], at_points[image])
        for classes, masks in layers
        for image in (0, 2)
    ]
    torch.manual_seed(1)
    assert matching_loss(layers, labels).item() == pytest.approx(np.mean(expected), abs=1e-4)


def test_one_cycle_rises_and_falls_and_a_constant_rate_stays():
    rates = [rate_share("one_cycle", step, 100) for step in range(1, 101)]
    assert np.argmax(rates) == 10 and max(rates[0], rates[-1]) < 0.06 and rate_share("constant", 1, 100) == 1


@pytest.mark.parametrize(
    ("name", "preset"),
    [
        (name, preset)
        for name in ("segformer", "poolformer", "convnext", "fcn")
        for preset in find("method", name).load().presets
    ],
)
def test_every_size_names_a_real_encoder(name, preset):
    cls = find("method", name).load()
    method = build(cls, cls.all_presets()[preset], "method")
    name, *_ = pyramids._for_smp(method.encoder, False, 128)
    assert name.removeprefix("tu-") == method.encoder


def test_mask2former_takes_a_swin_encoder():
    cls = find("method", "mask2former").load()
    method = cls(encoder=cls.presets["swin_t"]["encoder"], window_px=64)
    assert method.network(3)(torch.zeros(1, 3, 64, 64)).shape == (1, 3, 16, 16)


def test_a_methods_own_loss_is_recorded_as_its_own():
    class Own(Segmenter):
        network = None

        def loss_of(self, network, logits, labels, target):
            return logits.mean()

    assert settings(Own())["loss"] == settings(Own(**Own.all_presets()["paper"]))["loss"] == "own"
    with pytest.raises(UserError, match="a loss of its own"):
        Own(loss="dice")


@pytest.mark.parametrize("name", ["unet", "probe", "tile_cnn"])
def test_a_single_validation_chooses_no_checkpoint(name):
    method = find("method", name).load()
    assert method(validations=2).chooses_checkpoint and not method(validations=1).chooses_checkpoint
