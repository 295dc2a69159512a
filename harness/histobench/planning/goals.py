"""What `score=` and a data set's own score need of a job."""

from collections.abc import Sequence

from histobench import discovery
from histobench.api import Cohort, Question, UserError
from histobench.cohort import CaseFacts
from histobench.discovery import PLUGIN_KEY
from histobench.files import digest
from histobench.planning.choices import chosen, serves
from histobench.planning.job import Job
from histobench.scores import Agreement, MetricMeasure, Score, score_of
from histobench.store import Choice, Goal, Standard
from histobench.tasks import TASKS


def with_needed_metrics(job: Job, cohort: Cohort) -> Job:
    """A score may name a column of any installed metric."""
    metrics = list(job.metrics)
    for names in filter(None, [job.score, cohort.question.score]):
        try:
            _score(names, cohort, metrics)
        except UserError:
            used = _metrics_of(_score(names, cohort, [*metrics, *_other_metrics(cohort, metrics)]))
            metrics += [each for each in used if each not in metrics]
    return job.model_copy(update={"metrics": metrics})


def goal_of(job: Job, cohort: Cohort, val: Sequence[CaseFacts]) -> Goal | None:
    if not job.score:
        return None
    if not val:
        raise UserError(f"score= chooses on val, and {cohort.name} has no val cases. Move some patients to val.")
    score = _score(job.score, cohort, job.metrics)
    question = cohort.question
    if discovery.find("method", job.method.name).load().target_only is True and TASKS[cohort.task].needs_target:
        check_predicted(score, cohort.classes.names, [cohort.classes.target], f"'{job.method.name}'")
    used = sorted({each.name for each in score.parts.values() if isinstance(each, Agreement)})
    biomarkers = {name: question.biomarkers[name].model_copy(update={"title": ""}) for name in used}
    named = {name for each in biomarkers.values() for name in each.share + each.of + each.density}
    groups = {
        name: members
        for name, members in question.groups.items()
        if name in named or any(column.endswith(f"_{name}") for column in job.score)
    }
    stated = [[cohort.references.get(name, {}).get(fact.case.name) for fact in val] for name in used]
    return Goal(
        question=Question(score=sorted(job.score), groups=groups, biomarkers=biomarkers),
        metrics=_metrics_of(score),
        references=digest(stated),
        rechosen_on=cohort.name if job.from_run else "",
    )


def check_predicted(score: Score, classes: Sequence[str], predicted: Sequence[str], subject: str) -> None:
    for name, measure in score.parts.items():
        if not measure.is_told_by(name, classes, predicted):
            raise UserError(f"{subject} predicts only {', '.join(predicted)}, so it cannot be chosen for {name}.")


def _score(names: Sequence[str], cohort: Cohort, metrics: Sequence[Choice]) -> Score:
    return score_of(names, cohort.task, cohort.classes, Standard(question=cohort.question), metrics)


def _metrics_of(score: Score) -> list[Choice]:
    by_name = {each.choice.name: each.choice for each in score.parts.values() if isinstance(each, MetricMeasure)}
    return list(by_name.values())


def _other_metrics(cohort: Cohort, metrics: Sequence[Choice]) -> list[Choice]:
    """Those that can be used as they are."""
    others = []
    used = {each.name for each in metrics}
    for plugin in (each for each in discovery.installed() if each.kind == "metric" and each.name not in used):
        try:
            choice = chosen("metric", {PLUGIN_KEY: plugin.name}, "metrics")
        except UserError:
            continue
        if serves("metric", choice, cohort.task):
            others.append(choice)
    return others
