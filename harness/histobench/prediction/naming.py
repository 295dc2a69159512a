"""The one model that a name stands for: a run's folder, or an entry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.api import Method
from histobench.api.training import training_of
from histobench.entries import find_entry, make_entries, matching
from histobench.errors import UserError
from histobench.inference.loading import trained_model
from histobench.planning.lookup import folder_and_name, models_of
from histobench.prediction.model import untrained_method
from histobench.progress import tell
from histobench.store import Evaluation, Run, has_runs, read_store

RUNS = Path("runs")


@dataclass(frozen=True)
class Named:
    """`path` is the run's folder, or a method that needs no labels. `options` are the entry's own for prediction."""

    path: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def run(self) -> Run:
        return Run(Path(self.path).absolute())

    def is_scored_by(self, scored: Evaluation) -> bool:
        usual = discovery.defaults(discovery.find("method", trained_model(self.run).recipe.method.name).load())
        return all(self.options.get(name, usual.get(name)) == value for name, value in scored.method.options.items())


def find_model(text: str, out: Path) -> Named:
    """Of an entry's several seeds, the lowest is taken."""
    out = out.expanduser()
    for folder in Path(text).expanduser(), out / text:
        if Run(folder).record.exists():
            return Named(str(folder))
    out, text = folder_and_name(text, out)
    if not has_runs(out):
        raise UserError(
            f"'{text}' is not a run, and {out} has no runs among which to look for such an entry. "
            "A method must be trained first, with `histobench run`."
        )
    entries = find_entry(make_entries(read_store(out)), text, out)
    seeds = sorted(models_of(entries), key=lambda seed: seed.model.seed)
    if not seeds:
        raise UserError(f"'{text}' has no trained model. Repeat the command that made it.")
    run = seeds[0].holder.run
    if len(seeds) > 1:
        tell(f"note: '{text}' has {len(seeds)} models. This is that of seed {seeds[0].model.seed}, {run.folder.name}.")
    return Named(str(run.folder), seeds[0].scored.method.options)


def find_model_or_method(text: str, out: Path | None, settings: Callable[[type[Method]], Mapping[str, Any]]) -> Named:
    """The name may also be of a method that needs no labels. `settings` gives the user's options for a method's class.

    An entry of that name goes first, unless the options ask for another model. But where no folder of runs is named, a
    method that could have learned stands for itself, untrained.
    """
    folder = (out or RUNS).expanduser()
    method = untrained_method(text, settings)
    if not method:
        return find_model(text, folder)
    cls = type(method)
    if settings(cls).keys() - discovery.predict_options(cls) or not _has_entry(text, folder):
        return Named(text)
    if out or not training_of(method).learns:
        return find_model(text, folder)
    tell(f"note: this is '{text}' without training. For the entry of that name, give {folder / text}.")
    return Named(text)


def _has_entry(text: str, out: Path) -> bool:
    return has_runs(out) and bool(matching(make_entries(read_store(out)), text, out))
