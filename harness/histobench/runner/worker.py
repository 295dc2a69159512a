"""The process of one job. Its output goes to the run's log, and its events to the process that started it."""

import os
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from histobench.errors import UserError
from histobench.runner.evaluating import evaluate
from histobench.runner.events import Failed
from histobench.runner.fitting import fit


def main() -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    parent = Connection(int(sys.argv[1]))
    os.set_inheritable(parent.fileno(), False)
    plan, fitted, evaluations = parent.recv()
    try:
        if not fitted:
            parent.send(fit(plan, parent.send))
        for evaluation in evaluate(plan, evaluations, parent.send):
            parent.send(evaluation)
    except BaseException as error:
        traceback.print_exc()
        parent.send(Failed(str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"))
    os._exit(0)  # a plugin's threads must not keep a finished job alive


def _die_with_parent() -> None:
    """The parent holds our standard input open for as long as it lives."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main()
