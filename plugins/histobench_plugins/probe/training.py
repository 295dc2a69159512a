"""The head's training, on features that are all in memory."""

from collections.abc import Sequence

import numpy as np
import torch

from histobench.api import Context
from histobench_plugins.frameworks.torch_device import upload
from histobench_plugins.probe.network import Network
from histobench_plugins.probe.options import Options
from histobench_plugins.segmenter.losses import weighted_sum
from histobench_plugins.training.loss_sums import SEGMENTER_LOSSES, loss_weights
from histobench_plugins.training.schedules import rate_share, validation_steps

REPORT_EVERY = 10


def train_head(
    network: Network, samples: Sequence[tuple[np.ndarray, np.ndarray]], options: Options, context: Context
) -> None:
    """`samples` are each window's tokens and class shares. It ends with the head that scored best on val."""
    head, kind = network.head, network.device.kind
    rng = np.random.default_rng(context.seed)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=options.weight_decay, fused=True)
    scaler = torch.amp.GradScaler(kind, enabled=network.device.precision == "float16")
    losses = loss_weights(options.loss, SEGMENTER_LOSSES)
    validations = validation_steps(context.steps, options.validations)
    areas = np.array([shares.sum(axis=(1, 2), dtype=float) for _, shares in samples])
    chances = areas @ areas.sum(axis=0).clip(1) ** -options.evenness + 1e-9
    sides = np.array([len(tokens) for tokens, _ in samples])
    best_score, best = -np.inf, {}
    for step in range(1, context.steps + 1):
        side = rng.choice(sides, p=chances / chances.sum())  # a batch is of one size, and always about as many tokens
        alike = chances * (sides == side)
        count = options.batch * sides.max() ** 2 // side**2
        chosen = (samples[index] for index in rng.choice(len(samples), count, p=alike / alike.sum()))
        tokens, shares = (upload(np.stack(each), kind) for each in zip(*chosen, strict=True))
        optimiser.param_groups[0]["lr"] = options.lr * rate_share(options.schedule, step, context.steps)
        logits = head.train().classify(network.project(tokens))
        loss = weighted_sum(losses, logits, shares, context.classes.target_index)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0)
        scaler.step(optimiser)
        scaler.update()
        head.eval()
        if step % REPORT_EVERY == 0 or step in validations:  # reading the loss waits for a GPU
            context.report(step, loss=loss.item())
        if step in validations and (score := context.score(step)) > best_score:
            best_score = score
            best = {name: each.clone() for name, each in head.state_dict().items()}
    head.load_state_dict(best)
