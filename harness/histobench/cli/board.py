"""`histobench board`."""

import sys
from pathlib import Path

from histobench.board.publish import refresh
from histobench.board.terminal import print_board


def main(out: Path) -> int:
    boards, problems = refresh(out)
    for board, rows in boards:
        print_board(board, rows)
    print(f"Wrote {out / 'board.csv'}")
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0
