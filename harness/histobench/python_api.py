"""The command line's jobs, from Python."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from histobench.board.biomarkers import BIOMARKER_COLUMNS, biomarker_rows
from histobench.board.publish import write_results
from histobench.board.results import Results, read_results
from histobench.board.rows import columns_of
from histobench.board.selection import View
from histobench.board.tables.csv_files import PATIENT_COLUMNS, patient_lines
from histobench.errors import UserError
from histobench.execution.sweep import run_sweep
from histobench.prediction.in_memory import TrainedModel
from histobench.prediction.model import load_model
from histobench.prediction.naming import find_model_or_method
from histobench.settings import jobs_and_launcher, read_arguments


def run(
    *overrides: str,
    dataset: str | None = None,
    method: str | Sequence[str] | None = None,
    augment: str | Sequence[str] | None = None,
    seed: int | Sequence[int] | None = None,
    budget: Literal["smoke", "cpu", "paper"] | None = None,
    evaluate: Literal["test", "val"] | None = None,
    device: Literal["auto", "cpu", "cuda"] | None = None,
    pretrained: bool | None = None,
    out: str | os.PathLike[str] | None = None,
    options: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Do what `histobench run -m` does, and return the board of `out`, with the columns of board.csv.

    `overrides` are KEY=VALUE as on the command line. A list of methods, augmentations or seeds is swept. `options`
    gives any other key one value, as in `{"dataset.root": path, "metrics": ["dice", "iou"]}`.
    A mistake in the settings or the data raises UserError before training. A job that fails is a `failed` row.
    """
    sweep = read_arguments(overrides, multirun=True)
    for key, values in {"method": method, "augment": augment, "seed": seed}.items():
        if values is not None:
            sweep.swept[key] = values.split(",") if isinstance(values, str) else np.atleast_1d(values).tolist()
    single = {"dataset": dataset, "budget": budget, "evaluate": evaluate, "device": device, "pretrained": pretrained}
    given = {key: value for key, value in (single | {"out": out}).items() if value is not None}
    sweep.fixed.update(
        to_jsonable_python(given | dict(options or {}), fallback=lambda value: np.asarray(value).tolist())
    )
    jobs, launcher = jobs_and_launcher(sweep)
    run_sweep(jobs, launcher)
    outs = list(dict.fromkeys(job.out for job in jobs))
    for folder in outs:
        write_results(folder)
    return pd.concat(map(read_board, outs), ignore_index=True)


def read_board(out: str | os.PathLike[str] = "runs", score: str | Sequence[str] = ()) -> pd.DataFrame:
    """The current entries in `out`, best first, with the columns of board.csv. Nothing is written.

    `score` is as `--score`. A damaged run has a row with that `status`, and causes a warning.
    """
    rows = _results(out, score).rows(with_earlier=False)
    return pd.DataFrame(rows, columns=columns_of(rows)).astype({"rank": "Int64"})


def read_patients(out: str | os.PathLike[str] = "runs", score: str | Sequence[str] = ()) -> pd.DataFrame:
    """Each ranked entry's score for each patient, with the columns of patients.csv."""
    return pd.DataFrame(list(patient_lines(_results(out, score).summaries)), columns=PATIENT_COLUMNS)


def read_biomarkers(out: str | os.PathLike[str] = "runs") -> pd.DataFrame:
    """Each entry's value of each biomarker for each patient, with the columns of biomarkers.csv."""
    rows = [row for summary in _results(out).summaries for row in biomarker_rows(summary)]
    return pd.DataFrame(rows, columns=BIOMARKER_COLUMNS)


def load(
    entry: str | os.PathLike[str],
    out: str | os.PathLike[str] = "runs",
    device: Literal["auto", "cpu", "cuda"] = "auto",
    **options: Any,
) -> TrainedModel:
    """The model of an entry in `out`, of a run's folder, or of a method that needs no labels.

    `options` are the method's own for prediction, as in `overlap=0.5`.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise UserError(f"device must be auto, cpu or cuda, and not {device!r}.")
    named = find_model_or_method(os.fspath(entry), Path(out), lambda _: options)
    return TrainedModel(load_model(named.path, {**named.options, **options}, device))


def _results(out: str | os.PathLike[str], score: str | Sequence[str] = ()) -> Results:
    results = read_results(Path(out), View(score=score.split(",") if isinstance(score, str) else score))
    for note in results.notes:
        warnings.warn(note, stacklevel=3)
    return results
