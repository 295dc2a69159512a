"""`histobench study`."""

import dataclasses

from histobench import discovery
from histobench.api import Study
from histobench.board.publish import write_results
from histobench.settings import read_arguments, read_options
from histobench.store import has_runs
from histobench.studies.lab import StudyLab
from histobench.studies.report import write_report


def main(name: str, arguments: list[str]) -> int:
    cls = discovery.find("study", name).load()
    own = [argument for argument in arguments if argument.lstrip("+").startswith("study.")]
    study: Study = discovery.build(cls, read_options(cls, own), "study")
    lab = StudyLab(name, study, read_arguments([each for each in arguments if each not in own], multirun=True))
    report = study.run(lab)
    report = dataclasses.replace(report, findings=[*lab.subject(), *report.findings])
    page = write_report(lab.folder, report)
    if has_runs(out := lab.folder.parents[1]):  # its board links to the report
        write_results(out)
    print("", report.title, *report.findings, sep="\n")
    if report.command:
        print(report.command)
    print(f"\nWrote {page}, with report.csv beside it.")
    return 1 if lab.failed else 0
