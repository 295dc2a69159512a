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
    "site": "Whole sites were held out for testing.",
    "site_folds": "Each site was the test set in turn, and the predictions of all folds were pooled.",
    "kfold": "Patients outside the test split were divided into {k} folds, whose out-of-fold predictions were pooled.",
    "patches": "Overlapping patches were shuffled into {k} folds, so the same tissue was trained on and scored.",
}


MANIFEST = {
    True: "A fifth of the patients each were drawn for validation and test, balanced by site and the target's share.",
    False: "Patients were divided into training, validation and test sets as the data set states.",
    None: "Patients were divided into training, validation and test sets.",
}


def methods_text(summaries: Sequence[Summary], by: str | None, notes: Sequence[str]) -> str:
    pages = templates().overlay(autoescape=False, finalize=lambda value: markdown(str(value)))
    pages.globals |= {"counted": _counted, "training": _training, "score_name": score_name, "splits": _splits}
    current = [each for each in summaries if any(row["device"] for row in each.shown_rows)]
    current.sort(key=lambda each: each.board.entries[0].seeds[0].trained_on != each.data.name)
    pages.globals["definitions"] = _definitions
    template = pages.get_template("methods.md")
    return template.render(summaries=current, by=by, notes=notes, resamples=RESAMPLES, least=MIN_PATIENTS)


def _splits(summary: Summary) -> str:
    data, rule = summary.data, summary.board.rule
    if all(entry.seeds[0].trained_on != data.name for entry, _ in summary.shown):
        return "This was an external cohort: the models were trained on another data set, and were not changed."
    if data.split.get("whole"):
        return "No patient was set aside for training."
    return MANIFEST[data.is_drawn] if rule == "manifest" else SPLITS[rule].format(**data.split)


def _definitions(summary: Summary) -> list[str]:
    evaluations = (each for entry, _ in summary.shown for each in entry.evaluations)
    return list(dict.fromkeys(text for each in evaluations for text in each.definitions.values() if text))


def _counted(cases: Sequence[CaseRef]) -> str:
    sites, patients = sorted({case.site for case in cases} - {""}), len({case.patient for case in cases})
    where = f" (site{'s' * (len(sites) > 1)} {', '.join(sites)})" * bool(sites)
    return f"{len(cases)} image{'s' * (len(cases) != 1)} of {patients} patient{'s' * (patients != 1)}{where}"


def _training(entry: Entry) -> str:
    recipe, model, fit = entry.model.recipe, entry.model, entry.model.fit
    text = f"The method was {_plugin(recipe.method, entry.options)}."
    if not (recipe.steps and fit):
        text += f" It combined {len(model.members)} trained models." if model.members else " It was not trained here."
        if model.trained_elsewhere:
            text += " Its training patients are unknown, so an overlap with the scored ones cannot be ruled out."
        is_tuned = (model.members or model.trained_elsewhere) and model.val
        return text + " Its threshold was chosen on the validation set." * bool(is_tuned)
    seeds, hardware, packages = [str(seed.model.seed) for seed in entry.seeds], fit.cost.hardware, fit.cost.packages
    cases = f"{_counted(model.train)} of {entry.seeds[0].trained_on}, with {_counted(model.val)} for validation"
    if model.pooled:
        cases = "the patients of the other folds, less a fifth of them that served for validation"
        cases = f"{count} of {cases}" if (count := model.data.split.get("train_patients")) else cases
    text += f" {'For each fold, it' if model.pooled else 'It'} was trained for up to {recipe.steps:,} steps on {cases}."
    text += f" The augmentation was {_plugin(recipe.augment, recipe.augment.options)}."
    text += f" Training was repeated with the seeds {', '.join(seeds)}." if seeds[1:] else f" The seed was {seeds[0]}."
    text += f" Its settings were the best of {entry.trials} trials on the validation set." * bool(entry.trials)
    frameworks = [f"{name} {packages[name]}" for name in packages if name in hardware.backend.split("-")]
    return f"{text} It trained on {hardware.title}, in {', '.join([hardware.precision, *frameworks])}."


def _plugin(choice: Choice, options: dict[str, Any]) -> str:
    listed = ", ".join(f"{name}={literal(value)}" for name, value in options.items() if value not in (None, {}))
    return f"{choice.name} of {choice.distribution}" + f" ({listed})" * bool(listed)
