"""`histobench view`."""

import contextlib
import logging
import secrets
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from waitress.server import create_server

from histobench.errors import UserError
from histobench.memory import share_freed_memory
from histobench.prediction.ledger import NOTES
from histobench.store import has_runs
from histobench.viewer.predicted import predicted_lists
from histobench.viewer.scored import scored_lists
from histobench.viewer.server import make_app

HOST = "127.0.0.1"


def main(out: Path, port: int, no_browser: bool, score: Sequence[str]) -> int:
    share_freed_memory()
    is_predicted = (out / NOTES).is_dir()
    lists = scored_lists(out, score) if has_runs(out) or not is_predicted else []
    if is_predicted:
        lists += predicted_lists(out)
    token, ticket = secrets.token_hex(16), secrets.token_hex(16)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # tiles do queue
    try:
        server: Any = create_server(make_app(lists, token, {ticket}), host=HOST, port=port)
    except OSError as error:
        raise UserError(f"Port {port} cannot be used ({error.strerror}). Give another, or leave out --port.") from error
    address = f"http://{server.effective_host}:{server.effective_port}"
    print(f"The viewer is at {address}/{token}/\nAnyone on this machine with that address can see the slides.")
    print("Press Ctrl+C to stop.", flush=True)
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=[f"{address}/{ticket}"], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        server.run()
    return 0
