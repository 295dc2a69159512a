import json
from types import SimpleNamespace

import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file

from histobench.api import UserError
from histobench.discovery import build, defaults
from histobench.inference.loading import stored_options
from histobench.store import Choice
from histobench_plugins.encoders.lora import add_adapters
from histobench_plugins.encoders.networks import build_encoder
from histobench_plugins.segmenter.network import NetworkOnDevice
from histobench_plugins.segmenter.vit import Vit
from scenes import SETUP

TINY = {"embed_dim": 24, "depth": 2, "num_heads": 2}
STATED = {"mean": (0.4,) * 3, "std": (0.3,) * 3}
OWN = {"encoder": "vit_tiny_patch16_224", "arguments": TINY, "window_px": 64}


def saved_and_loaded(method, tmp_path):
    """Returns the network to train, after checking that a run of it loads without the weights' source."""
    device = method.start(SETUP)
    method._model = NetworkOnDevice(method.network_to_train(2), device)
    method.threshold = 0.5
    method.save(tmp_path)
    method.weights.rename(tmp_path / "gone")
    loaded = Vit(**{key: value for key, value in vars(method).items() if key in Vit.__dataclass_fields__})
    loaded.start(SETUP)
    loaded.load(tmp_path, SETUP)
    rgb = torch.randint(256, (1, method.window_px, method.window_px, 3), dtype=torch.uint8).numpy()
    assert (loaded._model.probabilities(rgb) == method._model.probabilities(rgb)).all()
    return method._model.network


def test_a_file_of_weights_fills_a_timm_encoder(tmp_path):
    source = timm.create_model("vit_tiny_patch16_224", num_classes=0, **TINY)
    save_file(source.state_dict(), tmp_path / "own.safetensors")
    with pytest.raises(UserError, match=r"how its pixels are normalised.*method\.mean"):
        Vit(weights=tmp_path / "own.safetensors", **OWN).network_to_train(2)
    network = saved_and_loaded(Vit(weights=tmp_path / "own.safetensors", **OWN, **STATED), tmp_path)
    assert torch.equal(network.encoder.vit.blocks[1].mlp.fc1.weight, source.blocks[1].mlp.fc1.weight)
    assert list(network.normalisation[0]) == [0.4] * 3


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_a_folder_of_transformers_brings_its_weights_and_normalisation(tmp_path, kind):
    sizes = {
        "hidden_size": 24,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "patch_size": 16,
    }
    source = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    source.save_pretrained(tmp_path / "model")
    (tmp_path / "model/preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.7] * 3, "image_std": [0.2] * 3})
    )
    network = saved_and_loaded(Vit(weights=tmp_path / "model", window_px=56, depth=2), tmp_path)
    assert torch.equal(network.encoder.vit.embeddings.cls_token, source.embeddings.cls_token)
    assert network.normalisation == ([0.7] * 3, [0.2] * 3) and network.taps == [0, 1]


@pytest.mark.parametrize(("budget", "blocks"), [("cpu", 8), ("paper", 12)])
def test_the_papers_budget_keeps_every_block(budget, blocks):
    method = build(Vit, Vit.all_presets().get(budget, {}), "method")
    with torch.device("meta"):
        assert len(method.network(2).encoder.vit.blocks) == blocks


def test_the_wrong_weights_are_named(tmp_path):
    save_file({"other": torch.zeros(1)}, tmp_path / "own.safetensors")
    with pytest.raises(UserError, match="do not fit"):
        Vit(weights=tmp_path / "own.safetensors", **OWN, **STATED).network_to_train(2)


@pytest.mark.parametrize("more", [{"init_values": 1e-5}, {"pre_norm": True}, {"depth": 3}])
def test_weights_that_have_no_place_are_not_dropped(tmp_path, more):
    weights = timm.create_model("vit_tiny_patch16_224", **TINY).state_dict()
    save_file(
        timm.create_model("vit_tiny_patch16_224", **TINY | more).state_dict() | weights, tmp_path / "own.safetensors"
    )
    with pytest.raises(UserError, match=r"no place.*init_values"):
        Vit(weights=tmp_path / "own.safetensors", **OWN, **STATED).network_to_train(2)


def test_transformers_drops_no_register_tokens(tmp_path):
    config = transformers.AutoConfig.for_model("dinov2", hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    weights = transformers.AutoModel.from_config(config).state_dict()
    config.save_pretrained(tmp_path)
    save_file(weights | {"embeddings.register_tokens": torch.zeros(1, 4, 24)}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=r"no place.*register_tokens"):
        Vit(weights=tmp_path, window_px=56, **STATED).network_to_train(2)


@pytest.mark.parametrize("preset", sorted(Vit.presets.keys() - {"paper", "nuclei", "cells"}))
def test_a_pathology_preset_is_frozen_and_its_arguments_build(preset):
    method = build(Vit, Vit.presets[preset], "method")
    assert method.lr_of("encoder.vit.norm.weight") == 0 < method.lr_of("decoder.0.weight")
    method.encoder, method.arguments = "vit_tiny_patch16_224", method.arguments | TINY
    assert method.network(2).normalisation == (method.mean, method.std)


@pytest.mark.parametrize("encoder", ["timm", "transformers"])
def test_lora_starts_as_the_published_encoder_and_trains_nothing_else_of_it(encoder):
    sizes = {"model_type": "dinov2", "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    design = {"architecture": OWN["encoder"], "arguments": TINY} if encoder == "timm" else {"config": sizes}
    built, pixels = build_encoder(design, None, 112).eval(), torch.randn(1, 3, 112, 112)
    (before,) = built(pixels, [1])
    add_adapters(built, 2)
    (after,) = built(pixels, [1])
    (after * torch.randn_like(after)).sum().backward()
    moved = [name for name, each in built.named_parameters() if each.grad is not None and each.grad.any()]
    assert torch.equal(before, after) and len(moved) >= 4 and all(".lora." in name for name in moved)


def test_a_model_that_was_stored_before_lora_builds_the_network_that_it_had():
    stored = {name: value for name, value in defaults(Vit).items() if name not in Vit.earlier_defaults}
    model = SimpleNamespace(recipe=SimpleNamespace(method=Choice(name="vit", options=stored)))
    with torch.device("meta"):
        network = build(Vit, stored_options(None, model, {}), "method").network(2)
    assert network.encoder.depth == 4 and not any("lora" in name for name in network.state_dict())
