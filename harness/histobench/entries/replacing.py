"""An entry is replaced when the same settings are run again with other code, corrected files or newer rules."""

from collections import defaultdict
from collections.abc import Sequence

from histobench.entries.grouping import Entry
from histobench.files import digest
from histobench.store import Choice


def mark_replaced(entries: Sequence[Entry]) -> None:
    alike: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.asked, reverse=True):
        model, scored, recipe = entry.model, entry.scored, entry.model.recipe
        settings = [recipe.method.name, entry.options, recipe.augment.settings, recipe.steps, model.device]
        later = alike[digest([settings, scored.device, scored.split, scored.out_of_fold])]
        newer = next((each for each in later if _replaces(each, entry)), None)
        entry.successor = newer and (newer.successor or newer)
        later.append(entry)


def _replaces(newer: Entry, older: Entry) -> bool:
    """A failure replaces only an earlier failure of the same seed."""
    return bool(
        (newer.is_complete or (not older.is_complete and newer.model.seed == older.model.seed))
        and newer.model.data.has_origin_of(older.model.data)
        and newer.scored.data.has_origin_of(older.scored.data)
        and newer.asked > older.asked
        and changes(older, newer)
    )


def changes(older: Entry, newer: Entry) -> list[str]:
    """What was done otherwise, in words."""
    if older.scored.scoring_rules != newer.scored.scoring_rules:
        return ["another release of histobench scored it, under other rules"]
    pairs = list(zip(_plugins(older), _plugins(newer), strict=True))
    found = {
        **{f"the code of '{old.name}' changed": True for old, new in pairs if old.code != new.code},
        **{
            f"a file that an option of '{old.name}' names changed": True for old, new in pairs if old.files != new.files
        },
        "the training cases or their labels changed": older.model.data.digest != newer.model.data.digest,
        "the scored cases or their labels changed": older.scored.data.digest != newer.scored.data.digest,
        "histobench draws its training samples otherwise": older.model.sampling_rules != newer.model.sampling_rules,
    }
    told = [change for change, happened in found.items() if happened]
    return told or ["the model was trained again"] * (older.model.family != newer.model.family)


def _plugins(entry: Entry) -> list[Choice]:
    return [entry.model.recipe.method, entry.model.recipe.augment, entry.scored.method]
