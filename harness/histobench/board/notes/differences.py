"""Entries that were made in different ways are ranked together only with the difference shown."""

from collections.abc import Iterator, Sequence

from histobench.entries import Entry
from histobench.store import identity


def differences(entries: Sequence[Entry]) -> list[str]:
    """Whole sentences, for the board, `compare` and methods.md alike."""
    complete = [entry for entry in entries if entry.is_complete]
    kinds = _training_data, _code, _members, _renamed_members, _shared_models
    return [sentence for kind in kinds for sentence in kind(complete)]


def _training_data(entries: Sequence[Entry]) -> Iterator[str]:
    entry_of = {entry.seeds[0]: entry for entry in entries}
    for versions in identity.training_versions(list(entry_of)):
        listed = _numbered([[entry_of[seed] for seed in version] for version in versions])
        yield (
            f"These were trained on different versions of {versions[0][0].trained_on}, whose training cases or labels "
            f"differ. {listed}"
        )


def _code(entries: Sequence[Entry]) -> Iterator[str]:
    in_order = sorted(entries, key=lambda entry: entry.model.started)
    for alike in identity.grouped(in_order, lambda entry: entry.model.recipe.method.name):
        method = alike[0].model.recipe.method.name
        entry_of = {entry.seeds[0]: entry for entry in alike}
        if len(versions := identity.code_versions(list(entry_of))) > 1:
            listed = _numbered([[entry_of[seed] for seed in version] for version in versions])
            yield f"These were trained with different versions of the method '{method}' or of its libraries. {listed}"


def _members(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        methods = {member.recipe.method.name for each in entry.standings for member in each.replaced_members}
        if methods:
            listed = ", ".join(sorted(methods))
            yield f"{entry.name} holds a member that has since been replaced by a later training: {listed}."


def _renamed_members(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in (each for each in entries if not any(own.replaced_members for own in each.standings)):
        names = [name for option in entry.model.recipe.member_settings for name in entry.options[option]]
        families = {member.family for member in entry.model.members if member.fit}
        for name in names:
            named = {other.model.family for other in entries if other.given_name == name}
            if named and families and named.isdisjoint(families):
                yield f"{entry.name} holds a model that was once named '{name}', and not today's entry of that name."


def _shared_models(entries: Sequence[Entry]) -> Iterator[str]:
    entry_of = {seed: entry for entry in entries for seed in entry.seeds}
    sharing = identity.grouped(entry_of, lambda seed: (seed.model_key, seed.procedure))
    for names in dict.fromkeys(_names([entry_of[seed] for seed in own]) for own in sharing if len(own) > 1):
        yield f"These names were given to the same trained model: {names}."


def _numbered(versions: Sequence[Sequence[Entry]]) -> str:
    return " ".join(f"Version {number}: {_names(own)}." for number, own in enumerate(versions, 1))


def _names(entries: Sequence[Entry]) -> str:
    return "; ".join(dict.fromkeys(entry.name for entry in entries))
