"""`histobench view`, through HTTP."""

import shutil
from collections import Counter
from urllib.parse import urlsplit

import numpy as np
import pytest
import requests
import shapely
from PIL import Image

from histobench import slides
from histobench.api import Box, Size, Slide
from histobench.labels.maps import Map, write_map
from histobench.slides import nearest
from histobench.store import runs_in
from histobench.store.colours import ERRORS
from histobench.viewer.cases import tissue_of
from scenes import (
    call,
    edit,
    environment,
    load,
    run_on,
    save,
    viewing,
    wait_for,
    write_dataset,
    write_pyramid,
)
from viewed import in_colour, listed, ready, run_on_dots, scored_cases, whole


def assert_layers_add_up(address, out):
    cases, (entry, *_) = listed(address)
    for name, case in scored_cases(out).items():
        (found, *missed), (false, *_) = case.confusion
        rgba = whole(f"{cases[name]}/errors/{entry}", 64, 48)
        assert [in_colour(rgba, colour).sum() for colour in ERRORS] == [found, sum(missed), false]
        assert ready(f"{cases[name]}/errors/{entry}").json()["note"] == ""
        areas = Counter()
        for each in ready(f"{cases[name]}/errors/{entry}/geojson").json()["features"]:
            areas[each["properties"]["classification"]["name"]] += shapely.geometry.shape(each["geometry"]).area
        assert areas == {"tumour missed": sum(missed), "false tumour": false}


def test_a_cases_error_layers_and_outlines_add_up_to_its_record(address, runs):
    assert_layers_add_up(address, runs)


def test_under_folds_each_case_is_predicted_by_the_model_that_left_it_out(data):
    edit(data / "manifest.csv", "A,1.0,test", "A,1.0,train")
    run_on(data, "method=darkness", "budget=smoke", "split=kfold", "split.k=2")
    with viewing(data.parent / "runs") as (_, address):
        assert_layers_add_up(address, data.parent / "runs")


def test_a_second_cohort_is_shown_with_the_model_of_the_first(runs, tmp_path):
    other = write_dataset(tmp_path / "other", ["test"] * 2, seed=1)
    edit(other / "manifest.csv", "png,p", "png,other")
    run_on(other, f"from_run={runs / 'darkness'}")
    with viewing(tmp_path / "runs") as (_, address):
        assert_layers_add_up(address, tmp_path / "runs")


def test_nuclei_are_matched_missed_and_spurious_as_in_the_record(data):
    run_on_dots(data)
    with viewing(data.parent / "runs") as (_, address):
        cases, (entry,) = listed(address)
        url, recorded = f"{cases['images/5.png']}/errors/{entry}", scored_cases(data.parent / "runs")["images/5.png"]
        legend = {key["name"]: key["amount"] for key in ready(url).json()["legend"]}
        assert legend == {"matched": "3", "missed": "1", "spurious": "2"} and recorded.denominator == 3 + (1 + 2) / 2
        assert [in_colour(whole(url, 64, 48), colour).sum() / 36 for colour in ERRORS] == [3, 1, 2]
        saved = [each["properties"] for each in ready(url + "/geojson").json()["features"]]
        assert [each["classification"]["name"] for each in saved] == ["missed", "spurious", "spurious"]


def test_what_is_not_as_it_was_scored_is_refused_or_said_so(data, tmp_path):
    run_on(data, "method=darkness", "budget=smoke")
    edit(data / "manifest.csv", "p5,B,1.0", "p5,B,0.5")
    run = runs_in(tmp_path / "runs")[0]
    scored = run.read().evaluations[-1]
    next(case for case in scored.cases if case.name == "images/6.png").confusion[0].reverse()
    run.write(scored)
    save(data / "images/3.png", load(data / "images/3.png")[::-1])
    save(data / "masks/4.png", load(data / "masks/4.png")[:, ::-1])
    with viewing(tmp_path / "runs") as (_, address):
        cases, (entry,) = listed(address)
        for number in 3, 4, 5:
            assert "changed since it was scored" in ready(cases[f"images/{number}.png"]).json()["error"]
        assert "pixels count otherwise" in ready(f"{cases['images/6.png']}/errors/{entry}").json()["note"]


def test_another_tools_files_are_shown_as_they_were_scored_and_a_damaged_map_is_made_again(data, tmp_path):
    theirs = shutil.copytree(data / "masks", tmp_path / "theirs")
    run_on(data, "method=predictions", f"method.root={theirs}")
    with viewing(tmp_path / "runs", env=environment(HISTOBENCH_CACHE=str(tmp_path / "cache"))) as (_, address):
        cases, (entry,) = listed(address)
        before = whole(f"{cases['images/3.png']}/errors/{entry}", 64, 48)
        next(tmp_path.glob("cache/views/*.tif")).write_bytes(b"")
        assert before.any() and np.array_equal(whole(f"{cases['images/3.png']}/errors/{entry}", 64, 48), before)
        shutil.copy(theirs / "0.png", theirs / "4.png")
        assert "have changed" in ready(f"{cases['images/4.png']}/errors/{entry}").json()["error"]


def test_a_damaged_model_is_told_and_what_was_predicted_before_is_cached(data, tmp_path):
    run_on(data, "method=darkness", "budget=smoke", "seed=7")
    with viewing(tmp_path / "runs") as (_, address):
        cases, (entry,) = listed(address)
        assert ready(f"{cases['images/3.png']}/errors/{entry}").ok
    with viewing(tmp_path / "runs") as (_, address):
        cases, _ = listed(address)
        next(tmp_path.glob("runs/*/model/level.json")).write_text("1")
        assert requests.get(f"{cases['images/3.png']}/errors/{entry}").status_code == 200
        assert "damaged" in ready(f"{cases['images/4.png']}/errors/{entry}").json()["error"]


def test_it_wants_its_token_and_its_own_host_name_and_listens_on_loopback(address):
    parts = urlsplit(address)
    root, case = f"http://{parts.netloc}", next(iter(listed(address)[0].values())).removeprefix(address)
    for path in "", "lists", f"{case}/tissue/0/0/0":
        assert requests.get(address + path, headers={"Host": "localhost:1234"}).ok  # as through ssh -L
        assert requests.get(address + path, headers={"Host": "elsewhere.example"}).status_code == 400
        assert {requests.get(f"{root}/{start}{path}").status_code for start in ("", "0" * 32 + "/", "é/")} == {403}
    assert parts.hostname == "127.0.0.1"  # as the listening socket tells it


def test_the_browser_is_started_with_a_ticket_that_works_once(runs, tmp_path):
    opener = tmp_path / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/draft; mv {tmp_path}/draft {tmp_path}/opened\n')
    opener.chmod(0o700)
    with viewing(runs, "--port", "0", env=environment(BROWSER=str(opener))) as (_, address):
        wait_for((tmp_path / "opened").exists)
        ticket = (tmp_path / "opened").read_text().strip()
        assert urlsplit(address).path.strip("/") not in ticket
        assert requests.get(ticket).url == address and requests.get(ticket).status_code == 403


def test_an_export_or_a_port_in_use_is_refused(runs, address, tmp_path, capsys):
    assert call("view", runs, "--port", urlsplit(address).port) == 1 and "cannot be used" in capsys.readouterr().err
    assert call("board", runs, "--export", tmp_path) == 0
    assert call("view", tmp_path) == 1 and "An export has the scores alone" in capsys.readouterr().err


@pytest.mark.parametrize("grid", [Size(2100, 600), Size(525, 150), Size(132, 38), Size(4200, 1200)])
def test_a_map_reads_back_on_each_of_its_levels_and_on_a_finer_grid(tmp_path, grid):
    size, values = Size(2100, 600), np.random.default_rng(0).integers(0, 256, (600, 2100, 5), np.uint8)
    values[:, 400:1700] = 0

    def read(box, on):
        return values[np.ix_(*nearest(box, on, size))]

    write_map(tmp_path / "map.tif", read, size, 1)
    box = Box(3, 5, grid.width - 3, grid.height - 9)
    assert np.array_equal(Map(tmp_path / "map.tif").read(box, grid), read(box, grid))


def test_a_slide_without_a_coarse_level_is_shown_alike_from_its_overview(tmp_path, monkeypatch):
    for module, limit in (slides.slide, "WHOLE_PIXELS"), (slides.overviews, "COARSE_PIXELS"):
        monkeypatch.setattr(module, limit, 1000)
    monkeypatch.setattr(slides.overviews, "SIDE_PX", 300)
    rgb = np.asarray(
        Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 8, 3), np.uint8)).resize((1000, 700))
    )
    slide, box = Slide(write_pyramid(tmp_path / "slide.tif", rgb, shrinks=[1]), 1), Box(20, 10, 200, 150)
    assert slides.overview_of(slide).size == (300, 210)
    assert 0 < np.abs(tissue_of(slide, box, 4).astype(int) - slide.read(box, 4)).mean() < 2
    assert np.array_equal(tissue_of(slide, box, 2), slide.read(box, 2))
