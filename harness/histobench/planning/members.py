"""The trained models that a method combines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.cohort import Cohort, Facts
from histobench.entries import Entry, find_entry, make_entries
from histobench.errors import UserError, raise_problems, suggestion
from histobench.inference.loading import trained_model
from histobench.planning import transfer
from histobench.planning.job import Job
from histobench.planning.lookup import folder_and_name, models_of
from histobench.store import Model, Run, ScoredModel, identity, read_store


@dataclass(frozen=True)
class MemberModel:
    """A member, and the run that has its model. Under folds, `listed` is the pooled model that it is a fold of."""

    name: str
    run: Run
    member: identity.MemberKey
    listed: Model

    @property
    def model(self) -> Model:
        return self.member.model

    @property
    def options(self) -> dict[str, Any]:
        return self.member.options


def find_members(job: Job, names: Sequence[str], cohort: Cohort, facts: Facts, fold: int | None) -> list[MemberModel]:
    """Each entry's model of the job's seed and fold. A run's folder stands for its own model, whatever the seed."""
    found = [_find_member(job, name, fold) for name in names]
    tasks = discovery.find("method", job.method.name).load().member_tasks or [cohort.task] * len(found)
    for index, (each, task) in enumerate(zip(found, tasks, strict=True)):
        earlier = [(identity.model_id(other.model), other.options) for other in found[:index]]
        if (identity.model_id(each.model), each.options) in earlier:
            raise UserError(f"'{each.name}' is listed twice as a member. Name each entry once.")
        plugin = discovery.find("method", each.model.recipe.method.name)
        discovery.require(plugin, training=False)
        if not plugin.load().reads_pixels:
            raise UserError(f"'{each.name}' cannot be a member, because it has no model that reads slides.")
        if each.model.data.task != task:
            raise UserError(
                f"'{each.name}' cannot be a member, because its task is '{each.model.data.task}'. The members' tasks "
                f"must be {', then '.join(dict.fromkeys(tasks))}."
            )
        if task == cohort.task:
            transfer.model_classes(each.model, cohort.classes)
        else:
            _check_regions(each, cohort)
        for split in "test", "val":
            leaks = transfer.leaks(each.model, facts.get(split, []), split)
            raise_problems([f"'{each.name}' cannot be a member. {leak}" for leak in leaks])
    return found


def _check_regions(source: MemberModel, cohort: Cohort) -> None:
    """Those in which the biomarkers count."""
    known = source.model.data.classes
    for name, biomarker in cohort.question.biomarkers.items():
        if unknown := [region for region in biomarker.regions if region not in known]:
            raise UserError(
                f"The biomarker '{name}' counts in '{unknown[0]}', which is no class of '{source.name}'. "
                f"{suggestion(unknown[0], known)}"
            )


def _find_member(job: Job, name: str, fold: int | None) -> MemberModel:
    out, text = folder_and_name(name, job.out)
    entries = make_entries(read_store(out))
    alike = [entry for entry in entries if entry.model.pooled == (fold is not None)]
    try:
        same = find_entry(alike, text, out)
    except UserError:
        find_entry(entries, text, out)  # it raises if there is no such entry at all
        raise UserError(f"'{name}' was trained {'without' if fold else 'under'} folds. Give its split=…") from None
    seed, follows_seed = _model_for(same, job, name, (out / text).resolve())
    run = seed.holder.run.fold(seed.model, fold) if fold else seed.holder.run
    key = identity.MemberKey(trained_model(run), seed.scored.method.options, follows_seed)
    return MemberModel(name, run, key, seed.model)


def _model_for(same: Sequence[Entry], job: Job, name: str, folder: Path) -> tuple[ScoredModel, bool]:
    """The entry's model for this job, and whether the job's seed chose it."""
    for seed in (seed for entry in same for seed in entry.seeds):
        if seed.run.folder.resolve() == folder and seed.model.fit:
            return seed, False
    seeds = models_of(same)
    if not seeds:
        raise UserError(f"'{name}' has no trained model. Repeat the command that made it.")
    if not seeds[0].model.depends_on_seed:
        return seeds[0], False
    for seed in seeds:
        if seed.model.seed == job.seed:
            return seed, True
    known = ",".join(map(str, sorted({seed.model.seed for seed in seeds})))
    raise UserError(f"'{name}' has no model with seed={job.seed}. Give seed={known}, or name one run's folder.")
