"""An annotation file of any format."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
from defusedxml import DefusedXmlException
from shapely.errors import ShapelyError

from histobench.errors import UserError
from histobench.labels.annotation import Annotation
from histobench.labels.classes import Classes, Code, Task
from histobench.labels.codes import values_of
from histobench.labels.masks import large_tiled, open_mask
from histobench.labels.polygons import Polygons
from histobench.labels.qupath import MAX_DEPTH, read_geojson
from histobench.labels.shapes import Shape, read_bytes
from histobench.labels.viewers import read_xml
from histobench.slides import Header, open_image

POLYGON_SUFFIXES = (".geojson", ".json", ".xml", ".gz", ".zip")


def open_annotation(path: Path, slide: Header, classes: Classes, task: Task = "regions") -> Annotation:
    """A mask, QuPath's GeoJSON, or the XML of ASAP or ImageScope, for the slide with this header."""
    if path.suffix.lower() not in POLYGON_SUFFIXES:
        return open_mask(path, slide.size, classes)
    shapes, from_qupath = _read_shapes(path)
    return Polygons(path, slide.size, classes, task, shapes, slide.origin if from_qupath else (0, 0))


def annotation_stem(path: Path) -> str:
    """The name without all its endings, as in `a.geojson.gz`."""
    return re.sub(r"\.(geojson|json|xml|ome)$", "", path.stem, flags=re.I)


def codes_in(path: Path) -> Counter[Code]:
    """A file's codes or class names, with their numbers of pixels or objects."""
    if path.suffix.lower() in POLYGON_SUFFIXES:
        return Counter(shape.name for shape in _read_shapes(path)[0] if shape.name and shape.area.area)
    if tiff := large_tiled(path):
        rows, columns = (
            -(-side // tile) for side, tile in zip(tiff.sizes[0][::-1], tiff.tile_sizes[0][::-1], strict=True)
        )
        tiles = (tiff.values(0, row, column) for row, column in np.ndindex(rows, columns))
        counts = (np.unique(tile[..., 0], return_counts=True) for tile in tiles if tile is not None)
        return sum((Counter(dict(zip(codes.tolist(), px.tolist(), strict=True))) for codes, px in counts), Counter())
    with open_image(path) as image:
        values = values_of(path, image, None)
    return Counter({values.spellings(value)[0]: count for value, count in values.counts().items()})


def _read_shapes(path: Path) -> tuple[list[Shape], bool]:
    content = read_bytes(path)
    is_xml = content[:100].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
    try:
        return (read_xml if is_xml else read_geojson)(content), not is_xml
    except DefusedXmlException:
        raise UserError(f"{path} defines XML entities, which are refused. Save it again from its viewer.") from None
    except RecursionError:
        raise UserError(f"{path} is nested deeper than the limit of {MAX_DEPTH}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, ParseError, ShapelyError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise UserError(
            f"{path} cannot be read as QuPath's GeoJSON, or ASAP's or ImageScope's XML ({cause}). Export it again."
        ) from error
