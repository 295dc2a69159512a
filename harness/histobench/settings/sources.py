"""The models that `from_run` names: a run's, an entry's, or all those in a folder of runs."""

from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.api import Settings, UserError
from histobench.entries import Entry, entries_in, find_entry
from histobench.files import digest
from histobench.inference.loading import trained_model
from histobench.progress import tell
from histobench.store import Run, runs_in


def each_source(settings: Settings) -> list[Settings]:
    """The settings, once for each model, with its run's folder, its method, and its entry's options and name."""
    if settings.get("from_run") is None:
        return [settings]
    text, out = str(settings["from_run"]), Path(settings.get("out", "runs")).expanduser()
    typed = Path(text).expanduser()
    folder = (out / text if (out / text).exists() and not typed.exists() else typed).absolute()
    if Run(folder).record.exists():
        return [{"method": trained_model(Run(folder)).recipe.method.name, **settings, "from_run": folder}]
    if runs_in(folder):
        entries = [each for each in entries_in(folder) if each.is_shown and each.is_current and not each.is_stale]
        entries = list(filter(_has_models, entries))
    elif holder := next((each for each in (folder.parent, out) if runs_in(each)), None):
        entries = find_entry(entries_in(holder), text if holder == out else folder.name, holder)
    else:
        raise UserError(f"from_run={text} is neither a run, nor a folder of runs, nor an entry in {out}.")
    sources = {  # a fit's cost tells it from all others, and is the same in any copy of it
        digest([seed.model.fit.cost.model_dump(), entry.scored.method.options]): _own(entry)
        | dict(settings)
        | {"from_run": seed.run.folder.absolute()}
        for entry in sorted(entries, key=lambda entry: not entry.scored.from_run)
        for seed in entry.seeds
        if seed.model.fit
    }
    if not sources:
        raise UserError(f"from_run={text} has no trained model that can be scored on other data.")
    return list(sources.values())


def _has_models(entry: Entry) -> bool:
    if entry.model.pooled or not discovery.find("method", entry.model.recipe.method.name).load().reads_pixels:
        tell(f"note: '{entry.name}' is left out, because it has no single model that reads new slides.")
        return False
    return True


def _own(entry: Entry) -> dict[str, Any]:
    options = {f"method.{name}": value for name, value in entry.scored.method.options.items()}
    name = entry.given_name.replace("${", "\\${") or None  # it is text, and no interpolation
    return {"method": entry.model.recipe.method.name, "name": name, "trials": entry.trials} | options
