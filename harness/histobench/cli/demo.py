"""`histobench demo`."""

from histobench.cli import conf_text, run


def main(arguments: list[str]) -> int:
    """A key that the user gives replaces the demo's own, and a group that they give replaces its options too."""
    given = {argument.partition("=")[0] for argument in arguments}
    usual = conf_text("demo.txt").split()
    kept = [each for each in usual if each.partition("=")[0] not in given and each.partition(".")[0] not in given]
    return run.main(kept + arguments, multirun=True)
