"""What the viewer serves, for its tests."""

import io

import numpy as np
import requests
from PIL import ImageColor

from scenes import (
    load,
    records_of,
    run_on,
    save,
    wait_for,
)

HOSTILE = "<img src=x onerror=alert(1)>"


def ready(url):
    answers = []
    wait_for(
        lambda: answers.append(requests.get(url, headers={"Connection": "close"})) or answers[-1].status_code != 202
    )
    return answers[-1]


def whole(url, width, height):
    """At the slide's own pixels, put together from tiles."""
    assert ready(url).ok, ready(url).text
    tiles = [
        [load(io.BytesIO(requests.get(f"{url}/0/{x}/{y}").content)) for x in range(-(-width // 256))]
        for y in range(-(-height // 256))
    ]
    return np.vstack(list(map(np.hstack, tiles)))


def scored_cases(out, method="darkness"):
    (record,) = (each for each in records_of(out) if each.model.recipe.method.name == method)
    return {
        case.name: case
        for each in record.evaluations
        if each.split == "test" or each.out_of_fold
        for case in each.cases
    }


def listed(address):
    (found,) = requests.get(address + "lists").json()
    return {case["name"]: f"{address}cases/{case['id']}" for case in found["cases"]}, [
        each for each, _ in found["entries"]
    ]


def in_colour(rgba, colour):
    """An object's edge is half as bright."""
    rgb = np.array(ImageColor.getrgb(colour))
    return (rgba[..., 3] > 0) & ((rgba[..., :3] == rgb).all(axis=2) | (rgba[..., :3] == rgb // 2).all(axis=2))


def run_on_dots(data):
    """Of four nuclei in each image, `darkness` finds three, and two that are not there."""
    (data / "dataset.yaml").write_text(
        "name: dots\ntask: nuclei\ntarget: nucleus\nclasses:\n  rest: [0]\n  nucleus: [1]\n"
    )
    for index in range(8):
        mask, rgb = np.zeros((48, 64), np.uint8), np.random.default_rng(index).integers(215, 235, (48, 64, 3), np.uint8)
        for left in 2, 12, 22, 32:
            mask[4 + index : 10 + index, left : left + 6] = 1
        for left in 2, 12, 22, 42, 52:
            rgb[4 + index : 10 + index, left : left + 6] = 30
        save(data / f"images/{index}.png", rgb), save(data / f"masks/{index}.png", mask)
    run_on(data, "method=darkness", "budget=smoke", "augment=none")
