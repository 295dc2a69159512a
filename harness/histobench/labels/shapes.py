"""Drawn objects, as the readers of each format give them."""

import gzip
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from histobench.errors import UserError

MAX_BYTES = 2**30
MAX_COORDINATE = 1e7


@dataclass(frozen=True)
class Shape:
    """`name` is its class, if it has one. `area` is empty for a point or a line."""

    name: str | None
    area: Any
    is_detection: bool = False


def area_of(shell: Any, *holes: Any) -> Any:
    """A valid area from rings of (x, y). Rings that cross themselves lose none of it."""
    rings = [np.array(ring, float)[:, :2] for ring in (shell, *holes) if len(ring) >= 3]
    if any(ring.shape[1] != 2 or not (np.abs(ring) < MAX_COORDINATE).all() for ring in rings):
        raise ValueError(f"a vertex is not two numbers below {MAX_COORDINATE:,.0f}")
    if len(shell) < 3:
        return shapely.Polygon()
    return repaired(shapely.Polygon(rings[0], rings[1:]))


def repaired(area: Any) -> Any:
    return area if area.is_valid else shapely.make_valid(area, method="structure", keep_collapsed=False)


def read_bytes(path: Path) -> bytes:
    """The file's content, or that of the one file in a .zip or .gz. Nothing is unpacked to disk."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                members = [
                    each for each in archive.infolist() if not (each.is_dir() or each.filename.startswith("__MACOSX"))
                ]
                if len(members) != 1:
                    raise UserError(f"{path} holds {len(members)} files. Zip each annotation file alone.")
                _check_size(path, members[0].file_size)
                return archive.read(members[0])
        _check_size(path, path.stat().st_size)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            file.seek(MAX_BYTES + 1)
            _check_size(path, file.tell())
        return gzip.decompress(path.read_bytes())
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} cannot be read ({error}). Export it again.") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} holds over {MAX_BYTES // 2**20:,} MB, the limit for an annotation. Export less.")
