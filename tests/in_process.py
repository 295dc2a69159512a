"""Commands and their workers in the tests' own process, which spares each the start of an interpreter and a framework.

Tests of crashes, signals, locks and edited code use real processes.
"""

import contextlib
import importlib
import io
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from unittest import mock

from histobench import discovery
from histobench.cli import main
from histobench.discovery import libraries
from histobench.events import Failed
from histobench.execution import isolation
from histobench.execution.worker import reason_for
from histobench.machine.hardware import cores, gpus
from histobench.machine.sharing import claim
from histobench.settings import compose


def run(arguments, cwd, env):
    """As `subprocess.run` of the command."""
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(cwd or "."),
        mock.patch.dict(os.environ, env, clear=True),
        installed([path for path in env["PYTHONPATH"].split(os.pathsep) if path not in sys.path]),
        workers(),
        mock.patch.object(os, "fsync", lambda _: None),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            code = main(arguments)
        except SystemExit as stop:  # argparse's
            code = stop.code
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def workers():
    return mock.patch.object(isolation, "new_worker", _new_worker)


@contextlib.contextmanager
def installed(paths):
    """The distributions in these folders are installed meanwhile, and their modules are imported afresh."""
    if not paths:
        yield
        return
    with mock.patch.object(sys, "path", [*paths, *sys.path]), mock.patch.object(sys, "dont_write_bytecode", True):
        forget_plugins()
        try:
            yield
        finally:
            for name, module in list(sys.modules.items()):
                if (object.__getattribute__(module, "__dict__").get("__file__") or "").startswith(tuple(paths)):
                    del sys.modules[name]
            forget_plugins()


def forget_plugins():
    importlib.invalidate_caches()
    for remembering in discovery.installed, libraries.libraries, compose._register:
        remembering.cache_clear()


class _Stopped(BaseException):
    pass


class _Worker:
    """Its thread and the caller take turns, so that each has the standard streams and the environment to itself."""

    def __init__(self, log, threads, claimed):
        self.claim, self._log, self._threads = claimed, log, threads
        self._events, self._goes_on, self._thread = queue.SimpleQueue(), queue.SimpleQueue(), None

    def run(self, work):
        self._thread = threading.Thread(target=self._work, args=[pickle.dumps(work)], daemon=True)
        self._thread.start()
        while (event := self._turn(goes_on=True)) is not None:
            yield event

    def stop(self):
        while self._thread and self._turn(goes_on=False) is not None:
            pass

    def _turn(self, goes_on):
        with (
            mock.patch.dict(os.environ, OMP_NUM_THREADS=self._threads),
            contextlib.redirect_stdout(self._log),
            contextlib.redirect_stderr(self._log),
        ):
            self._goes_on.put(goes_on)
            event = pickle.loads(self._events.get())
        if event is None:
            self._thread = None
        return event

    def _send(self, event):
        self._events.put(pickle.dumps(event))
        if not self._goes_on.get():
            raise _Stopped

    def _work(self, work):
        self._goes_on.get()
        with contextlib.suppress(_Stopped):
            try:
                pickle.loads(work)(send=self._send)
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                self._send(Failed(reason_for(error)))
        self._events.put(pickle.dumps(None))


@contextlib.contextmanager
def _new_worker(uses_gpu, threads, log_path: Path):
    with log_path.open("a", buffering=1) as log, claim(cores(), gpus() if uses_gpu else ()) as claimed:
        worker = _Worker(log, str(threads or len(claimed.cores)), claimed)
        try:
            yield worker
        finally:
            worker.stop()
