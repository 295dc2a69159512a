"""An entry is replaced when the same settings are run again with other code, corrected files or newer rules."""

from collections import defaultdict
from collections.abc import Sequence

from histobench.entries.grouping import Entry, Seed
from histobench.files import digest
from histobench.store import Choice


def mark_replaced(entries: Sequence[Entry]) -> None:
    """The current model is the one that was last asked to train. Scoring an earlier one does not bring it back."""
    trained = {seed.model.family: seed.model.asked for seed in sorted(_seeds(entries), key=lambda s: s.model.asked)}
    alike: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (trained[entry.model.family], entry.asked), reverse=True):
        model, recipe = entry.model, entry.model.recipe
        same = alike[digest([recipe.method.name, recipe.augment.settings, recipe.steps, model.device])]
        later = [each for each in same if _has_options_of(each, entry) and each.model.data.has_origin_of(model.data)]
        newer = next((each for each in later if _replaces(each, entry)), None)
        entry.successor = newer and (newer.successor or newer)
        entry.is_stale = any(each.is_complete and each.model.family != model.family for each in later)
        same.append(entry)


def _has_options_of(one: Entry, other: Entry) -> bool:
    """An option that only one of them has is from another release. At its default, it does not tell them apart."""
    changed = {*one.model.recipe.method.changed, *other.model.recipe.method.changed}
    compared = (one.settings.keys() & other.settings.keys()) | changed
    return all(one.settings.get(name) == other.settings.get(name) for name in compared)


def _seeds(entries: Sequence[Entry]) -> list[Seed]:
    return [seed for entry in entries for seed in entry.seeds]


def _replaces(newer: Entry, older: Entry) -> bool:
    """A failure replaces only an earlier failure of the same seed."""
    new, old = newer.scored, older.scored
    return bool(
        (newer.is_complete or (not older.is_complete and newer.model.seed == older.model.seed))
        and (new.split, new.out_of_fold, new.device) == (old.split, old.out_of_fold, old.device)
        and new.data.has_origin_of(old.data)
        and changes(older, newer)
    )


def changes(older: Entry, newer: Entry) -> list[str]:
    """What was done otherwise, in words."""
    if older.scored.scoring_rules != newer.scored.scoring_rules:
        return ["another release of histobench scored it, under other rules"]
    pairs = list(zip(_plugins(older), _plugins(newer), strict=True))
    found = {
        **{f"the code of '{old.name}' changed": True for old, new in pairs if old.code != new.code},
        **{f"a file or model that '{old.name}' is given changed": True for old, new in pairs if old.files != new.files},
        "the training cases or their labels changed": older.model.data.digest != newer.model.data.digest,
        "the scored cases or their labels changed": older.scored.data.digest != newer.scored.data.digest,
        "histobench now draws training samples differently": older.model.sampling_rules != newer.model.sampling_rules,
    }
    told = [change for change, happened in found.items() if happened]
    return told or ["the model was trained again"] * (older.model.family != newer.model.family)


def _plugins(entry: Entry) -> list[Choice]:
    return [entry.model.recipe.method, entry.model.recipe.augment, entry.scored.method]
