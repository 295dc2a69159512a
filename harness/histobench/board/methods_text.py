"""methods.md: the data, splits, training and statistics, in the words of a paper, from the records."""

from collections.abc import Sequence
from typing import Any

from histobench.board.page import templates
from histobench.board.summary import Summary, score_name
from histobench.board.table import markdown
from histobench.entries import Entry
from histobench.literals import literal
from histobench.statistics import MIN_PATIENTS, RESAMPLES
from histobench.store import CaseRef, Choice

SPLITS = {
    "manifest": "Patients were divided as the data set states or, where it states nothing, at random with seed {seed}.",
    "site": "Whole sites were held out for testing.",
    "site_folds": "Each site was the test set in turn, and the predictions of all folds were pooled.",
    "kfold": "Patients outside the test split were divided into {k} folds, whose out-of-fold predictions were pooled.",
    "patches": "Overlapping patches were shuffled into {k} folds, so the same tissue was trained on and scored.",
}


def methods_text(summaries: Sequence[Summary]) -> str:
    pages = templates().overlay(autoescape=False, finalize=lambda value: markdown(str(value)))
    pages.globals |= {"counted": _counted, "training": _training, "score_name": score_name, "splits": SPLITS}
    current = [each for each in summaries if not each.board.outdated and any(row["device"] for row in each.shown_rows)]
    return pages.get_template("methods.md").render(summaries=current, resamples=RESAMPLES, least=MIN_PATIENTS)


def _counted(cases: Sequence[CaseRef]) -> str:
    sites, patients = sorted({case.site for case in cases} - {""}), len({case.patient for case in cases})
    where = f" (site{'s' * (len(sites) > 1)} {', '.join(sites)})" * bool(sites)
    return f"{len(cases)} image{'s' * (len(cases) != 1)} of {patients} patient{'s' * (patients != 1)}{where}"


def _training(entry: Entry) -> str:
    recipe, model, fit = entry.model.recipe, entry.model, entry.model.fit
    text = f"The method was {_plugin(recipe.method, entry.options)}."
    if not (recipe.steps and fit):
        return f"{text} It was not trained here."
    seeds, hardware, packages = [str(seed.model.seed) for seed in entry.seeds], fit.cost.hardware, fit.cost.packages
    cases = f"{_counted(model.train)} of {model.data.name}"
    cases += " in folds, each with" if model.pooled else ", with"
    val = "a fifth of its training patients" if model.pooled else _counted(model.val)
    text += f" It was trained for up to {recipe.steps:,} steps on {cases} {val} for validation."
    text += f" The augmentation was {_plugin(recipe.augment, recipe.augment.options)}."
    text += (
        f" {len(seeds)} models were trained, with the seeds {', '.join(seeds)}."
        if seeds[1:]
        else f" One model was trained, with the seed {seeds[0]}."
    )
    text += f" Its settings were the best of {entry.trials} trials on the validation set." * bool(entry.trials)
    frameworks = [f"{name} {packages[name]}" for name in packages if name in hardware.backend.split("-")]
    return f"{text} It trained on {hardware.title}, in {', '.join([hardware.precision, *frameworks])}."


def _plugin(choice: Choice, options: dict[str, Any]) -> str:
    listed = ", ".join(f"{name}={literal(value)}" for name, value in options.items() if value not in (None, {}))
    return f"{choice.name} of {choice.distribution}" + f" ({listed})" * bool(listed)
