"""`histobench demo`."""

from histobench.cli import conf, run


def main(arguments: list[str]) -> int:
    given = {argument.partition("=")[0] for argument in arguments}
    usual = [each for each in conf("demo.txt").split() if not given & {each.partition("=")[0], each.partition(".")[0]}]
    return run.main(usual + arguments, multirun=True)
