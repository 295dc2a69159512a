"""How methods.md describes the models. What several of them share is said once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from histobench import discovery
from histobench.api import UserError
from histobench.board.paper.citations import Citations
from histobench.board.tables.table import Table
from histobench.entries import Entry
from histobench.literals import literal
from histobench.store import CaseRef, Choice, Cost, Model, identity
from histobench.words import amount


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(cases: Sequence[CaseRef]) -> str:
    sites = sorted({case.site for case in cases} - {""})
    patients = len({case.patient for case in cases})
    where = f" ({'sites' if len(sites) > 1 else 'site'} {', '.join(sites)})" if sites else ""
    return f"{amount(len(cases), 'image')} from {amount(patients, 'patient')}{where}"


def training_paragraphs(entries: Sequence[Entry], cite: Citations) -> list[str]:
    trained = [entry for entry in entries if entry.model.recipe.steps]
    kinds = _sentences({entry: [kind_of(entry.model, entry.options, cite)] for entry in entries}, [])
    models = [model for entry in entries for model in (entry.model, *entry.model.members)]
    if any(model.recipe.method.options.get("pretrained") and not model.trained_elsewhere for model in models):
        kinds.append("The records do not say which images the published weights were pretrained on.")
    training = _sentences({entry: [_cases(entry)] for entry in trained}, trained, tells_apart=False)
    if trained:
        training += [_steps(trained), *_sentences({entry: list(_training(entry)) for entry in trained}, trained)]
    choosing = _sentences({entry: list(_choosing(entry)) for entry in entries}, trained)
    return [" ".join(each) for each in (kinds, training, choosing)]


def settings_table(entries: Sequence[Entry]) -> Table:
    rows = []
    for entry in entries:
        recipe = entry.model.recipe
        augment = _plugin(recipe.augment, recipe.augment.options) if recipe.steps else ""
        row = [entry.name, _plugin(recipe.method, entry.options), augment]
        if row not in rows:
            rows.append(row)
    return Table("Appendix: the settings that were given", ["Entry", "Method", "Augmentation"], rows, labels=3)


def _sentences(facts: Mapping[Entry, Sequence[str]], trained: Sequence[Entry], tells_apart: bool = True) -> list[str]:
    """One for each fact, with all the entries of which it holds as its subject. Facts of one kind stay together."""
    holding = defaultdict(list)
    places: dict[str, int] = {}
    for entry, own in facts.items():
        for place, fact in enumerate(own):
            holding[fact].append(entry)
            places.setdefault(fact, place)

    def subject(entries: Sequence[Entry]) -> str:
        names = _names(entries, list(facts) if tells_apart else entries)
        if len(names) == 1:
            return f"The entry {names[0]}"
        return "Each trained model" if entries == trained else f"Each of {listed(names)}"

    return [f"{subject(holding[fact])} {fact}." for fact in sorted(holding, key=places.__getitem__)]


def _names(entries: Sequence[Entry], among: Sequence[Entry]) -> list[str]:
    """One name can stand on several boards. Where only some of those are meant, it says which."""
    others = {each.name for each in among if each not in entries}

    def name(entry: Entry) -> str:
        how = "cross-validated" if entry.model.pooled else "trained"
        return f"{entry.name} (as {how} on {entry.trained_on})" if entry.name in others else entry.name

    return list(dict.fromkeys(map(name, entries)))


def kind_of(model: Model, options: Mapping[str, Any], cite: Callable[..., str]) -> str:
    if not model.recipe.reads_pixels:
        return "was another tool, whose predictions were read from files"
    if model.members:
        return f"combined {len(model.members)} other entries"
    definition, references = _definition(model.recipe.method)
    kind = f"was {definition}{cite(*references)}"
    if encoder := options.get("encoder"):
        kind += f", with the encoder {encoder}"
        if options.get("pretrained") in (True, False) and not model.trained_elsewhere:
            kind += " and its published weights" if options["pretrained"] else " and random weights to start from"
    return f"{kind}, and was trained elsewhere" if model.trained_elsewhere else kind


def _definition(method: Choice) -> tuple[str, Sequence[str]]:
    """As the plugin itself words it, if it is installed. What a base class says is of another method."""
    try:
        own = vars(discovery.find("method", method.name).load())
    except UserError:
        return f"the method {method.name}", ()
    return own.get("definition") or f"the method {method.name}", own.get("references", ())


def _training(entry: Entry) -> Iterator[str]:
    recipe = entry.model.recipe
    seeds = [str(seed.model.seed) for seed in entry.seeds]
    yield "had no augmentation" if recipe.augment.name == "none" else f"had {recipe.augment.name} augmentation"
    yield f"was trained once with each of the seeds {listed(seeds)}" if len(seeds) > 1 else "was trained once"
    costs = [seed.model.fit.cost for seed in entry.seeds if seed.model.fit]
    yield f"was trained on {', and on '.join(dict.fromkeys(map(_machine, costs)))}"


def _steps(trained: Sequence[Entry]) -> str:
    alike = identity.grouped(trained, lambda entry: entry.model.recipe.steps)
    alike.sort(key=lambda own: own[0].model.recipe.steps)
    counts = [f"{own[0].model.recipe.steps:,} steps" for own in alike]
    if len(alike) > 1:
        counts = [f"{count} for {listed(_names(own, trained))}" for count, own in zip(counts, alike, strict=True)]
    return f"Training took up to {'; '.join(counts)}."


def _cases(entry: Entry) -> str:
    model = entry.model
    if not model.pooled:
        return f"learned from {counted(model.train)} of {entry.trained_on}, with {counted(model.val)} for validation"
    parts = "patches" if model.data.split["name"] == "patches" else "patients"
    share = f"{count} of " if (count := model.data.split.get("train_patients")) else ""
    return f"learned in each fold from {share}the {parts} of the other folds, less a fifth that served for validation"


def _choosing(entry: Entry) -> Iterator[str]:
    model, goal = entry.model, entry.model.recipe.goal
    if model.fit and model.fit.chosen_on_val:
        yield f"had its {listed(model.fit.chosen_on_val)} chosen on the validation set"
    elif _could_choose(model):
        yield "could use the validation set to choose a checkpoint or a threshold"
    if goal:
        score = listed(goal.question.score)
        score = f"the mean of {score}" if len(goal.question.score) > 1 else score
        when = f", after training and on the validation set of {goal.rechosen_on}" if goal.rechosen_on else ""
        yield f"had its rule for labelling pixels chosen for {score}{when}"
    if goal and goal.trained_for:
        yield f"had first been trained for {listed(goal.trained_for)}"
    if entry.trials:
        yield f"had the best settings of {entry.trials} trials on the validation set"


def _could_choose(model: Model) -> bool:
    is_given_val = model.val and model.recipe.reads_pixels and (model.members or model.trained_elsewhere)
    return bool(model.recipe.steps or is_given_val)


def _machine(cost: Cost) -> str:
    hardware = cost.hardware
    frameworks = [f"{name} {version}" for name, version in cost.packages.items() if name in hardware.backend.split("-")]
    details = ", ".join(filter(None, [hardware.precision, *frameworks]))
    return f"{hardware.title} ({details})" if details else hardware.title


def _plugin(choice: Choice, options: dict[str, Any]) -> str:
    given = ", ".join(f"{name}={literal(value)}" for name, value in options.items() if value not in (None, {}))
    return f"{choice.name} of {choice.distribution}" + (f": {given}" if given else "")
