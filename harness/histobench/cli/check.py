"""`histobench check`."""

import sys

from histobench.inspection.page import describe, write_page
from histobench.runner.data import examined, load_cohort
from histobench.sweep.compose import compose_jobs
from histobench.sweep.overrides import for_hydra

NOTES_SHOWN = 10


def main(arguments: list[str]) -> int:
    (job,), _ = compose_jobs(for_hydra(arguments, multirun=False), multirun=False)
    cohort = load_cohort(job)
    facts, problems = examined(job, cohort)
    write_page(job.out / "check", job, cohort, facts, problems)
    for row in describe(cohort, facts):
        if row["cases"]:
            shares = ", ".join(f"{name} {share:.0%}" for name, share in row["shares"].items())
            cases = f"{row['cases']} cases of {len(row['patients'])} patients"
            print(f"{row['split']}: {cases} at {row['mpp']} µm/px; {shares}")
    notes = [f"{fact.case.name}: {note}" for own in facts.values() for fact in own for note in fact.notes]
    for note in notes[:NOTES_SHOWN]:
        print(f"note: {note}")
    if len(notes) > NOTES_SHOWN:
        print(f"note: {len(notes) - NOTES_SHOWN} more are on the page.")
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    print(f"{len(problems) or 'No'} problem{'s' * (len(problems) != 1)} in {cohort.name}.")
    print(f"Wrote {job.out / 'check' / 'index.html'}")
    return int(bool(problems))
