"""`histobench board`."""

import os
import sys
from pathlib import Path

from histobench.board.publish import export_results, read_results, write_results
from histobench.board.terminal import print_board
from histobench.memory import collector_paused
from histobench.tracking import client, leaderboard


@collector_paused()
def main(
    out: Path, no_images: bool = False, export: Path | None = None, wandb: bool = False, wandb_view: bool = False
) -> int:
    try:
        results = export_results(out, export) if export else write_results(out, anonymous=no_images)
        problems = results.problems
        beside = "the tables, the plot and the records" if export else "board.csv, board.md and board.tex"
        written = f"\nWrote {results.page}, with {beside} beside it."
    except OSError as error:  # a folder that cannot be written still shows its board
        results, is_read_only = read_results(out), not (export or os.access(out, os.W_OK))
        written = f"\n{out} is read-only, so nothing was written. `--export DIR` writes elsewhere." * is_read_only
        problems = results.problems + [f"The board's files could not be written: {error}"] * (not is_read_only)
    for summary in results.summaries:
        print_board(summary)
    print(written)
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    if wandb or wandb_view:
        with client.blamed_on_wandb():
            destination = client.destination(out.absolute())
            sent = leaderboard.publish(destination)
            print(f"Sent {sent} new or changed runs to W&B. It has them {destination.where}.")
            if wandb_view:
                print(f"Saved the view {leaderboard.save_view(destination)}")
    return 1 if problems else 0
