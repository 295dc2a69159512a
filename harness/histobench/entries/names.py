"""What an entry is called: the user's name for it, or else its method and the settings that tell it apart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from histobench.entries.grouping import Entry
from histobench.errors import UserError


def give_names(table: Sequence[Entry]) -> None:
    current = [entry for entry in table if entry.is_current]
    for entry in sorted(table, key=lambda entry: entry.asked):  # a name passes on to the entry's successor
        named = [each for seed in entry.seeds for each in seed.evaluations + seed.val if each.name]
        if named:
            (entry.successor or entry).given_name = max(named, key=lambda each: each.asked).name
    for alike in _groups(current, lambda entry: (entry.model.recipe.method.name, entry.model.recipe.augment.name)):
        _tell_apart(alike, _settings)
        for twins in _groups(alike, lambda entry: entry.variant):
            _tell_apart(twins, _origin)
    for alike in _groups(current, lambda entry: entry.given_name or entry.model.recipe.method.name):
        methods, augments = ({getattr(each.model.recipe, key).name for each in alike} for key in ("method", "augment"))
        for entry in alike:
            recipe, is_alone = entry.model.recipe, {each.id for each in alike if each.given_name} == {entry.id}
            words = [recipe.method.name] * (len(methods) > 1) + [f"augment={recipe.augment.name}"] * (len(augments) > 1)
            words += ["trained elsewhere"] * (entry.model.trained_elsewhere and "pretrained" in entry.options)
            details = "" if is_alone else " ".join(filter(None, [*words, entry.variant]))
            entry.name = (entry.given_name or recipe.method.name) + f" ({details})" * bool(details)
    for entry in table:
        if entry.successor:
            entry.name, entry.variant = entry.successor.name, entry.successor.variant


def share_names(entries: Sequence[Entry]) -> None:
    """An entry has the same name on every test board: the fullest that any of them needs."""
    for own in _groups([each for each in entries if each.scored.split == "test"], lambda entry: entry.id):
        fullest = max((entry.name for entry in own), key=len)
        for entry in own:
            entry.name = fullest


def matching(entries: Sequence[Entry], text: str, out: Path) -> list[Entry]:
    """Those with this name, or else with this method, or else with this run."""
    listed = [entry for entry in entries if entry.is_shown and entry.is_current]
    folders = {Path(text).expanduser().resolve(), (out / text).resolve()}
    found = (
        [entry for entry in listed if entry.name == text]
        or [entry for entry in listed if text in (entry.given_name, entry.model.recipe.method.name)]
        or [entry for entry in entries if any(seed.run.folder.resolve() in folders for seed in entry.seeds)]
    )
    return [entry for entry in found if not entry.is_stale] or found


def find_entry(entries: Sequence[Entry], text: str, out: Path) -> list[Entry]:
    """The one entry that matches, once for each split and data set that it was scored on."""
    found, listed = matching(entries, text, out), [entry for entry in entries if entry.is_shown and entry.is_current]
    if len({entry.id for entry in found}) == 1:
        return [entry for entry in entries if entry.id == found[0].id]
    choices = {entry.id: f"{entry.name}, as in {entry.seeds[0].run.folder.name}" for entry in found or listed}
    problem = f"'{text}' could be several entries" if found else f"There is no entry '{text}' in {out}"
    raise UserError("\n  - ".join([f"{problem}. Give a name or a run's folder:", *choices.values()]))


def _groups(entries: Sequence[Entry], key: Callable[[Entry], object]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return list(groups.values())


def _tell_apart(entries: list[Entry], settings_of: Callable[[Entry], dict[str, Any]]) -> None:
    """Add the settings that differ to their variants. Another network under a method's name is always told."""
    settings = [{key: str(value) for key, value in settings_of(entry).items()} for entry in entries]
    counts, have = (
        Counter(pair for own in settings for pair in own.items()),
        Counter(key for own in settings for key in own),
    )
    for entry, own in zip(entries, settings, strict=True):
        recipe = entry.model.recipe
        # An option that the others lack is from another release, and is told only where it was changed.
        added = entry.options.keys() - set(recipe.method.changed)
        told = [
            (key, value)
            for key, value in own.items()
            if counts[key, value] < (have[key] if key in added else len(entries)) or key in recipe.shown
        ]
        entry.variant = " ".join(filter(None, [entry.variant, *map("=".join, told)]))


def _settings(entry: Entry) -> dict[str, Any]:
    model = entry.model
    return {
        **entry.options,
        **{f"augment.{name}": value for name, value in model.recipe.augment.options.items()},
        **{f"split.{name}": value for name, value in model.data.split.items() if name != "name"},
        "trained_on": model.data.name,
        "steps": model.recipe.steps,
        "device": "+".join(dict.fromkeys([model.device, entry.scored.device])),
    }


def _origin(entry: Entry) -> dict[str, Any]:
    source = entry.model.data.source
    return {"split": entry.model.data.split.get("name")} | {f"dataset.{k}": each for k, each in source.options.items()}
