"""`histobench study`."""

import dataclasses

from histobench import discovery
from histobench.api import Study
from histobench.board.report import write_report
from histobench.cli.options import read_options
from histobench.sweep.lab import StudyLab


def main(name: str, arguments: list[str]) -> int:
    cls = discovery.find("study", name).load()
    own = [argument for argument in arguments if argument.lstrip("+").startswith("study.")]
    study: Study = discovery.build(cls, read_options(cls, own), "study")
    lab = StudyLab(name, study, [argument for argument in arguments if argument not in own])
    report = study.run(lab)
    report = dataclasses.replace(report, findings=[*lab.subject(), *report.findings])
    page = write_report(lab.folder, report)
    print("", report.title, *report.findings, *filter(None, [report.command]), sep="\n")
    print(f"\nWrote {page}, with report.csv beside it.")
    return int(lab.failed)
