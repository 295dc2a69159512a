"""methods.md: the data, splits, training and statistics, in the words of a paper, from the records."""

from collections.abc import Iterator, Sequence
from typing import Any

from histobench.board.page import templates
from histobench.board.summary import Summary, score_name
from histobench.board.table import markdown
from histobench.entries import Entry
from histobench.literals import literal
from histobench.statistics import MIN_PATIENTS, RESAMPLES
from histobench.store import CaseRef, Choice, Cost, Data, Model

SPLITS = {
    "site": "Whole sites were held out for testing.",
    "site_folds": "Each site was the test set in turn, and the predictions of all folds were pooled.",
    "kfold": "Patients outside the test split were divided into {k} folds, whose out-of-fold predictions were pooled.",
    "patches": "Overlapping patches were shuffled into {k} folds, so the same tissue was trained on and scored.",
}


MANIFEST = {
    True: "About a fifth of the patients each were drawn for validation and test, balanced by site and target share.",
    False: "Patients were divided into training, validation and test sets as the data set states.",
    None: "Patients were divided into training, validation and test sets.",
}


def methods_text(summaries: Sequence[Summary], by: str | None, notes: Sequence[str]) -> str:
    pages = templates().overlay(autoescape=False, finalize=lambda value: markdown(str(value)))
    pages.globals |= {"counted": _counted, "training": _training, "score_name": score_name, "splits": _splits}
    pages.globals |= {"classes": _classes, "overlap": _overlap, "has_seeds": _has_seeds}
    current = [each for each in summaries if any(entry.is_complete for entry, _ in each.shown)]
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


def _classes(data: Data) -> str:
    named = [
        f"{name} (annotated as {', '.join(data.codes[name])})" if data.codes.get(name) else name
        for name in data.classes
    ]
    text = f"The classes were {', '.join(named)}, and the target was {data.target}."
    return f"{text} What was annotated as {', '.join(data.ignored)} was ignored." if data.ignored else text


def _overlap(summary: Summary) -> str:
    """What the records tell of whether a scored patient had been seen."""
    if summary.board.scored.split == "val":
        return "These cases served to choose settings, so their scores are no estimate for new patients."
    entries = [entry for entry, _ in summary.shown if entry.is_complete]
    unknown = [entry.name for entry in entries if entry.model.trained_elsewhere]
    sentences = []
    if summary.board.rule != "patches" and len(unknown) < len(entries):
        others = f", apart from {'; '.join(unknown)}" if unknown else ""
        sentences.append(f"No scored patient was among a model's training or validation patients{others}.")
    if unknown:
        sentences.append(f"The training patients of {'; '.join(unknown)} are unknown, and may include scored ones.")
    if any(entry.options.get("pretrained") and not entry.model.trained_elsewhere for entry in entries):
        sentences.append("The records do not say which images the published weights were pretrained on.")
    return " ".join(sentences)


def _has_seeds(summaries: Sequence[Summary]) -> bool:
    return any(len(entry.seeds) > 1 for summary in summaries for entry, _ in summary.shown)


def _counted(cases: Sequence[CaseRef]) -> str:
    sites, patients = sorted({case.site for case in cases} - {""}), len({case.patient for case in cases})
    where = f" ({'sites' if len(sites) > 1 else 'site'} {', '.join(sites)})" if sites else ""
    return f"{_amount(len(cases), 'image')} of {_amount(patients, 'patient')}{where}"


def _amount(count: int, thing: str) -> str:
    return f"{count} {thing}" if count == 1 else f"{count} {thing}s"


def _training(entry: Entry) -> str:
    sentences = [f"The method was {_plugin(entry.model.recipe.method, entry.options)}."]
    sentences += _trained(entry) if entry.model.recipe.steps else _not_trained(entry.model)
    sentences += _tuned(entry)
    return " ".join(sentences)


def _not_trained(model: Model) -> Iterator[str]:
    if not model.recipe.reads_pixels:
        yield "Its predictions were made elsewhere, and were read from files."
    elif model.members:
        yield f"It combined {len(model.members)} trained models."
    else:
        yield "It was not trained here."


def _trained(entry: Entry) -> Iterator[str]:
    model, recipe, seeds = entry.model, entry.model.recipe, [str(seed.model.seed) for seed in entry.seeds]
    if model.pooled:
        parts = "patches" if model.data.split["name"] == "patches" else "patients"
        cases = f"the {parts} of the other folds, less a fifth of them that served for validation"
        cases = f"{count} of {cases}" if (count := model.data.split.get("train_patients")) else cases
    else:
        cases = f"{_counted(model.train)} of {entry.seeds[0].trained_on}, with {_counted(model.val)} for validation"
    yield f"{'For each fold, it' if model.pooled else 'It'} was trained for up to {recipe.steps:,} steps on {cases}."
    yield f"The augmentation was {_plugin(recipe.augment, recipe.augment.options)}."
    yield f"Training was repeated with the seeds {', '.join(seeds)}." if seeds[1:] else f"The seed was {seeds[0]}."
    costs = [seed.model.fit.cost for seed in entry.seeds if seed.model.fit]
    yield f"It trained on {', and on '.join(dict.fromkeys(map(_machine, costs)))}."


def _tuned(entry: Entry) -> Iterator[str]:
    model, fit = entry.model, entry.model.fit
    if fit and fit.chosen_on_val:
        verb = "were" if len(fit.chosen_on_val) > 1 else "was"
        yield f"Its {' and '.join(fit.chosen_on_val)} {verb} chosen on the validation set."
    elif model.recipe.steps or (model.val and model.recipe.reads_pixels and (model.members or model.trained_elsewhere)):
        yield "It could use the validation set to choose a checkpoint or a threshold."
    if entry.trials:
        yield f"Its settings were the best of {entry.trials} trials on the validation set."


def _machine(cost: Cost) -> str:
    hardware = cost.hardware
    frameworks = [f"{name} {version}" for name, version in cost.packages.items() if name in hardware.backend.split("-")]
    details = ", ".join(filter(None, [hardware.precision, *frameworks]))
    return f"{hardware.title}, in {details}" if details else hardware.title


def _plugin(choice: Choice, options: dict[str, Any]) -> str:
    listed = ", ".join(f"{name}={literal(value)}" for name, value in options.items() if value not in (None, {}))
    return f"{choice.name} of {choice.distribution}" + (f" ({listed})" if listed else "")
