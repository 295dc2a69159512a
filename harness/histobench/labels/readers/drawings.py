"""A file of drawn objects, in any format that is read."""

import gzip
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from shapely.errors import ShapelyError

from histobench.errors import UserError
from histobench.labels.readers.cell_json import is_cell_json, read_cell_json
from histobench.labels.readers.coco import Coco
from histobench.labels.readers.geojson import GeoJson
from histobench.labels.readers.labelme import read_labelme
from histobench.labels.readers.xml import read_xml
from histobench.labels.shapes import DrawnShapes, Shape, UnreadFormat
from histobench.slides import Header

POLYGON_SUFFIXES = (".geojson", ".json", ".xml", ".annotations", ".gz", ".zip")
LABEL_STUDIO = "Label Studio's own JSON. In Label Studio, export the project as COCO, or brush labels as PNG."
UNREAD_JSON = {
    ("image_id",): "a list of COCO results, which names no image. Put it under `annotations` in the COCO file.",
    ("data", "annotations"): LABEL_STUDIO,
    ("data", "predictions"): LABEL_STUDIO,
    ("annotation_id",): LABEL_STUDIO,
    ("_via_settings",): "a project of the VGG Image Annotator. There, choose Annotation > Export as COCO.",
}
"""By the keys that mark each."""
HALO_TILE_PX = 256
"""HALO counts from the corner of the scanned area, rounded down to a multiple of this."""
MAX_BYTES = 2**32
LIBRARY_ERRORS = (ParseError, ShapelyError, struct.error)


class Drawing(NamedTuple):
    """`origin` is the point of the slide from which the shapes are counted."""

    shapes: list[Shape]
    origin: tuple[int, int] = (0, 0)


def read_drawing(path: Path, slide: Header) -> Drawing:
    with blamed_on_drawing(path):
        content = _parsed(path)
        if isinstance(content, Coco):
            if not (entry := slide.path and content.entry_of(slide.path)):
                name = slide.path and slide.path.name
                raise UserError(f"{path} lists no image with the `file_name` {name}. It lists {content.examples}.")
            _check_size(path, slide, entry.get("width"), entry.get("height"))
            return Drawing(content.shapes(entry))
        if isinstance(content, dict) and is_cell_json(content):
            return Drawing(read_cell_json(content, slide.mpp))
        if isinstance(content, dict):
            _check_size(path, slide, content.get("imageWidth"), content.get("imageHeight"))
            return Drawing(read_labelme(content))
        x, y = slide.origin
        corners = {"slide": (0, 0), "scanned area": (x, y), "halo": (x - x % HALO_TILE_PX, y - y % HALO_TILE_PX)}
        return Drawing(content.shapes, corners[content.corner])


def why_unpaired(path: Path) -> str | None:
    """What a file that belongs to no image tells of the reason."""
    try:
        with blamed_on_drawing(path):
            content = _parsed(path) if path.suffix.lower() in (".json", ".xml") else None
    except UserError as error:
        return str(error)
    return f"{path} names images that are not here: {content.examples}." if isinstance(content, Coco) else None


def as_coco(path: Path) -> Coco | None:
    """None for any other file, and for one that cannot be read."""
    try:
        with blamed_on_drawing(path):
            content = _parsed(path) if path.suffix.lower() == ".json" else None
    except UserError:
        return None
    return content if isinstance(content, Coco) else None


@contextmanager
def blamed_on_drawing(path: Path) -> Iterator[None]:
    try:
        yield
    except UnreadFormat as error:
        raise UserError(f"{path} cannot be read: it is {error}") from None
    except DefusedXmlException:
        raise UserError(f"{path} defines XML entities, which are refused. Save it again from its viewer.") from None
    except RecursionError:
        raise UserError(f"{path} is nested deeper than any annotation is. Export it again.") from None
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} cannot be read ({error}). Export it again.") from error
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, *LIBRARY_ERRORS) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise UserError(
            f"{path} cannot be read as GeoJSON, LabelMe, COCO, ASAP, ImageScope or HALO ({cause}). Export it again."
        ) from error


def _parsed(path: Path) -> Coco | dict[str, Any] | DrawnShapes:
    """LabelMe's, HoVer-Net's and CellViT's are dicts. COCO's is kept for its next image."""
    stat = path.stat()
    kept = _cached_coco(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if kept:
        return kept[0]
    content = _unpacked(path)
    if content[:100].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        return read_xml(content)
    text = content.decode(json.detect_encoding(content))
    features = GeoJson()
    del content  # a million nuclei take a gigabyte
    parsed = json.loads(text, object_hook=features.hook)
    if isinstance(parsed, dict) and {"images", "annotations"} <= parsed.keys():
        kept.append(Coco(parsed, path.parent))
        return kept[0]
    first = parsed[0] if isinstance(parsed, list) and parsed else parsed
    for keys, what in UNREAD_JSON.items():
        if isinstance(first, dict) and first.keys() >= set(keys):
            raise UnreadFormat(what)
    if isinstance(parsed, dict) and ("shapes" in parsed or is_cell_json(parsed)):
        return parsed
    return DrawnShapes(features.shapes(parsed), "scanned area")


@lru_cache(maxsize=4)
def _cached_coco(*version: object) -> list[Coco]:
    return []


def _unpacked(path: Path) -> bytes:
    """The file's content, or that of the one file in a .zip or .gz. Nothing is unpacked to disk."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [each for each in archive.infolist() if not each.is_dir()]
            members = [each for each in files if not each.filename.startswith("__MACOSX")]
            if len(members) != 1:
                raise UserError(f"{path} holds {len(members)} files. Zip each annotation file alone.")
            _check_bytes(path, members[0].file_size)
            return archive.read(members[0])
    _check_bytes(path, path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as file:
        file.seek(MAX_BYTES + 1)
        _check_bytes(path, file.tell())
    return gzip.decompress(path.read_bytes())


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} holds over {MAX_BYTES // 2**20:,} MB, the limit for an annotation. Export less.")


def _check_size(path: Path, slide: Header, width: int | None, height: int | None) -> None:
    """These programs show a photograph turned by its EXIF tag, and so draw in other coordinates than its pixels'."""
    name = slide.path.name if slide.path else "its image"
    if slide.orientation > 1:
        raise UserError(
            f"{path} was drawn on {name} as rotated by its EXIF tag. Save the image rotated, without the tag."
        )
    if width and height and (width, height) != slide.size:
        raise UserError(
            f"{path} was drawn on an image of {width} × {height} px, but {name} has {slide.size.width} × "
            f"{slide.size.height}. Use the image that it was drawn on."
        )
