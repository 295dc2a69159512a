"""What Aperio, OME and ImageJ say in a TIFF: which pages are the slide, and how large their pixels are."""

import re
from pathlib import Path
from typing import Any

import tifffile
from defusedxml import ElementTree

from histobench.errors import SeveralChannels, UserError

UM_PER_UNIT = {
    **dict.fromkeys(["μm", "um", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"], 1.0),
    **{"pm": 1e-6, "å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25_400, "inch": 25_400},
}
UM_PER_TIFF_UNIT = {2: 25_400, 3: 1e4, 4: 1e3, 5: 1}
ASIDE = re.compile(r"(label|macro|overview|thumbnail|preview)( image)?", re.I)
COLOURS = ["red", "green", "blue"]


def slide_levels(path: Path, tiff: tifffile.TiffFile) -> tuple[list[list[Any]], float | None]:
    """The pages of each level of the largest picture, and its pixel size. Three grey pages are red, green and blue."""
    pictures = [each for each in tiff.series if not ASIDE.fullmatch(each.name)] or tiff.series
    main = max(pictures, key=lambda each: each.keyframe.imagewidth * each.keyframe.imagelength)
    alike = [each for each in pictures if each.keyframe.shape == main.keyframe.shape]
    levels = [
        [page for each in level for page in each.pages] for level in zip(*(e.levels for e in alike), strict=False)
    ]
    is_rgb = len(levels[0]) == 3 and main.keyframe.samplesperpixel == 1 and not set(main.axes) & set("ZT")
    if len(levels[0]) > 1 and not is_rgb:
        raise SeveralChannels(
            f"{path} has several pages: {len(levels[0])} of one size. Save one picture as RGB, or as three channels. "
            "A mask must have one page, with a class code in each pixel."
        )
    index = next(index for index, each in enumerate(tiff.series) if each is main)
    names = [each.get("Name", "").casefold() for each in _ome_pixels(tiff, index).findall("{*}Channel")]
    if is_rgb and sorted(names) == sorted(COLOURS):
        levels = [[pages[names.index(colour)] for colour in COLOURS] for pages in levels]
    mpp = stated_mpp(tiff, main.keyframe, index)
    if mpp and tiff.is_ome and main is not pictures[0] and mpp == _ome_mpp(tiff, tiff.series.index(pictures[0])):
        raise UserError(f"{path} holds several scans. Export the one that is annotated as a file of its own.")
    return levels, mpp


def stated_mpp(tiff: tifffile.TiffFile, page: Any, series: int = 0) -> float | None:
    if found := re.search(r"\|\s*MPP = ([\d.,]+)", page.description):
        return float(found[1].replace(",", "."))
    unit = str((tiff.imagej_metadata or {}).get("unit")).casefold()
    unit_um = UM_PER_UNIT.get(unit, UM_PER_TIFF_UNIT.get(page.resolutionunit))
    per_unit = page.resolution[0]
    tagged = round(unit_um / per_unit, 6) if unit_um and per_unit and "XResolution" in page.tags else None
    return _ome_mpp(tiff, series) or tagged


def _ome_mpp(tiff: tifffile.TiffFile, series: int) -> float | None:
    pixels = _ome_pixels(tiff, series)
    unit_um = UM_PER_UNIT.get(pixels.get("PhysicalSizeXUnit", "um").casefold(), 0)
    return round(float(pixels.get("PhysicalSizeX", 0)) * unit_um, 9) or None


def _ome_pixels(tiff: tifffile.TiffFile, series: int) -> Any:
    """An empty element where there is none."""
    root = ElementTree.fromstring(tiff.ome_metadata or "<OME/>")
    return next(iter(root.findall("{*}Image/{*}Pixels")[series:]), root.makeelement("Pixels", {}))
