"""BCSS, downloaded region by region or as the official script left it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

from filelock import FileLock

from histobench.api import Bar, Case, Cohort, Question, UserError, cache_folder, read_header, tell
from histobench_datasets.bcss import tables
from histobench_datasets.bcss.protocols import Preset, classes_of, split_of
from histobench_datasets.bcss.tables import Region
from histobench_datasets.downloads import Unreachable, fetch, is_png
from histobench_datasets.public import TSR, Public, visible

_tell_once = cache(tell)


@dataclass
class Bcss(Public):
    """The preset `paper` counts codes 7 and 15 as other, and tests on the site E2 alone."""

    preset: Preset = "default"
    tables_url: str = (
        "https://raw.githubusercontent.com/PathologyDataScience/BCSS/3c49d554497dd896cd02ffe382503ef4ce28b1c1/meta"
    )
    api_url: str = "https://demo.kitware.com/histomicstk/api/v1"

    name = "bcss"
    question = Question(groups={"all_stroma": ["stroma", "inflammatory"]}, biomarkers={"tsr": TSR})
    credit = "By Amgad et al. (Bioinformatics, 2019). Licence: CC0. It is about 4 GB, and takes about an hour."

    def download(self, folder: Path) -> None:
        tables.fetch_tables(self.tables_url, folder / "meta")
        regions = tables.read_regions(folder / "meta")
        for done, region in enumerate(regions):
            name = f"{region.stem}_MAG-0.png"
            title = f"region {done + 1} of {len(regions)}"
            region.fetch_note(self.api_url, folder / "meta")
            fetch(region.mask_url, folder / "masks" / name, is_png, title)
            if not (image := folder / "images" / name).exists():
                tell(f"{title}: {region.slide}")
                window = "left={}&top={}&right={}&bottom={}".format(*region.corners)
                fetch(f"{self.api_url}/item/{region.item}/tiles/region?{window}&encoding=PNG", image, is_png, title)

    def listed(self, root: Path) -> Cohort:
        """A file's name is no evidence of its pixel size. That follows from its width, the region's, and the scan's."""
        title = self.name if self.preset == "default" else f"{self.name}-{self.preset}"
        images = _by_stem(root / "images") or _by_stem(root / "rgbs_colorNormalized")
        if not images:
            return Cohort(title, "regions", classes_of(self.preset), ())
        masks = _by_stem(root / "masks")
        regions = {region.stem: region for region in tables.read_regions(self._tables(root))}
        meta = self._notes(root, [regions[stem] for stem in images if stem in regions])
        found, problems = {}, []
        for stem, image in images.items():
            try:
                if stem not in regions:
                    raise UserError(f"{image} is named after none of BCSS's regions. Keep the official names.")
                found[image] = regions[stem], read_header(image).size.width
            except UserError as error:
                problems.append(str(error))
        sizes = _pixel_sizes(found, meta)
        cases = []
        for image, (region, _) in found.items():
            name = image.relative_to(root).as_posix()
            mask = masks.get(region.stem, root / "masks" / image.name)
            split = split_of(region.site, self.preset)
            cases.append(Case(name, image, mask, region.patient, sizes[image], region.site, split))
        if len(images) < len(regions):
            _tell_once(f"{root} holds {len(images)} of BCSS's {len(regions)} regions, so it scores unlike the whole.")
        return Cohort(title, "regions", classes_of(self.preset), tuple(cases), tuple(problems))

    def _tables(self, root: Path) -> Path:
        own, cached = root / "meta", cache_folder() / self.name / "meta"
        if all((own / name).is_file() for name in (tables.BOUNDS, tables.SLIDES)):
            return own
        try:
            with FileLock(f"{cached}.lock"):
                tables.fetch_tables(self.tables_url, cached)
        except Unreachable as error:
            raise UserError(f"{error} Put the official repository's meta folder in {root}.") from error
        return cached

    def _notes(self, root: Path, regions: Sequence[Region]) -> Path:
        """The folder with the scans' pixel sizes. For a copy without them, the server is asked once."""
        if all(region.note(root / "meta").exists() for region in regions):
            return root / "meta"
        return _fetched_notes(self.api_url, cache_folder() / self.name / "meta", tuple(regions))


@cache
def _fetched_notes(api_url: str, meta: Path, regions: tuple[Region, ...]) -> Path:
    try:
        with FileLock(f"{meta}.lock"), Bar("bcss") as bar:
            for done, region in enumerate(regions):
                bar.show("asking for the scans' pixel sizes", done, len(regions))
                region.fetch_note(api_url, meta)
    except Unreachable:
        tell("BCSS's server cannot be reached, so pixel sizes are estimated from the scans' magnifications.")
    return meta


def _by_stem(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in visible(folder, "*.png"):
        if (other := files.setdefault("_".join(path.stem.split("_")[:3]), path)) != path:
            raise UserError(f"{other} and {path.name} are the same region at two scales. Keep one.")
    return files


def _pixel_sizes(found: Mapping[Path, tuple[Region, int]], meta: Path) -> dict[Path, float]:
    """From each image's region and width.

    The official script brings all files named `MPP-…` to one size. So where a scan's own size is unknown, the median
    over those is better than its magnification, which can be far off.
    """
    sizes = {
        image: (region.stated_mpp(meta) or region.nominal_mpp) * (region.corners[2] - region.corners[0]) / width
        for image, (region, width) in found.items()
    }
    alike = [image for image in found if "_MPP-" in image.name]
    sizes |= {image: median(sizes[each] for each in alike) for image in alike if not found[image][0].stated_mpp(meta)}
    return {image: round(size, 6) for image, size in sizes.items()}
