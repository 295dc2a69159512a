"""`histobench board`."""

import sys
from pathlib import Path

from histobench.board.publish import read_boards, write_boards
from histobench.board.terminal import print_board


def main(out: Path) -> int:
    boards, problems = read_boards(out)
    for board, rows in boards:
        print_board(board, rows)
    write_boards(out)  # after printing, so that a folder that cannot be written still shows its board
    print(f"Wrote {out / 'board.csv'}")
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0
