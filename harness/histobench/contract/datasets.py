"""What a data set must do."""

from histobench.api import Case, Cohort
from histobench.cohort import SPLITS, examine, with_splits
from histobench.contract.subject import PluginUnderTest, require
from histobench.errors import raise_problems


def lists_its_cases(subject: PluginUnderTest) -> None:
    """`load` returns a Cohort of Cases."""
    cohort = subject.kept["cohort"] = subject.new().load()
    require(isinstance(cohort, Cohort), f"`load` returned a {type(cohort).__name__}. Return a histobench.api.Cohort.")
    require(cohort.cases and all(isinstance(case, Case) for case in cohort.cases), "List at least one Case in `cases`.")
    require(len({case.name for case in cohort.cases}) == len(cohort.cases), "Give each case a name of its own.")


def passes_the_data_checks(subject: PluginUnderTest) -> None:
    """A case's `image` and `annotation` are Paths, and its `patient` is text."""
    cohort = with_splits(subject.kept["cohort"], 0)
    only_test = len(cohort.of("test")) == len(cohort.cases)  # a second cohort trains nothing
    _, problems = examine(cohort, ["test"] if only_test else SPLITS)
    raise_problems(problems)


def lists_the_same_again(subject: PluginUnderTest) -> None:
    """`load` is called for every job, so it must work where its files are already in place."""
    require(
        subject.new().load() == subject.kept["cohort"],
        "A second `load` listed something else. Keep the files in one place, sort them, and seed any chance.",
    )


CHECKS = [lists_its_cases, passes_the_data_checks, lists_the_same_again]
