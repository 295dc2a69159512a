"""The commands. Each is imported only when it is called, so that `--help` answers at once."""

import argparse
import io
import re
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from histobench.errors import Terminated, UserError
from histobench.stopping import raising_on


def conf_text(name: str) -> str:
    """A text that names plugins, which the core does not."""
    return files("histobench_conf").joinpath(name).read_text("utf-8")


KEYS = conf_text("keys.txt")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has µ and ²
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    options = vars(arguments)
    command = options.pop("command")
    if command in ("run", "demo", "check", "study"):
        options["arguments"] = rest
    elif command == "predict" and not any(each.startswith("-") for each in rest):
        options["images"] += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        with raising_on(signal.SIGTERM):
            return import_module(f"histobench.cli.{command}").main(**options)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, Terminated) as stop:
        print("Interrupted. The same command carries on from here.", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="histobench", description="Train, score, time and rank segmentation methods on breast-cancer histology."
    )
    parser.add_argument("--version", action="version", version=f"histobench {version('histobench')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, usage: str | None = None, epilog: str | None = None) -> argparse.ArgumentParser:
        raw = argparse.RawDescriptionHelpFormatter
        return commands.add_parser(
            name, help=summary, description=summary, usage=usage, epilog=epilog, formatter_class=raw
        )

    add("demo", "try three methods on generated tissue, with no download", "histobench demo [KEY=VALUE ...]", KEYS)
    run = add("run", "train and score a method; with -m, several of them", "histobench run [-m] [KEY=VALUE ...]", KEYS)
    run.add_argument("-m", "--multirun", action="store_true", help="run every combination of comma-separated values")
    run.add_argument("-c", "--cfg", choices=["job", "hydra"], help="print the configuration, and run nothing")
    _add_own_data(add)
    study = add(
        "study", "run an experiment of many jobs, and write its report", "histobench study NAME [KEY=VALUE ...]", KEYS
    )
    study.add_argument("name", metavar="NAME", help="`histobench plugins list` names the studies")
    predict = add("predict", "apply a trained model to images or slides")
    predict.add_argument(
        "run", metavar="ENTRY", help="an entry's name, a run's folder, or a method that finds nuclei without training"
    )
    predict.add_argument(
        "images", nargs="+", metavar="IMAGE", help="the images or slides, then any options, such as method.step_px=16"
    )
    predict.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    predict.add_argument("--runs", type=Path, metavar="DIR", help="the folder of runs with the entry (default: runs)")
    predict.add_argument("--mpp", type=float, help="µm per pixel; it overrides the files' headers")
    predict.add_argument(
        "--colours", choices=["viridis", "grey", "jet"], default="viridis", help="the heat map's colours"
    )
    predict.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    predict.add_argument("--probabilities", action="store_true", help="also write the target's score at each pixel")
    predict.add_argument(
        "--within",
        type=Path,
        metavar="PATH",
        help="measure the biomarkers within an outline: a file, or a folder with one for each slide",
    )
    predict.add_argument("--within-class", metavar="NAME", help="the class of that outline, if its file has several")
    predict.add_argument(
        "--launcher", metavar="NAME", help="predict several slides at once, with joblib, slurm_cpu or slurm_gpu"
    )
    predict.add_argument("--jobs", type=_number_between(1, 10_000), metavar="N", help="how many jobs share the slides")
    export = add("export", "write a trained model as one ONNX file, with a card that describes it")
    export.add_argument("entry", metavar="ENTRY", help="an entry's name, or a run's folder")
    export.add_argument("file", type=Path, metavar="FILE.onnx")
    _add_out(export)
    view = add("view", "look at any case in a browser: the truth, and each entry's predictions and errors")
    view.add_argument(
        "out",
        nargs="?",
        type=Path,
        default=Path("runs"),
        metavar="OUT",
        help="a folder of runs, or one that predict wrote (default: runs)",
    )
    view.add_argument(
        "--port",
        type=_number_between(0, 65_535),
        default=0,
        metavar="N",
        help="the port to listen on (default: any free one)",
    )
    view.add_argument("--no-browser", action="store_true", help="only print the address")
    actions = add("plugins", "list, create and test plugins").add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="list the installed plugins")
    new = actions.add_parser("new", help="write a working plugin, as an installable package in ./NAME")
    new.add_argument("kind", choices=["method", "dataset", "augmentation", "metric"])
    new.add_argument("name", metavar="NAME")
    test = actions.add_parser("test", help="check that an installed plugin behaves as histobench requires")
    test.add_argument("name", metavar="NAME")
    test.add_argument("settings", nargs="*", metavar="OPTION=VALUE")
    board = add("board", "print the leaderboard, and write it as a page, CSV, Markdown and LaTeX")
    board.add_argument(
        "out", nargs="?", type=Path, default=Path("runs"), metavar="OUT", help="the folder of runs (default: runs)"
    )
    board.add_argument(
        "--no-images", action="store_true", help="leave out pictures of tissue, patients' names and paths, for sharing"
    )
    board.add_argument(
        "--export",
        type=Path,
        metavar="DIR",
        help="write a copy for sharing into DIR: the board as with --no-images, figures, methods.md and the records",
    )
    board.add_argument("--baseline", metavar="ENTRY", help="also compare every entry with this one")
    board.add_argument("--by", metavar="COLUMN", help="also score the subgroups in this column of manifest.csv")
    board.add_argument(
        "--rows", type=_comma_separated, default=(), metavar="A,B", help="show only these entries (rows of the board)"
    )
    board.add_argument(
        "--columns", type=_comma_separated, default=(), metavar="X,Y", help="show these columns, named as in board.csv"
    )
    board.add_argument("--tracker", metavar="NAME", help="send the runs and the board to this tracker")
    board.add_argument(
        "--wandb", dest="tracker", action="store_const", const="wandb", help="send them to $WANDB_PROJECT"
    )
    board.add_argument("--wandb-view", action="store_true", help="as --wandb, and also save a view of the project")
    compare = add("compare", "test whether entry A is better than B, and estimate how many patients would settle it")
    for name in "ab":
        compare.add_argument(
            name, metavar=name.upper(), help="an entry's name, its method, one of its runs, or a reader"
        )
    _add_out(compare)
    compare.add_argument(
        "--margin", type=float, metavar="M", help="the largest difference in score that would not matter, such as 0.02"
    )
    compare.add_argument(
        "--by", metavar="COLUMN", help="also compare within the subgroups in this column of manifest.csv"
    )
    compare.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object")
    for ranking in board, compare, view:
        ranking.add_argument(
            "--score",
            type=_comma_separated,
            default=(),
            metavar="COLUMN,...",
            help="rank by this column of board.csv, or by the mean of several",
        )
    _add_runs(add("runs", "list, rename and delete stored results"))
    return parser


def _add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs"), help="the folder of runs (default: runs)")


def _number_between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"give a number from {low} to {high}")
        return int(text)

    return number


def _comma_separated(text: str) -> list[str]:
    """Commas part the items, but not within brackets or double quotes."""
    return [each.strip(' "') for each in re.findall(r'(?:"[^"]*"|\([^)]*\)|[^,])+', text)]


def _add_runs(runs: argparse.ArgumentParser) -> None:
    actions = runs.add_subparsers(dest="action", required=True)
    for name, arguments, summary in [
        ("list", [], "list the entries, with their scores, dates and sizes"),
        ("rename", ["entry", "name"], "give an entry its name in every table"),
        ("drop", ["entry"], "delete an entry, with its models"),
        ("prune", [], "delete the entries that were replaced, and the failures that left no model"),
    ]:
        action = actions.add_parser(name, help=summary, description=summary)
        for argument in arguments:
            meaning = "a row of the board: its name, its method, or one of its runs" if argument == "entry" else None
            action.add_argument(argument, metavar=argument.upper(), help=meaning)
        _add_out(action)
        if name in ("drop", "prune"):
            action.add_argument("--yes", action="store_true", help="delete without asking")


def _add_own_data(add: Callable[..., argparse.ArgumentParser]) -> None:
    init = add("init", "draft manifest.csv and dataset.yaml for a folder of images and annotations")
    init.add_argument("folder", type=Path, metavar="FOLDER")
    init.add_argument("--mpp", type=float, help="µm per pixel, for images that do not state it")
    init.add_argument(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="NAME=CODE,...",
        help="a class and its codes in your annotations; give it once for each class, the target first",
    )
    init.add_argument("--ignore", default="", metavar="CODE,...", help="codes to leave out of training and scoring")
    init.add_argument("--task", choices=["regions", "nuclei", "cells"], default="regions")
    init.add_argument(
        "--fields", default="", metavar="CODE,...", help="for cells: the polygons in which every cell is annotated"
    )
    init.add_argument(
        "--patient",
        metavar="PATTERN|folder|file",
        help="how to tell each image's patient: by the first group of a regular expression, by the image's folder, "
        "or with one patient for each file",
    )
    init.add_argument("--sheet", type=Path, metavar="FILE", help="your own CSV or Excel table of files or patients")
    init.add_argument(
        "--truth", metavar="READER", help="where several readers have annotated, the one to train on and score against"
    )
    init.add_argument("--unannotated", action="store_true", help="also list the images that have no annotation")
    init.add_argument("--site", metavar="PATTERN", help="a regular expression whose first group is the site")
    add(
        "check",
        "list a data set's problems, and draw its annotations over its images",
        "histobench check [KEY=VALUE ...]",
        KEYS,
    )
