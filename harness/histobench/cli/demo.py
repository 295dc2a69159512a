"""`histobench demo`."""

from histobench.cli import run

DEMO = ["dataset=phantom", "method=constant,segformer,tile_cnn,blob", "pretrained=false", "budget.steps=150"]


def main(arguments: list[str]) -> int:
    given = {argument.partition("=")[0] for argument in arguments}
    kept = [setting for setting in DEMO if not given & {setting.partition("=")[0], setting.partition(".")[0]}]
    return run.main(kept + arguments, multirun=True)
