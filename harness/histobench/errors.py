"""The errors that reach a user as one message, without a traceback."""

import difflib
from collections.abc import Iterable, Sequence

PROBLEMS_SHOWN = 20


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix."""


class SeveralChannels(UserError):
    """A file has more planes than a picture or a mask may have."""


class MissingCase(Exception):
    """Raised by `Method.look` when the method has no answer for a slide. The run is shown and never ranked."""


class Terminated(SystemExit):
    """SIGTERM has come. It unwinds the command as Ctrl-C does, and ends it with the shell's code for that signal."""

    def __init__(self, code: int = 143) -> None:
        super().__init__(code)


def suggestion(word: str, known: Iterable[str]) -> str:
    """What to say after rejecting `word`: the nearest known word, else all of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices) or '(there are none)'}."


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one UserError that lists the problems, if there are any."""
    if len(problems) == 1:
        raise UserError(problems[0])
    if problems:
        more = [f"and {len(problems) - PROBLEMS_SHOWN} more"] if len(problems) > PROBLEMS_SHOWN else []
        raise UserError("\n  - ".join([f"{len(problems)} problems:", *problems[:PROBLEMS_SHOWN], *more]))
