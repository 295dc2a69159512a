"""The training loop."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch

from histobench.api import Context, Crops, OpenCase
from histobench_plugins.schedules import one_cycle, validation_steps
from histobench_plugins.segmenter import losses
from histobench_plugins.segmenter.base import Segmenter
from histobench_plugins.segmenter.model import Model


def train_model(model: Model, options: Segmenter, train: Sequence[OpenCase], context: Context) -> None:
    """AdamW on one cycle, ending with the weights that scored best on val."""
    crops = Crops(train, context, options.window_px, options.mpp)
    optimiser = torch.optim.AdamW(_parameter_groups(model, options), fused=True)
    scaler = torch.amp.GradScaler(model.device.kind, enabled=model.device.precision == "float16")
    best_score, best_weights = -math.inf, {}
    for step in range(1, context.steps + 1):
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * one_cycle(step, context.steps)
        rgb, labels = crops.batch(step, options.batch)
        model.network.train()
        logits, truth = model.logits(rgb), torch.from_numpy(labels).to(model.device.kind).long()
        loss = losses.cross_entropy(logits, truth) + losses.dice(logits, truth)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(model.network.parameters(), 1.0)
        scaler.step(optimiser)
        scaler.update()
        context.report(step, loss=loss.item())
        if step in validation_steps(context.steps, options.validations) and (score := context.score(step)) > best_score:
            best_score, best_weights = score, model.weights()
    model.network.load_state_dict(best_weights)


def _parameter_groups(model: Model, options: Segmenter) -> list[dict[str, object]]:
    groups = defaultdict(list)
    for name, parameter in model.network.named_parameters():
        if parameter.requires_grad:  # biases and gains do not decay
            groups[options.lr_of(name), options.weight_decay * (parameter.ndim > 1)].append(parameter)
    return [{"params": each, "peak_lr": lr, "weight_decay": decay} for (lr, decay), each in groups.items()]
