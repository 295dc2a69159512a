"""The trained models that a method combines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.cohort import Cohort, Facts
from histobench.entries import Entry, Seed, entries_in, find_entry
from histobench.errors import UserError, raise_problems
from histobench.inference.loading import trained_model
from histobench.planning import transfer
from histobench.planning.job import Job
from histobench.store import Model, Run, runs_in


@dataclass(frozen=True)
class Source:
    """A member's model, with its entry's options of prediction. It `follows_seed` if each seed has another."""

    name: str
    run: Run
    model: Model
    options: dict[str, Any]
    follows_seed: bool

    @property
    def identity(self) -> list[Any]:
        return [self.model.family if self.follows_seed else self.model.id, self.options]

    @property
    def settings(self) -> list[Any]:
        """These stay when the member is trained again with other code or corrected files."""
        recipe, data = self.model.recipe, self.model.data
        own = {name: recipe.method.options.get(name) for name in recipe.method.changed} | recipe.member_settings
        seed = None if self.follows_seed else self.model.seed
        return [
            recipe.method.name,
            own | self.options,
            recipe.augment.settings,
            recipe.steps,
            data.name,
            data.split,
            seed,
        ]


def sources(job: Job, names: Sequence[str], cohort: Cohort, facts: Facts, fold: int | None) -> list[Source]:
    """Each entry's model of the job's seed and fold. A run's folder stands for its own model, whatever the seed."""
    found = [_source(job, name, fold) for name in names]
    for index, each in enumerate(found):
        if any((each.model.id, each.options) == (other.model.id, other.options) for other in found[:index]):
            raise UserError(f"'{each.name}' is listed twice as a member. Name each entry once.")
        if not discovery.find("method", each.model.recipe.method.name).load().reads_pixels:
            raise UserError(f"'{each.name}' cannot be a member, because it has no model that reads slides.")
        if each.model.data.task != cohort.task:
            raise UserError(f"'{each.name}' cannot be a member, because its task is '{each.model.data.task}'.")
        transfer.model_classes(each.model, cohort.classes)
        for split in "test", "val":
            leaks = transfer.leaks(each.model, facts.get(split, []), split)
            raise_problems([f"'{each.name}' cannot be a member. {leak}" for leak in leaks])
    return found


def _source(job: Job, name: str, fold: int | None) -> Source:
    typed = Path(name).expanduser()
    out, text = (typed.parent, typed.name) if typed.name != name and runs_in(typed.parent) else (job.out, name)
    entries = entries_in(out)
    alike = [entry for entry in entries if entry.model.pooled == (fold is not None)]
    try:
        same = find_entry(alike, text, out)
    except UserError:
        find_entry(entries, text, out)
        raise UserError(f"'{name}' was trained {'without' if fold else 'under'} folds. Give its split=…") from None
    seed, follows_seed = _seed(same, job, name, (out / text).resolve())
    run = seed.run
    if fold:
        own = [each for each in runs_in(run.folds) if each.read().model.data.split["fold"] == fold]
        if not own:
            raise UserError(f"'{name}' has no fold {fold}. Give the split=… that it was trained under.")
        run = own[0]
    model = trained_model(run)
    return Source(name, run.holder(model), model, seed.scored.method.options, follows_seed)


def _seed(same: Sequence[Entry], job: Job, name: str, folder: Path) -> tuple[Seed, bool]:
    seeds = [seed for entry in same for seed in entry.seeds if seed.model.fit]
    for seed in seeds:
        if seed.run.folder.resolve() == folder:
            return seed, False
    if not seeds:
        raise UserError(f"'{name}' has no trained model. Repeat the command that made it.")
    if not seeds[0].model.depends_on_seed:
        return seeds[0], False
    for seed in seeds:
        if seed.model.seed == job.seed:
            return seed, True
    known = ",".join(map(str, sorted({seed.model.seed for seed in seeds})))
    raise UserError(f"'{name}' has no model with seed={job.seed}. Give seed={known}, or name one run's folder.")
