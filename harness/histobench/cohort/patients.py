"""Whose images these are, guessed from their names."""

import re
from collections.abc import Sequence
from pathlib import Path

from histobench.labels import annotation_stem

FEWEST = 3
"""A split needs this many patients. With fewer, the shared number is a year or a study's."""


def guess_patients(images: Sequence[Path]) -> dict[Path, str]:
    """Images whose names agree up to their first number are one patient's, as P12_a.png and P12_b.png are.

    Joining two patients by mistake costs a little certainty. Parting one in two inflates every score.
    """
    paths = [image.with_name(annotation_stem(image)).as_posix() for image in images]
    bare = [re.sub(r"^\D*/", "", path) for path in paths]  # without folders such as `train` or `images`
    names = bare if len(set(bare)) == len(bare) else paths
    for numbers in range(1, max((len(re.findall(r"\d+", name)) for name in names), default=0) + 1):
        patients = [found[0] if (found := re.match(rf"(\D*\d++){{{numbers}}}", name)) else name for name in names]
        if len(set(patients)) >= FEWEST:
            return dict(zip(images, patients, strict=True))
    return dict(zip(images, names, strict=True))
