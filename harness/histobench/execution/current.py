"""After a job, its results and its data are the current ones. Nothing is written where they already were."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from histobench.execution.job import Outcome, requests_of
from histobench.store import History, identity, read_store


def make_current(outcomes: Sequence[Outcome]) -> None:
    for own in identity.grouped(outcomes, lambda outcome: outcome.plan.job.out):
        _make_current(own[0].plan.job.out, own)


def _make_current(out: Path, outcomes: Sequence[Outcome]) -> None:
    history = History(out)
    versions = []
    has_changed = False
    standings = read_store(out).standings if any(not outcome.asked for outcome in outcomes) else {}
    now = history.now()
    for index, outcome in enumerate(outcomes):
        requests = requests_of(outcome.plan, outcome.asked or now + timedelta(microseconds=index))
        # Once a request has been added, the standings no longer tell which of the later ones are needed.
        if not outcome.asked and (has_changed or not identity.are_known(requests, outcome.run, standings)):
            outcome.run.write(*requests)
            has_changed = True
        is_tuning = outcome.plan.job.evaluate == "val"
        for request, scored in zip(requests, outcome.evaluations, strict=True):
            if scored.status == "complete":
                versions.append(identity.version_of(outcome.model, scored, request, is_tuning))
    history.add_versions(versions)
