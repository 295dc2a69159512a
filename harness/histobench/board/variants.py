"""What tells an entry from the others with its method and augmentation."""

from collections import defaultdict
from collections.abc import Sequence

from histobench.board.entries import Entry


def variants(entries: Sequence[Entry]) -> dict[Entry, str]:
    rivals = defaultdict(list)
    for entry in entries:
        rivals[entry.record.config.method.name, entry.record.config.augment.name].append(entry)
    return {entry: label for group in rivals.values() for entry, label in _labels(group).items()}


def _labels(entries: list[Entry]) -> dict[Entry, str]:
    settings = {entry: _settings(entry) for entry in entries}
    keys = {key for each in settings.values() for key in each}
    differing = {key for key in keys if len({each.get(key) for each in settings.values()}) > 1}
    labels = {
        entry: [f"{key}={value}" for key, value in own.items() if key in differing or key in _named(entry)]
        for entry, own in settings.items()
    }
    fits = defaultdict(set)
    for entry, label in labels.items():
        fits[tuple(label)].add(entry.record.entry)
    # With the same settings, it is the training cases that differ, or what lies behind a path.
    return {
        entry: " ".join(label + [f"files={entry.record.entry[:6]}"] * (len(fits[tuple(label)]) > 1))
        for entry, label in labels.items()
    }


def _named(entry: Entry) -> set[str]:
    """Another network under the same method's name is always told."""
    return {"architecture", "encoder", "weights"} & set(entry.record.config.method.changed)


def _settings(entry: Entry) -> dict[str, str]:
    config = entry.record.config
    settings = {
        **entry.options,
        **{f"augment.{name}": value for name, value in config.augment.options.items()},
        **{f"split.{name}": value for name, value in config.split.items() if name != "name"},
        "trained_on": entry.record.trained_on or entry.record.dataset,
        "steps": config.steps,
        "device": config.device,
        "code": config.method.code[:4] + config.augment.code[:4],
    }
    return {key: str(value) for key, value in settings.items()}
