"""Faults that the store once had. Each function returns a patch that puts one back."""

import dataclasses
import shutil
from unittest import mock

from histobench.entries import tidying
from histobench.store import Run, identity, runs_in
from histobench.store.identity import scored, standing, versions


def same_recipe_other_weights():
    """`from_run` takes any model of the same recipe for the one that it was given."""

    def by_recipe(model, records):
        return next((run for run, each in records.items() if each.is_whole and each.model.seed == model.seed), None)

    return mock.patch.object(identity, "copy_of", by_recipe)


def lost_and_trained_again():
    """Scores outlive their weights."""
    return mock.patch.object(Run, "damage", lambda *_: "")


def moved_then_corrected():
    """A data set is known by its path."""

    def by_path(models, stored):
        places = identity.grouped(models, lambda each: (each.scored.data.manifest, each.scored.split))
        tables = [versions.current_tables(own, []) for own in places]
        return {table: own[table] for own in tables for table in own}

    return mock.patch.object(standing, "current_tables", by_path)


def every_seed_is_scored_again():
    """`from_run` passes over the models that were scored on an earlier version."""
    in_use = identity.models_in_use

    def only_the_current(found):
        outdated = {each.model_key for each in found if found[each].is_outdated}
        return [each for each in in_use(found) if each.model_key not in outdated]

    return mock.patch.object(identity, "models_in_use", only_the_current)


def patients_are_added():
    """The split is drawn anew each time."""
    return mock.patch.object(identity, "kept_roles", lambda *_: {})


def two_named_experiments():
    """An entry replaces one of another name."""
    rivals = standing._rivals

    def whatever_their_names(models):
        named = {dataclasses.replace(each, name=""): each for each in models}
        return {named[each]: [named[other] for other in others] for each, others in rivals(list(named)).items()}

    return mock.patch.object(standing, "_rivals", whatever_their_names)


def drop_deletes_what_it_lists():
    """Deleting also takes each run that has no evaluations."""
    delete = tidying.delete

    def and_the_unscored(deletion):
        delete(deletion)
        for run in runs_in(deletion.run.folder.parent):
            if not (run.folder / "evaluations").exists():
                shutil.rmtree(run.folder)

    return mock.patch.object(tidying, "delete", and_the_unscored)


def source_is_dropped():
    """A model that is brought in only points to its source."""

    def point(run, source, *parts):
        for part in parts:
            if (source.folder / part).is_dir():
                (run.folder / part).symlink_to((source.folder / part).absolute())

    return mock.patch.object(Run, "link", point)


def library_is_upgraded():
    """Seeds are averaged whatever their libraries."""
    return mock.patch.object(scored, "environments_of", lambda records: dict.fromkeys(records, ""))


FAULTS = {
    each.__name__: each
    for each in (
        same_recipe_other_weights,
        lost_and_trained_again,
        moved_then_corrected,
        every_seed_is_scored_again,
        patients_are_added,
        two_named_experiments,
        drop_deletes_what_it_lists,
        source_is_dropped,
        library_is_upgraded,
    )
}
