"""`histobench predict`."""

import os
import time
from pathlib import Path
from typing import Any, Literal

from histobench.api import Slide, UserError, annotation_stem
from histobench.cli.options import read_options
from histobench.files import content_digest, digest
from histobench.inference.loading import Loaded
from histobench.ownership import OwnFiles
from histobench.prediction.ledger import Ledger
from histobench.prediction.model import load_model, method_of
from histobench.prediction.outputs import write_outputs
from histobench.progress import Bar, console
from histobench.slides import checked_mpp, contradict, read_header


def main(
    run: str, images: list[str], out: Path, mpp: float | None, colours: str, device: Literal["auto", "cpu", "cuda"]
) -> int:
    settings = [each for each in images if each.startswith("method.") and "=" in each]
    paths = [Path(each) for each in dict.fromkeys(images) if each not in settings]
    if not paths:
        raise UserError("Name at least one image or slide.")
    model, model_id = load_model(run, read_options(method_of(run), settings), device)
    ledger, failed = Ledger(out), []
    try:
        for number, path in enumerate(paths, 1):
            title, name = f"{path.name} ({number}/{len(paths)})", ledger.name_for(path, model_id)
            identity = digest([model_id, mpp, colours, _digests(path)])
            if ledger.is_finished(name, identity):
                console.print(f"{title}: already done")
                continue
            row: dict[str, Any] = {
                "slide": str(path),
                "name": name,
                "model": " ".join([Path(run).resolve().name, *settings]),
            }
            row |= _predict(model, path, ledger.files, name, mpp, colours, title)
            ledger.enter(name, identity, row)
            named = f", as {name}" * (name != annotation_stem(path))
            console.print(
                f"{title}: {row['status']}. {row['reason']}"
                if row["reason"]
                else f"{title}: done in {row['seconds']:.1f} s{named}"
            )
            failed += [row["reason"]] * (row["status"] == "failed")
    finally:
        summary = ledger.write_summary()
    print(f"Wrote {summary}, with each slide's mask, outlines and heat map beside it.")
    if failed:
        raise UserError("\n  - ".join([f"{len(failed)} of {len(paths)} slides failed:", *failed]))
    return 0


def _digests(slide: Path) -> list[str]:
    """A MIRAX slide keeps its pixels in a folder of its name. A file that cannot be read fails later, by name."""
    parts = [slide, slide.with_suffix("")] if slide.suffix.lower() == ".mrxs" else [slide] * slide.is_file()
    return [content_digest(part) for part in parts if os.access(part, os.R_OK)]


def _predict(
    model: Loaded, path: Path, files: OwnFiles, name: str, mpp: float | None, colours: str, title: str
) -> dict[str, Any]:
    began = time.perf_counter()
    try:
        if not path.is_file():
            raise UserError(f"There is no file {path}.")
        stated = read_header(path).mpp
        slide = Slide(path, checked_mpp(path, stated if mpp is None else mpp, "with --mpp"))
        if contradict(stated, mpp):
            console.print(f"note: {path} states {stated} µm/px, but --mpp {mpp} is used.")
        with Bar(title) as bar:
            row = {"mpp": slide.mpp, **write_outputs(model, slide, files, name, colours, bar.show)}
        row |= (
            {"status": "done", "reason": ""}
            if row["tissue_mm2"]
            else {"status": "blank", "reason": "It holds only glass."}
        )
    except Exception as error:  # one slide must not stop the others
        row = {
            "status": "failed",
            "reason": str(error) if isinstance(error, UserError) else f"{path}: {type(error).__name__}: {error}",
        }
    return row | {"seconds": time.perf_counter() - began}
