"""The models that `from_run` names: a run's, an entry's, or all those in a folder of runs."""

from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.api import Settings, UserError
from histobench.board.notes.damage import damage_in, passed_over
from histobench.entries import Entry, find_entry, make_entries
from histobench.inference.loading import trained_model
from histobench.planning.lookup import folder_and_name, models_of
from histobench.progress import tell, tell_notes
from histobench.store import Model, Run, ScoredModel, has_runs, read_store


def each_source(settings: Settings) -> list[Settings]:
    """The settings, once for each model, with its run's folder, its method, and its entry's options and name."""
    if settings.get("from_run") is None:
        return [settings]
    text = str(settings["from_run"])
    out = Path(settings.get("out", "runs")).expanduser()
    typed = Path(text).expanduser()
    folder = (out / text if (out / text).exists() and not typed.exists() else typed).absolute()
    holder, name = folder_and_name(text, out)
    if Run(folder).record.exists():
        sources = [_of_run(Run(folder), trained_model(Run(folder)))]
    elif has_runs(folder):
        sources = _of_folder(folder)
    elif has_runs(holder):
        entries = find_entry(make_entries(read_store(holder)), name, holder)
        sources = [_of_scored(seed) for seed in models_of(entries)]
    else:
        raise UserError(f"from_run={text} is neither a run, nor a folder of runs, nor an entry in {out}.")
    if settings.get("score") and has_runs(folder):  # their origins are among the others
        sources = [each for each in sources if not Run(each["from_run"]).read().model.origin]
    if not sources:
        raise UserError(f"from_run={text} has no trained model that can be scored on other data.")
    return [source | dict(settings) | {"from_run": source["from_run"]} for source in sources]


def _of_folder(folder: Path) -> list[dict[str, Any]]:
    """Every whole model that has not been trained again, whatever has become of its scores."""
    store = read_store(folder)
    entries = make_entries(store)
    notes = [each.note for each in damage_in(store, entries)] + passed_over(folder)
    tell_notes(notes, f"told by `histobench board {folder}`")
    for name in dict.fromkeys(each.name for each in entries if _has_lost_a_model(each)):
        tell(f"note: '{name}' has lost a model, which is left out.")
    usable = [entry for entry in entries if _reads_new_slides(entry.model, entry.name, entry.is_shown)]
    sources = [_of_scored(seed) for seed in models_of(usable)]
    for run in store.unlisted:
        record = store.records.get(run)
        if record and record.is_whole and _reads_new_slides(record.model, run.folder.name):
            sources.append(_of_run(run, record.model))
    return sources


def _has_lost_a_model(entry: Entry) -> bool:
    return entry.is_complete and not entry.successor and any(seed.is_lost for seed in entry.seeds)


def _of_scored(seed: ScoredModel) -> dict[str, Any]:
    options = {f"method.{name}": value for name, value in seed.scored.method.options.items()}
    name = seed.name.replace("${", "\\${") or None  # it is text, and no interpolation
    return _of_run(seed.holder.run, seed.model) | {"name": name, "trials": seed.trials} | options


def _of_run(run: Run, model: Model) -> dict[str, Any]:
    return {"from_run": run.folder.absolute(), "method": model.recipe.method.name}


def _reads_new_slides(model: Model, name: str, is_told: bool = True) -> bool:
    if not model.pooled and discovery.find("method", model.recipe.method.name).load().reads_pixels:
        return True
    if is_told:
        tell(f"note: '{name}' is left out, because it has no single model that reads new slides.")
    return False
