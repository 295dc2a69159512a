"""`histobench check`."""

import sys

from histobench.board.tables.terminal import print_table
from histobench.errors import UserError
from histobench.inspection.page import describe, withdraw_page, write_page
from histobench.planning.data import divided, examined, notes_of
from histobench.progress import tell_notes
from histobench.settings import jobs_of, read_arguments
from histobench.words import amount


def main(arguments: list[str]) -> int:
    settings = read_arguments(arguments, multirun=False).fixed
    only_out = {"out": settings["out"]} if "out" in settings else {}  # a mistake in another key must reach the page
    folder = jobs_of([only_out])[0].out / "check"
    withdraw_page(folder, "It was stopped, or is still running.")
    try:
        job = jobs_of([settings])[0]
        cohort = divided(job).cohort
        only_test = {case.split for case in cohort.cases} == {"test"}
        facts, problems = examined(job, cohort, for_training=not only_test)
        page, stains = write_page(folder, job, cohort, facts, problems)
    except (UserError, OSError) as error:
        withdraw_page(folder, str(error))
        raise
    for row in describe(cohort, facts):
        if row["cases"]:
            shares = ", ".join(f"{name} {share:.0%}" for name, share in row["shares"].items())
            cases = f"{amount(row['cases'], 'case')} of {amount(len(row['patients']), 'patient')}"
            print(f"{row['split']}: {cases} at {row['mpp']} µm/px; {shares}")
    if stains.rows:
        print_table(stains)
    tell_notes(notes_of(facts), "on the page", print)
    if only_test:
        print("All its cases are test cases. Score it with from_run=, or with a method that needs no training.")
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    found = amount(len(problems), "problem") if problems else "No problems"
    print(f"{found} in {cohort.name}.")
    print(f"Wrote {page}")
    return 1 if problems else 0
