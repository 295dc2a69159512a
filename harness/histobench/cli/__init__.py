"""The commands. Each is imported only when it is called, so that `--help` answers at once."""

import argparse
import io
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from histobench.errors import Terminated, UserError
from histobench.runner.stopping import raising_on

KEYS = """\
keys:
  dataset=     phantom (default), folder with dataset.root=DIR, bcss, tiger, tnbc
  method=      tile_cnn (default), blob, vit, segformer, poolformer, mask2former, convnext, fcn, unet, smp,
               constant, or predictions with method.root=DIR; method.preset=NAME picks a size or a recipe
  augment=     stain (default), flips, none, randaugment, selected, geometric
  split=       manifest (default), site, kfold
  metrics=     default; robustness, which also scores under stain shifts; or a list such as [dice,iou]
  budget=      smoke, cpu (default), paper; budget.steps=N overrides
  evaluate=    test (default), or val, which never opens a test case
  pretrained=  true (default), false
  from_run=    a run whose model is scored on this data set, without training
  hydra/launcher=  with -m: joblib, or slurm_cpu, slurm_gpu, submitit_slurm
  tracker=     none (default), wandb
  seed=0  device=auto|cpu|cuda  out=runs

  method.lr=0.001 sets an option of the selected method, and methods.vit.lr=0.001 of that one alone.
  --cfg job prints every option of a configuration.

example:
  histobench run -m dataset=folder dataset.root=my-slides method=vit,tile_cnn,blob seed=0,1,2
"""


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

    add("demo", "rank the three method families on generated tissue, offline", "histobench demo [KEY=VALUE ...]", KEYS)
    run = add("run", "train, score, time and record; with -m, a sweep", "histobench run [-m] [KEY=VALUE ...]", KEYS)
    run.add_argument("-m", "--multirun", action="store_true", help="run every combination of comma-separated values")
    run.add_argument("-c", "--cfg", choices=["job", "hydra"], help="print the configuration, and run nothing")
    _add_own_data(add)
    study = add(
        "study", "run a protocol of many jobs, and write its report", "histobench study NAME [KEY=VALUE ...]", KEYS
    )
    study.add_argument(
        "name", metavar="NAME", help="models, losses, augment-search, ablation, crossval, leak, window or stages"
    )
    predict = add("predict", "apply a trained run to images or slides")
    predict.add_argument("run", metavar="RUN", help="a run's folder; or blob, which finds nuclei without training")
    predict.add_argument("images", nargs="+", metavar="IMAGE", help="and any options, such as method.step_px=16")
    predict.add_argument("--out", type=Path, required=True, metavar="DIR")
    predict.add_argument("--mpp", type=float, help="µm per pixel; it overrides the files' headers")
    predict.add_argument("--colours", choices=["viridis", "grey", "jet"], default="viridis", help="of the heat map")
    predict.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    actions = add("plugins", "see, scaffold and check plugins").add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="list the installed plugins")
    new = actions.add_parser("new", help="write a working plugin, as an installable package in ./NAME")
    new.add_argument("kind", choices=["method", "dataset", "augmentation", "metric"])
    new.add_argument("name", metavar="NAME")
    test = actions.add_parser("test", help="put an installed plugin through the contract suite")
    test.add_argument("name", metavar="NAME")
    test.add_argument("settings", nargs="*", metavar="OPTION=VALUE")
    board = add("board", "print the leaderboard, and write it as a page, CSV, Markdown and LaTeX")
    board.add_argument("out", nargs="?", type=Path, default=Path("runs"), metavar="OUT", help="default: runs")
    board.add_argument(
        "--no-images", action="store_true", help="leave out pixels, patients' names and paths, for sharing"
    )
    board.add_argument(
        "--export", type=Path, metavar="DIR", help="as --no-images, but into DIR, with a plot and the runs' records"
    )
    board.add_argument("--wandb", action="store_true", help="publish the runs and the board to $WANDB_PROJECT")
    board.add_argument("--wandb-view", action="store_true", help="as --wandb, and also save a view of the project")
    return parser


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
        help="once for each class, the target first",
    )
    init.add_argument("--ignore", default="", metavar="CODE,...", help="codes that count nowhere")
    init.add_argument("--task", choices=["regions", "nuclei"], default="regions")
    init.add_argument(
        "--patient",
        metavar="PATTERN|folder|file",
        help="what tells the patient: the first group of a regular expression, the image's folder, or the image itself",
    )
    init.add_argument("--sheet", type=Path, metavar="FILE", help="your own CSV or Excel table of files or patients")
    init.add_argument("--site", metavar="PATTERN", help="a regular expression whose first group is the site")
    add("check", "list every problem of a data set, and draw its overlays", "histobench check [KEY=VALUE ...]", KEYS)
