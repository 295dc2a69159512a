"""The training loop."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from histobench.api import Context, Crops, OpenCase, UserError
from histobench_plugins.schedules import rate_share, validation_steps
from histobench_plugins.segmenter import borders
from histobench_plugins.segmenter.base import Segmenter, outputs
from histobench_plugins.segmenter.model import Model


class Training:
    """AdamW, ending with the weights that scored best on val."""

    def __init__(self, model: Model, options: Segmenter) -> None:
        self.model, self.options = model, options
        self.optimiser = torch.optim.AdamW(_parameter_groups(model, options), fused=True)
        parts = model.network.children()
        self._frozen = [part for part in parts if {each.requires_grad for each in part.parameters()} == {False}]
        self.scaler = torch.amp.GradScaler(model.device.kind, enabled=model.device.precision == "float16")
        self.best_score = -1.0
        self.best_weights: dict[str, torch.Tensor] = {}

    def run(self, train: Sequence[OpenCase], context: Context) -> None:
        options, labels = self.options, OpenCase.nuclei if context.task == "nuclei" else OpenCase.labels
        crops = Crops(
            train,
            context,
            options.window_px,
            options.mpp,
            evenness=options.evenness,
            pixels=options.training_pixels,
            labels=labels,
        )
        validations = validation_steps(context.steps, self.options.validations)
        for step in context.resumable(self.save, self.load):
            torch.manual_seed(context.seed_at(step))
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_share(self.options.schedule, step, context.steps)
            context.report(step, loss=self._learn(*crops.batch(step, options.batch), context))
            if step in validations and (score := context.score(step)) > self.best_score:
                self.best_score, self.best_weights = score, self.model.weights()
        self.model.network.load_state_dict(self.best_weights)

    def save(self, folder: Path) -> None:
        states = self.optimiser.state_dict()["state"]
        moments = {f"{index} {key}": each.contiguous() for index in states for key, each in states[index].items()}
        self.model.save(folder / "weights.safetensors")
        save_file(self.best_weights, folder / "best.safetensors")
        save_file(moments, folder / "optimiser.safetensors")
        (folder / "state.json").write_text(json.dumps([self.best_score, self.scaler.state_dict()]))

    def load(self, folder: Path) -> None:
        states: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        for name, moment in load_file(folder / "optimiser.safetensors").items():
            index, key = name.split()
            # Fused AdamW walks memory in order, so a moment must be laid out as its parameter is.
            states[int(index)][key] = torch.empty_like(parameters[int(index)] if moment.ndim else moment).copy_(moment)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": states})
        self.model.load(folder / "weights.safetensors")
        self.best_weights = {name: each.clone() for name, each in load_file(folder / "best.safetensors").items()}
        self.best_score, scaler = json.loads((folder / "state.json").read_text())
        self.scaler.load_state_dict(scaler)

    def _learn(self, rgb: np.ndarray, labels: np.ndarray, context: Context) -> float:
        target = context.classes.target_index
        if context.task == "nuclei":
            labels, target = borders.with_borders(labels, self.options.mpp), borders.INSIDE
        self.model.network.train()
        for part in self._frozen:  # else its batch normalisation would still learn
            part.eval()
        logits, truth = self.model.logits(rgb), torch.from_numpy(labels).to(self.model.device.kind).long()
        if logits.shape[1] != outputs(context):
            raise UserError(
                f"The network gives {logits.shape[1]} channels. Give the {outputs(context)} that it is asked for."
            )
        loss = self.options.loss_of(self.model.network, logits, truth, target)
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.model.network.parameters(), 1.0)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.item()


def _parameter_groups(model: Model, options: Segmenter) -> list[dict[str, object]]:
    groups = defaultdict(list)
    for name, parameter in model.network.named_parameters():
        if not options.lr_of(name):
            parameter.requires_grad_(False)
        if parameter.requires_grad:  # biases and gains do not decay
            groups[options.lr_of(name), options.weight_decay * (parameter.ndim > 1)].append(parameter)
    return [{"params": each, "peak_lr": lr, "weight_decay": decay} for (lr, decay), each in groups.items()]
