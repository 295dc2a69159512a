"""`histobench predict`."""

import time
from pathlib import Path
from typing import Any, Literal

from histobench.api import Slide, UserError
from histobench.cli.options import read_options
from histobench.files import digest
from histobench.prediction.ledger import Ledger
from histobench.prediction.model import Model, load_model, method_of
from histobench.prediction.outputs import write_outputs
from histobench.progress import Bar, console
from histobench.slides import checked_mpp, read_header


def main(
    run: str, images: list[str], out: Path, mpp: float | None, colours: str, device: Literal["auto", "cpu", "cuda"]
) -> int:
    settings = [each for each in images if each.startswith("method.") and "=" in each]
    paths = [Path(each) for each in dict.fromkeys(images) if each not in settings]
    if not paths:
        raise UserError("Name at least one image or slide.")
    model, ledger, failed = load_model(run, read_options(method_of(run), settings), device), Ledger(out), []
    try:
        for number, path in enumerate(paths, 1):
            title, name = f"{path.name} ({number}/{len(paths)})", ledger.name_for(path)
            stat = path.stat() if path.is_file() else None
            identity = digest([model.identity, mpp, colours, stat and (stat.st_size, stat.st_mtime_ns)])
            if ledger.is_finished(name, identity):
                console.print(f"{title}: already done")
                continue
            row = {"slide": str(path), "name": name} | _predict(model, path, ledger.paths(name), mpp, colours, title)
            ledger.enter(name, identity, row)
            console.print(
                f"{title}: {row['status']}. {row['reason']}"
                if row["reason"]
                else f"{title}: done in {row['seconds']:.1f} s"
            )
            failed += [row["reason"]] * (row["status"] == "failed")
    finally:
        ledger.write_summary()
    print(f"Wrote {out / 'summary.csv'}, with each slide's mask, outlines and heat map beside it.")
    if failed:
        raise UserError("\n  - ".join([f"{len(failed)} of {len(paths)} slides failed:", *failed]))
    return 0


def _predict(
    model: Model, path: Path, outputs: list[Path], mpp: float | None, colours: str, title: str
) -> dict[str, Any]:
    began = time.perf_counter()
    try:
        if not path.is_file():
            raise UserError(f"There is no file {path}.")
        slide = Slide(path, checked_mpp(path, read_header(path).mpp if mpp is None else mpp, "with --mpp"))
        with Bar(title) as bar:
            row = {"mpp": slide.mpp, **write_outputs(model, slide, outputs, colours, bar.show)}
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
