"""Formats of slides that are known, and not read."""

from pathlib import Path

CONVERT = "Convert it to a pyramidal OME-TIFF, as with QuPath's File > Export images > OME TIFF."
FORMATS = {
    ".vsi": "an Olympus slide, and this file holds only its preview",
    ".ets": "a part of an Olympus slide",
    ".zarr": "an OME-Zarr folder",
    ".lif": "a Leica LIF file",
    ".nd2": "a Nikon ND2 file",
}
VENDORS = {".isyntax": "Philips", ".i2syntax": "Philips", ".kfb": "KFBIO", ".sdpc": "Sqray"}
"""QuPath does not open these either."""


def why_unread_slide(path: Path) -> str | None:
    """What it is, and how to convert it."""
    suffix = ".zarr" if is_zarr(path) else path.suffix.lower()
    if suffix in VENDORS:
        return f"{path} cannot be read. Convert it to a pyramidal TIFF with the software of {VENDORS[suffix]}."
    return f"{path} cannot be read: it is {FORMATS[suffix]}. {CONVERT}" if suffix in FORMATS else None


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in (".zgroup", ".zattrs", "zarr.json"))
