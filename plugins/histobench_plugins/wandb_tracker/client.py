"""Opening and closing W&B runs, without a prompt and without what the client would gather by itself."""

import glob
import os
import shlex
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from histobench.api import digest, write_text

TIMEOUTS = {"init_timeout": 30, "finish_timeout": 60, "finish_timeout_raises": True}
CURVES, IMAGES = "-curves", "-images"
PARTS = ("", CURVES, IMAGES)
"""What is remembered of a run."""
QUIET: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "sagemaker_disable": True,
    "config_paths": [],
    "host": "histobench",
    "username": "histobench",
    "program": "histobench",
    "silent": True,
}


@dataclass(frozen=True)
class Destination:
    """Where runs go. `mode` is W&B's: "online", "offline" or "disabled"."""

    out: Path
    project: str
    entity: str | None
    mode: str
    server: str
    lacks_login: bool

    @property
    def where(self) -> str:
        if self.mode == "disabled":
            return "nowhere, since WANDB_MODE=disabled."
        if self.mode == "offline":
            why = ", since you are not logged in" if self.lacks_login else ""
            return f"offline{why}. To upload: {shlex.join(['wandb', 'sync', str(self.out / 'wandb')])}"
        return f"in the project '{self.project}'."

    def has(self, key: str, content: Any, part: str = "") -> bool:
        receipt = self._receipt(key + part)
        return receipt.exists() and receipt.read_text() == digest(content)

    def note(self, key: str, content: Any, part: str = "") -> None:
        """Remember what a run was given, so that repeating a command sends nothing twice."""
        write_text(self._receipt(key + part), digest(content))

    @contextmanager
    def writing(self, key: str, **described: Any) -> Iterator[Any]:
        with self.open(key, **described) as run:
            yield run
        self.remove_logs()

    def remove_logs(self) -> None:
        """The client's own logs name this machine's paths, and an offline folder is made to be passed on."""
        for log in [*self.out.glob("wandb/*run-*/logs/*.log"), *self.out.glob("wandb/debug*.log")]:
            log.unlink(missing_ok=True)

    def open(self, key: str, **described: Any) -> Any:
        """The run that was last opened for this key. If that cannot be added to, a new one, with nothing in it.

        W&B never takes a deleted run's id again, and says so only by timing out. So ids are random. An offline run
        cannot be added to at all, so the new one replaces its folder, unless that has been uploaded.
        """
        import wandb

        receipt = self._receipt(f"{key}-id")
        earlier = glob.escape(receipt.read_text()) if receipt.exists() else None
        if earlier and self.mode == "online":
            with suppress(wandb.errors.CommError):
                return self._init(earlier, described)
        run = self._init(uuid.uuid4().hex[:16], described)
        for part in PARTS:
            self._receipt(key + part).unlink(missing_ok=True)
        write_text(receipt, run.id)
        for folder in self.out.glob(f"wandb/offline-run-*-{earlier}"):
            if not any(folder.glob("*.synced")):
                shutil.rmtree(folder)
        return run

    def _init(self, run_id: str, described: dict[str, Any]) -> Any:
        import wandb

        return wandb.init(
            id=run_id,
            project=self.project,
            entity=self.entity,
            dir=self.out,
            resume="allow" if self.mode == "online" else None,
            reinit="create_new",
            settings=wandb.Settings.model_validate(QUIET | TIMEOUTS | {"mode": self.mode}),
            **described,
        )

    def _receipt(self, key: str) -> Path:
        return self.out / "wandb" / "sent" / digest([self.server, self.entity, self.project, self.mode, key])


def destination(out: Path, project: str | None = None, entity: str | None = None) -> Destination:
    """Honours W&B's own settings. Without a login, runs are kept offline."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    settings = wandb.setup().settings
    mode = {"dryrun": "offline", "run": "online", "shared": "online"}.get(settings.mode, settings.mode)
    lacks_login = mode == "online" and not wandb.login(prompt=False, verify=False)
    project = project or settings.project or "histobench"
    return Destination(
        out, project, entity or settings.entity, "offline" if lacks_login else mode, settings.base_url, lacks_login
    )
