"""The viewer's addresses. All lie under a secret one, because the pictures are of patients' tissue."""

import dataclasses
import io
import secrets
import time
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

import cv2
import flask
import numpy as np
import pydantic
from flask import request
from flask.typing import ResponseReturnValue as Response
from xstatic.pkg import leaflet

from histobench.api import Box, Slide, UserError
from histobench.viewer import saving
from histobench.viewer.cases import CaseList, Kind, NotReady, ShownCase, tissue_of
from histobench.viewer.drawing import disagreement_mm2, painted

TILE_PX, ZOOMS = 256, range(-20, 5)
"""At zoom 0, a tile's pixels are the slide's. Each step doubles them."""
MAX_PANELS, ANSWER_S = 6, 0.5
KINDS = "any(truth, prediction, probability, errors)"
TILE = "<int(signed=True):zoom>/<int:column>/<int:row>"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # tissue must not stay in the browser's cache
}


class FigureRequest(pydantic.BaseModel):
    box: tuple[int, int, int, int]
    panels: Annotated[
        list[tuple[Kind | Literal["tissue"], str, str]], pydantic.Field(min_length=1, max_length=MAX_PANELS)
    ]
    """Each one's kind, entry and title."""
    opacity: Annotated[float, pydantic.Field(ge=0, le=1)]
    outline: bool
    caption: str = ""


class DisagreementRequest(pydantic.BaseModel):
    a: str
    b: str
    cases: list[str]


def make_app(lists: Sequence[CaseList], token: str, tickets: set[str]) -> flask.Flask:
    """A ticket leads to the token once. It can go on a browser's command line, which other users can read."""
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=["localhost", "127.0.0.1"], MAX_CONTENT_LENGTH=2**24)
    app.register_blueprint(_pages(lists), url_prefix=f"/{token}")

    @app.before_request
    def admit() -> Response | None:
        given = request.path.split("/")[1]
        if given in tickets:
            tickets.discard(given)
            return flask.redirect(f"/{token}/")
        if not secrets.compare_digest(given.encode(), token.encode()):
            return "Open the whole address that `histobench view` printed.", 403
        return None

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    app.register_error_handler(NotReady, lambda waiting: (waiting.progress, 202))
    for refusal in UserError, OSError, pydantic.ValidationError:
        app.register_error_handler(refusal, lambda error: ({"error": str(error)}, 400))
    return app


def _pages(lists: Sequence[CaseList]) -> flask.Blueprint:
    pages = flask.Blueprint("viewer", __name__, static_folder="static")
    cases = {case.id: case for each in lists for case in each.cases}

    @pages.url_value_preprocessor
    def find_case(endpoint: str | None, values: dict[str, Any] | None) -> None:
        if values and "case" in values:
            values["case"] = cases.get(values["case"]) or flask.abort(404)

    @pages.get("/")
    def page() -> Response:
        return pages.send_static_file("index.html")

    @pages.get("/page.css")
    def style() -> Response:
        content = files("histobench.board").joinpath("templates/page.css").read_bytes()
        return flask.Response(content, mimetype="text/css")

    @pages.get("/leaflet/<path:name>")
    def library(name: str) -> Response:
        return flask.send_from_directory(leaflet.BASE_DIR, name)

    @pages.get("/lists")
    def listing() -> Response:
        return [vars(each) | {"entries": [*each.entries.items()], "cases": [*map(_row, each.cases)]} for each in lists]

    @pages.get("/cases/<case>")
    def geometry(case: ShownCase) -> Response:
        slide = case.slide()
        return {**slide.size._asdict(), "mpp": slide.mpp}

    @pages.get(f"/cases/<case>/tissue/{TILE}")
    def tissue(case: ShownCase, zoom: int, column: int, row: int) -> Response:
        slide = case.slide()
        if zoom > 0:
            flask.abort(404)
        rgb = tissue_of(slide, *_tile(slide, zoom, column, row))
        return _picture("jpeg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), cv2.IMWRITE_JPEG_QUALITY, 92)

    @pages.get(f"/cases/<case>/<{KINDS}:kind>/<entry>")
    def overlay(case: ShownCase, kind: Kind, entry: str) -> Response:
        shown = case.overlay(kind, entry, "later" if "later" in request.args else "now")
        box = shown.labelled and dataclasses.astuple(shown.labelled.scaled(shown.map.size, case.slide().size))
        return {"legend": [key._asdict() for key in shown.legend], "note": shown.note, "labelled": box}

    @pages.get(f"/cases/<case>/<{KINDS}:kind>/<entry>/{TILE}")
    def overlay_tile(case: ShownCase, kind: Kind, entry: str, zoom: int, column: int, row: int) -> Response:
        slide = case.slide()
        box, mpp = _tile(slide, zoom, column, row)
        rgba = painted(case.overlay(kind, entry), box, slide.size_at(mpp), "outline" in request.args)
        return _picture("png", cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))

    @pages.get("/cases/<case>/errors/<entry>/geojson")
    def errors(case: ShownCase, entry: str) -> Response:
        content = saving.errors_geojson(case.slide(), case.overlay("errors", entry), case.has_objects)
        return flask.Response(content, mimetype="application/geo+json")

    @pages.post("/cases/<case>/figure.<any(png, pdf):kind>")
    def figure(case: ShownCase, kind: str) -> Response:
        asked = FigureRequest.model_validate_json(request.data)
        panels = [(title, None if own == "tissue" else case.overlay(own, entry)) for own, entry, title in asked.panels]
        drawn = saving.figure(case.slide(), Box(*asked.box), panels, asked.opacity, asked.outline, asked.caption, kind)
        return flask.send_file(io.BytesIO(drawn), download_name=f"figure.{kind}")

    @pages.post("/disagreement")
    def disagreement() -> Response:
        """Answers with the cases that are ready, and orders the next of the others."""
        asked = DisagreementRequest.model_validate_json(request.data)
        began = time.monotonic()
        areas: dict[str, float | None] = {}
        for case in (cases[name] for name in asked.cases if name in cases):
            try:
                areas[case.id] = _disagreement(case, asked.a, asked.b)
            except NotReady:
                pass
            except UserError:  # its panel tells why
                areas[case.id] = None
            if time.monotonic() - began > ANSWER_S:
                break
        return areas

    return pages


@cache
def _disagreement(case: ShownCase, a: str, b: str) -> float:
    overlays, waiting = [], []
    for entry in a, b:
        try:
            overlays.append(case.overlay("prediction", entry, "later"))
        except NotReady as error:
            waiting.append(error)
    if waiting:
        raise waiting[0]
    return disagreement_mm2(overlays[0], overlays[1], case.slide().area_mm2)


def _row(case: ShownCase) -> dict[str, Any]:
    return {each.name: getattr(case, each.name) for each in dataclasses.fields(ShownCase)}


def _tile(slide: Slide, zoom: int, column: int, row: int) -> tuple[Box, float]:
    """Its box, cut to the slide, and its resolution."""
    if zoom not in ZOOMS:
        flask.abort(404)
    mpp = slide.mpp / 2**zoom
    box = Box(column * TILE_PX, row * TILE_PX, TILE_PX, TILE_PX).clipped(Box(0, 0, *slide.size_at(mpp)))
    if not box.area:
        flask.abort(flask.Response(status=204))
    return box, mpp


def _picture(kind: str, pixels: np.ndarray, *options: int) -> Response:
    return flask.Response(cv2.imencode(f".{kind}", pixels, options)[1].tobytes(), mimetype=f"image/{kind}")
