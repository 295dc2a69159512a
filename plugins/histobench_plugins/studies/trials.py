"""A stored Optuna study that several workers share, and that an interruption costs no trial."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from histobench.api import Interval, Lab, Settings, Space, UserError, literal

RANDOM_TRIALS = 5


class Trials:
    """Other data, settings or code make another study in the same storage."""

    def __init__(
        self, lab: Lab, fixed: Settings, space: Space, first: Settings, storage: str | None, prune: bool, seed: int
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._seed, self._lab, self._fixed, self._space = seed, lab, fixed, space
        self._first = {
            key: each if isinstance(values := space[key], Interval) else literal(values[values.index(each)])
            for key, each in first.items()
        }
        for key, values in space.items():
            if isinstance(values, Interval) and (values.low > values.high or (values.log and values.low <= 0)):
                raise UserError(f"The interval of {key} must rise, and on a log scale begin above 0.")
        corner = {**fixed, **{key: values[0] for key, values in space.items()}}
        methods = [{"method": name} for name in space["method"]] if "method" in space else [{}]
        problem = repr([[lab.identity(corner | each) for each in methods], sorted(space.items())])
        options = vars(lab.method(corner))
        self._integer_keys = {key for key in space if type(options.get(key.rpartition(".")[2])) is int}
        self._integer_keys |= {"augment.n", "augment.m", "budget.steps"}
        self._name = f"histobench-{hashlib.sha256(problem.encode()).hexdigest()[:16]}"
        lab.folder.mkdir(parents=True, exist_ok=True)
        self._lock_file = FileLock(lab.folder / ".study.lock")
        with self._lock_file:
            self._storage = _storage(storage, str(lab.folder / "trials.log"))
            pruner = optuna.pruners.MedianPruner(RANDOM_TRIALS - 1) if prune else optuna.pruners.NopPruner()
            self._study = optuna.create_study(
                storage=self._storage, study_name=self._name, direction="maximize", pruner=pruner, load_if_exists=True
            )

    def run(self, count: int) -> None:
        """Returns once the workers that share this folder have finished too."""
        states = [trial.state for trial in self._study.trials]
        if TrialState.COMPLETE not in states:  # what failed them all, such as the network, may have been mended
            count += states.count(TrialState.FAIL)
        while taken := self._take(count) or self._take_after_waiting(count):
            trial, settings, lock = taken
            try:
                self._try(trial, settings)
            finally:
                lock.release()

    def rows(self) -> list[Any]:
        return [
            {"trial": trial.number, "state": trial.state.name.lower(), "val_score": trial.value, **trial.user_attrs}
            for trial in self._study.trials
            if trial.state.is_finished()
        ]

    def _take(self, count: int) -> tuple[optuna.Trial, Settings, FileLock] | None:
        """A trial that was interrupted here, or else a new one. Its lock is held for as long as it runs."""
        with self._lock_file:
            trials = self._study.trials
            running = [each.number for each in trials if each.state == TrialState.RUNNING]
            orphan = next(filter(self._is_orphan, running), None)
            if orphan is None and len(trials) >= count:
                return None
            if not trials and self._first:
                self._study.enqueue_trial(self._first)
            number = len(trials) if orphan is None else orphan
            # Seeded by the trial, so that neither a restart nor another worker repeats a draw.
            seed = (self._seed * 100_003 + number) % 2**32
            self._study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
            if orphan is None:
                trial = self._study.ask()
            else:
                study_id = self._storage.get_study_id_from_name(self._name)
                trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, orphan)
                trial = optuna.Trial(self._study, trial_id)
            lock = self._lock(trial.number)
            lock.acquire()
            settings = {key: _suggest(trial, key, own, key in self._integer_keys) for key, own in self._space.items()}
            return trial, settings, lock

    def _take_after_waiting(self, count: int) -> tuple[optuna.Trial, Settings, FileLock] | None:
        for trial in self._study.get_trials(states=[TrialState.RUNNING]):
            with FileLock(f"{self._mark(trial.number)}.lock"):
                pass
        return self._take(count)

    def _try(self, trial: optuna.Trial, settings: Settings) -> None:
        def watch(step: int, values: Mapping[str, float]) -> None:
            if "val_score" in values and step < steps:
                trial.set_user_attr("val_score", values["val_score"])
                trial.report(self._lab.merit(values["val_score"]), step)
                if trial.should_prune():
                    raise optuna.TrialPruned

        for key, value in settings.items():
            trial.set_user_attr(key, value)
        print(f"Trial {trial.number}:", *(f"{key}={literal(value)}" for key, value in settings.items()), flush=True)
        try:
            steps = self._lab.steps({**self._fixed, **settings})
            result = self._lab.trial({**self._fixed, **settings}, watch)
            reason = result.reason
        except optuna.TrialPruned:
            self._study.tell(trial, state=TrialState.PRUNED)
            return
        except UserError as error:  # a point of the space that the method refuses
            reason = str(error)
        if reason:
            trial.set_user_attr("reason", reason)
            trial.set_user_attr("val_score", None)
            self._study.tell(trial, state=TrialState.FAIL)
        else:
            trial.set_user_attr("val_score", result.score)
            self._study.tell(trial, self._lab.merit(result.score))

    def _mark(self, number: int) -> Path:
        return self._lab.folder / f".{self._name}-{number}"

    def _lock(self, number: int) -> FileLock:
        self._mark(number).touch()
        return FileLock(f"{self._mark(number)}.lock")

    def _is_orphan(self, number: int) -> bool:
        """A trial of a worker with another folder is that worker's to finish."""
        if not self._mark(number).exists():
            return False
        try:
            with self._lock(number).acquire(timeout=0):
                return True
        except Timeout:
            return False


def _storage(url: str | None, file: str) -> optuna.storages.BaseStorage:
    try:
        return optuna.storages.RDBStorage(url) if url else optuna.storages.JournalStorage(JournalFileBackend(file))
    except Exception as error:  # each database's driver has errors of its own
        raise UserError(f"study.storage cannot be opened: {str(error).splitlines()[0]}") from error


def _suggest(trial: optuna.Trial, key: str, values: Sequence[Any] | Interval, is_integer: bool) -> Any:
    if not isinstance(values, Interval):
        spelt = [literal(value) for value in values]
        return values[spelt.index(trial.suggest_categorical(key, spelt))]
    if is_integer:
        return trial.suggest_int(key, int(values.low), int(values.high), log=values.log)
    return trial.suggest_float(key, values.low, values.high, log=values.log)
