"""The numbers of cells in each kind of region: as columns of summary.csv, and as what biomarkers are made of."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from histobench.api import Biomarker
from histobench.cohort.question import Amounts
from histobench.measures import Tallies
from histobench.store import Census
from histobench.tasks.rules import Row, area_column

IN = "_cells_in_"


def count_column(name: str, region: str = "") -> str:
    return f"{name}{IN}{region}" if region else f"{name}_cells"


def density_column(name: str, region: str = "") -> str:
    return f"{name}_per_mm2_in_{region}" if region else f"{name}_per_mm2"


def has_regions(row: Row) -> bool:
    return any(IN in column for column in row)


def columns_of(
    counts: np.ndarray, regions: Sequence[str], areas: Mapping[str, float], tissue_mm2: float, names: Mapping[int, str]
) -> dict[str, Any]:
    """`counts` is (1 + regions, classes), and first of no region. Only `areas` and `names`, by label, get columns."""
    parts = {"": (counts.sum(axis=0), tissue_mm2)}
    parts |= {region: (counts[1 + regions.index(region)], area_mm2) for region, area_mm2 in areas.items()}
    columns: dict[str, Any] = {area_column(region): area_mm2 for region, area_mm2 in areas.items()}
    for region, (own, area_mm2) in parts.items():
        for label, name in names.items():
            columns[count_column(name, region)] = int(own[label])
            columns[density_column(name, region)] = int(own[label]) / area_mm2 if area_mm2 else None
    return columns


def row_amounts(row: Row, classes: Sequence[str], biomarker: Biomarker) -> tuple[Amounts, list[str]]:
    known = [name for name in classes if count_column(name) in row]
    regions = set(biomarker.regions)
    counts = [sum(row.get(count_column(name, region), 0) for region in regions or [""]) for name in classes]
    area_mm2 = sum(row.get(area_column(region), math.nan) for region in regions) if regions else row["tissue_mm2"]
    return _amounts([counts], [area_mm2]), known


def counted_amounts(tallies: Tallies, biomarker: Biomarker) -> tuple[Amounts, Amounts]:
    """Against a column, all that was found in the fields counts. Against the annotation, only what is scored does."""
    censuses = [case.census for case in tallies.cases if case.census]
    chosen = [(census, _places(census, biomarker.regions)) for census in censuses]
    areas = [np.sum(np.take(census.mm2, places)) if places else math.nan for census, places in chosen]
    true = [np.array(census.true)[places].sum(axis=0) for census, places in chosen]
    predicted = [
        np.array(census.found if biomarker.column else census.predicted)[places].sum(axis=0)
        for census, places in chosen
    ]
    return _amounts(true, areas), _amounts(predicted, areas)


def _places(census: Census, regions: Sequence[str]) -> list[int]:
    """There are none if the model does not tell one of the regions."""
    if not set(regions) <= set(census.regions):
        return []
    return [census.regions.index(region) for region in set(regions)] or list(range(len(census.mm2)))


def _amounts(counts: Sequence[Any], areas: Sequence[float]) -> Amounts:
    """Where the area is unknown, so are the counts."""
    known = np.where(np.isnan(areas)[:, None], math.nan, counts)
    return Amounts(np.pad(known, [(0, 0), (0, 1)]), known, np.array(areas), has_rest=False)
