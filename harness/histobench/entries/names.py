"""What an entry is called: the user's name for it, or else its method and the settings that tell it apart."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from histobench.entries.grouping import Entry
from histobench.errors import UserError
from histobench.literals import literal
from histobench.store import Goal
from histobench.store.identity import grouped, table_of, training_changes


def give_names(entries: Sequence[Entry]) -> None:
    """An entry that was replaced has its successor's."""
    for table in grouped((each for each in entries if not each.successor), lambda entry: table_of(entry.scored)):
        _give_variants(table)
        for alike in grouped(table, lambda entry: entry.given_name or entry.model.recipe.method.name):
            for entry in alike:
                entry.name = _name(entry, alike)
    for entry in entries:
        last = entry
        while last.successor:
            last = last.successor
        entry.name, entry.variant = last.name, last.variant


def share_names(entries: Sequence[Entry]) -> None:
    """An entry has the same name on every test board: the fullest that any of them needs."""
    tested = (each for each in entries if each.scored.split == "test" and each.is_current)
    for own in grouped(tested, lambda entry: entry.id):
        if len({entry.standing.table for entry in own}) > 1:
            fullest = max((entry.name for entry in own), key=len)
            for entry in own:
                entry.name = fullest


def matching(entries: Sequence[Entry], text: str, out: Path) -> list[Entry]:
    """Those with this name, or else with this method, or else with this run. Current ones go before earlier ones."""
    listed = _listed(entries)
    folders = folders_named(text, out)
    found = (
        [entry for entry in listed if entry.name == text]
        or [entry for entry in listed if text in (entry.given_name, entry.model.recipe.method.name)]
        or [entry for entry in entries if any(seed.run.folder.resolve() in folders for seed in entry.seeds)]
    )
    found = [entry for entry in found if entry.is_current] or found
    return [entry for entry in found if not entry.standing.later] or found


def folders_named(text: str, out: Path) -> set[Path]:
    return {Path(text).expanduser().resolve(), (out / text).resolve()}


def find_entry(entries: Sequence[Entry], text: str, out: Path) -> list[Entry]:
    """The one entry that matches, once for each split and data set that it was scored on."""
    found = matching(entries, text, out)
    if len({entry.id for entry in found}) == 1:
        return [entry for entry in entries if entry.id == found[0].id]
    choices = {entry.id: f"{entry.name}, as in {entry.run.folder.name}" for entry in found or _listed(entries)}
    problem = f"'{text}' could be several entries" if found else f"There is no entry '{text}' in {out}"
    raise UserError("\n  - ".join([f"{problem}. Give a name or a run's folder:", *choices.values()]))


def _listed(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.is_shown and not entry.successor]


def _give_variants(table: Sequence[Entry]) -> None:
    for alike in grouped(table, lambda entry: (entry.model.recipe.method.name, entry.model.recipe.augment.name)):
        _tell_apart(alike, _settings)
        for twins in grouped(alike, lambda entry: entry.variant):
            _tell_apart(twins, lambda entry: {"split": entry.model.data.split.get("name")})
        for twins in grouped(alike, lambda entry: (entry.given_name, entry.variant)):
            _tell_trainings_apart(twins)


def _name(entry: Entry, namesakes: Sequence[Entry]) -> str:
    if entry.given_name and len({(each.id, each.variant) for each in namesakes if each.given_name}) == 1:
        return entry.given_name
    recipe = entry.model.recipe
    words = []
    if len({each.model.recipe.method.name for each in namesakes}) > 1:
        words.append(recipe.method.name)
    if len({each.model.recipe.augment.name for each in namesakes}) > 1:
        words.append(f"augment={recipe.augment.name}")
    if entry.model.trained_elsewhere and "pretrained" in entry.options:
        words.append("trained elsewhere")
    name = entry.given_name or recipe.method.name
    details = " ".join(filter(None, [*words, entry.variant]))
    return f"{name} ({details})" if details else name


def _tell_trainings_apart(twins: Sequence[Entry]) -> None:
    """They have the same settings, so say what else differs from the latest."""
    latest = max(twins, key=lambda entry: (entry.is_complete, max(seed.trained for seed in entry.seeds), entry.asked))
    for entry in twins:
        words = []
        if changed := training_changes(entry.seeds[0], latest.seeds[0]):
            words.append(f"earlier {' and '.join(changed)}")
        if any(each.standing.training > 1 and each.seeds[0].lineage == entry.seeds[0].lineage for each in twins):
            words.append(f"training {entry.standing.training}")
        _extend_variant(entry, words)
    for same in grouped((entry for entry in twins if entry.is_complete), lambda entry: entry.variant):
        if len(same) > 1:
            for entry in same:
                _extend_variant(entry, [f"run {entry.run.folder.name[-8:]}"])


def _extend_variant(entry: Entry, words: Sequence[str]) -> None:
    entry.variant = " ".join(filter(None, [entry.variant, *words]))


def _tell_apart(entries: list[Entry], settings_of: Callable[[Entry], dict[str, Any]]) -> None:
    """Add the settings that differ to their variants. Another network under a method's name is always told."""
    settings = [{key: _as_text(value) for key, value in settings_of(entry).items()} for entry in entries]
    with_value = Counter(pair for own in settings for pair in own.items())
    with_key = Counter(key for own in settings for key in own)
    for entry, own in zip(entries, settings, strict=True):
        recipe = entry.model.recipe
        # An option that the others lack is from another release, and is told only where it was changed.
        unchanged = entry.options.keys() - set(recipe.method.changed)
        for key, value in own.items():
            compared = with_key[key] if key in unchanged else len(entries)
            if with_value[key, value] < compared or key in recipe.shown:
                _extend_variant(entry, [f"{key}={value}"])


def _as_text(value: Any) -> str:
    return literal(value) if isinstance(value, list) else str(value)


def _settings(entry: Entry) -> dict[str, Any]:
    model = entry.model
    return {
        **entry.options,
        **{f"augment.{name}": value for name, value in model.recipe.augment.options.items()},
        **{f"split.{name}": value for name, value in model.data.split.items() if name != "name"},
        **_goal(model.recipe.goal),
        "target": model.data.target,
        "trained_on": entry.trained_on,
        "steps": model.recipe.steps,
        "device": "+".join(dict.fromkeys([model.device, entry.scored.device])),
    }


def _goal(goal: Goal | None) -> dict[str, Any]:
    if not goal:
        return {}
    own = {"score": goal.question.score, "rechosen_on": goal.rechosen_on, "trained_for": goal.trained_for}
    return {
        key: value[0] if isinstance(value, list) and len(value) == 1 else value for key, value in own.items() if value
    }
