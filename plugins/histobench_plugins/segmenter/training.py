"""The training loop. No step waits for the device, so the next one is queued while the last is computed."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from histobench.api import Context, Crops, OpenCase, UserError
from histobench_plugins.frameworks.torch_device import Download
from histobench_plugins.frameworks.torch_resampling import RepeatableResampling
from histobench_plugins.segmenter.heads import head_for
from histobench_plugins.segmenter.network import NetworkOnDevice, on_host
from histobench_plugins.segmenter.options import Options
from histobench_plugins.segmenter.small_images import cut_small
from histobench_plugins.training.schedules import rate_share, validation_steps

PARTS = ("weights", "best", "optimiser")


class Training:
    """AdamW, ending with the weights that scored best on val."""

    def __init__(self, model: NetworkOnDevice, options: Options, context: Context) -> None:
        self.model, self.options, self.context = model, options, context
        self._head = head_for(context, options)
        self.optimiser = torch.optim.AdamW(_parameter_groups(model, options), fused=True)
        parts = model.network.children()
        self._frozen = [part for part in parts if {each.requires_grad for each in part.parameters()} == {False}]
        self.scaler = torch.amp.GradScaler(model.device.kind, enabled=model.device.precision == "float16")
        self.best_score = -np.inf
        self.best_weights: dict[str, Tensor] = {}
        self._losses: deque[tuple[int, Download]] = deque()

    def run(self, train: Sequence[OpenCase]) -> None:
        options, context = self.options, self.context
        crops = Crops(
            train,
            context,
            options.window_px,
            [options.mpp * scale for scale in options.scales],
            evenness=options.evenness,
            pixels=options.training_pixels,
            labels=self._head.labels,
        )
        validations = validation_steps(context.steps, options.validations)
        for step in context.resumable(self.save, self.load):
            batch = crops.batch(step, options.batch)
            rng = np.random.default_rng(context.seed_at(step))
            if rng.random() < options.small_share:
                batch = cut_small(*batch, options.window_for, rng)
            self.learn(step, *batch)
            if step in validations:
                self._report_losses(wait=True)
                if (score := context.score(step)) > self.best_score:
                    self.best_score, self.best_weights = score, on_host(self._learned())
        self.model.restore(self.model.network.state_dict() | self.best_weights)

    def learn(self, step: int, rgb: np.ndarray, labels: np.ndarray) -> None:
        torch.manual_seed(self.context.seed_at(step))
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak_lr"] * rate_share(self.options.schedule, step, self.context.steps)
        self.model.network.train()
        for part in self._frozen:  # else its batch normalisation would still learn
            part.eval()
        repeatable = self.options.deterministic and self.model.device.kind != "cpu"
        with self._finite_statistics(), _repeatable() if repeatable else nullcontext():
            loss = self._loss(rgb, labels)
            self.optimiser.zero_grad()
            self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.model.network.parameters(), 1.0)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self._losses.append((step, Download(loss)))
        self._report_losses(wait=False)

    def save(self, folder: Path) -> Callable[[], None]:
        """Copies the state, and returns what writes the copy."""
        self._report_losses(wait=True)
        states = self.optimiser.state_dict()["state"]
        moments = {f"{index} {key}": each for index in states for key, each in states[index].items()}
        copies = on_host(self._learned()), self.best_weights, on_host(moments)
        (folder / "state.json").write_text(json.dumps([self.best_score, self.scaler.state_dict()]))

        def write() -> None:
            for part, tensors in zip(PARTS, copies, strict=True):
                save_file(tensors, folder / f"{part}.safetensors")

        return write

    def load(self, folder: Path) -> None:
        weights, best, moments = (load_file(folder / f"{part}.safetensors") for part in PARTS)
        states: dict[int, dict[str, Tensor]] = defaultdict(dict)
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        for name, moment in moments.items():
            index, key = name.split()
            # Fused AdamW walks memory in order, so a moment must be laid out as its parameter is.
            states[int(index)][key] = torch.empty_like(parameters[int(index)] if moment.ndim else moment).copy_(moment)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": states})
        self.model.restore(self.model.network.state_dict() | weights)
        self.best_weights = on_host(best)
        self.best_score, scaler = json.loads((folder / "state.json").read_text())
        if scaler:  # a card that trains in bfloat16 has none to leave
            self.scaler.load_state_dict(scaler)

    def _learned(self) -> dict[str, Tensor]:
        """The state without the frozen weights, which are the same whenever the network is built."""
        frozen = {name for name, each in self.model.network.named_parameters() if not each.requires_grad}
        return {name: each for name, each in self.model.network.state_dict().items() if name not in frozen}

    def _loss(self, rgb: np.ndarray, labels: np.ndarray) -> Tensor:
        logits = self.model.logits(rgb)
        classes = len(self._head.channels)
        if logits.shape[1] != classes:
            raise UserError(f"The network gives {logits.shape[1]} channels. Give the {classes} that it is asked for.")
        return self._head.loss(logits, labels, partial(self.options.loss_of, self.model.network))

    def _report_losses(self, wait: bool) -> None:
        while self._losses and (wait or self._losses[0][1].has_arrived()):
            step, loss = self._losses.popleft()
            self.context.report(step, loss=float(loss.wait()))

    @contextmanager
    def _finite_statistics(self) -> Iterator[None]:
        """Loss scaling skips a step that overflows float16, but batch normalisation's statistics would keep its NaN."""
        buffers = self.model.network.named_buffers() if self.scaler.is_enabled() else []
        statistics = [each for name, each in buffers if name.endswith(("running_mean", "running_var"))]
        before = torch.cat(statistics) if statistics else None
        yield
        if before is not None:
            after = torch.cat(statistics)
            kept = after.where(after.isfinite().all(), before)
            torch._foreach_copy_(statistics, kept.split([len(each) for each in statistics]))


@contextmanager
def _repeatable() -> Iterator[None]:
    try:
        with RepeatableResampling():
            yield
    except RuntimeError as error:
        if "deterministic implementation" not in str(error):
            raise
        raise UserError(
            f"This network cannot train repeatably on a GPU: {str(error).split()[0]} has no deterministic form. "
            "Give method.deterministic=false to train it all the same."
        ) from error


def _parameter_groups(model: NetworkOnDevice, options: Options) -> list[dict[str, object]]:
    groups = defaultdict(list)
    for name, parameter in model.network.named_parameters():
        if not options.lr_of(name):
            parameter.requires_grad_(False)
        if parameter.requires_grad:
            decay = options.weight_decay if parameter.ndim > 1 else 0.0  # biases and gains do not decay
            groups[options.lr_of(name), decay].append(parameter)
    return [{"params": each, "peak_lr": lr, "weight_decay": decay} for (lr, decay), each in groups.items()]
