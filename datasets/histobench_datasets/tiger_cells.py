"""The lymphocytes and plasma cells of the TIGER challenge."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from PIL import Image

from histobench.api import Biomarker, Case, Classes, Question, UserError
from histobench_datasets.objects import FIELD, Objects, area_of, converted
from histobench_datasets.public import visible

COCO, CELL = "tiger-coco.json", "lymphocyte"
CELL_CLASSES = Classes.of({CELL: [CELL]}, CELL, fields=[FIELD])
CELL_QUESTION = Question(biomarkers={"lymphocytes": Biomarker(density=[CELL], title="density of lymphocytes")})


def with_cells(root: Path, cases: Sequence[Case]) -> tuple[Case, ...]:
    """Those that the publisher's COCO file lists. A case's field is all that its mask of regions does not exclude."""
    if len(files := visible(root, COCO)) != 1:
        raise UserError(f"{root} must hold one {COCO}, as TIGER's folder tissue-cells does. It holds {len(files)}.")
    boxes = _boxes(files[0])
    return tuple(
        replace(case, annotation=_annotation(case.annotation, boxes[case.image.stem]))
        for case in cases
        if case.image.stem in boxes
    )


def _boxes(path: Path) -> dict[str, list[list[float]]]:
    """By each image's stem."""
    try:
        content = json.loads(path.read_bytes())
        by_id = defaultdict(list)
        for each in content["annotations"]:
            x, y, width, height = map(float, each["bbox"])
            by_id[each["image_id"]].append([x, y, x + width, y + height])
        return {PurePosixPath(each["file_name"]).stem: by_id[each["id"]] for each in content["images"]}
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path} cannot be read as TIGER's COCO file ({error!r}). Copy it again.") from None


def _annotation(mask: Path | None, boxes: list[list[float]]) -> Path:
    if not (mask and mask.is_file()):
        raise UserError(f"The mask {mask} is missing. It says where the cells were annotated.")
    return converted([mask.read_bytes(), repr(boxes).encode()], partial(_objects, mask, boxes))


def _objects(mask: Path, boxes: list[list[float]]) -> Objects:
    with Image.open(mask) as image:
        field = area_of(np.atleast_3d(np.asarray(image))[..., 0] > 0)
    centres = [shapely.Point((x + right) / 2, (y + bottom) / 2) for x, y, right, bottom in boxes]
    return [(FIELD, field), *((CELL, centre) for centre in centres)]
