"""`histobench view` in headless Chromium."""

import json
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect
from skimage.color import deltaE_cie76, rgb2lab

from histobench.store import runs_in
from histobench.store.colours import ERRORS, class_colours
from scenes import (
    assert_no_words_overprint,
    edit,
    environment,
    histobench,
    load,
    program,
    run_on,
    save,
    viewing,
    write_dataset,
)
from viewed import HOSTILE, in_colour, listed, ready, run_on_dots, scored_cases, whole

LONG = "invasive carcinoma of no special type and its lobular variants", "tumour-associated stroma with lymphocytes"


@pytest.fixture
def visit(browser):
    """Fails the test if the page asks another server for anything, logs an error or raises a dialog.

    The browser logs each request that is refused, so a test of a refusal says that it expects one.
    """
    events = []

    def open_page(address, width=1280, refused=False):
        page = browser.new_page(viewport={"width": width, "height": 800})
        for event in ["pageerror", "dialog", *([] if refused else ["console"])]:
            page.on(event, lambda happened: events.append(happened))
        own = address.partition("#")[0], "data:", "blob:"
        page.on("request", lambda request: request.url.startswith(own) or events.append(request))
        page.goto(address)
        return page

    expect.set_options(timeout=60_000)
    yield open_page
    assert not events
    for context in browser.contexts:
        context.close()


def test_find_the_worst_case_zoom_into_it_and_go_back(visit, address, runs):
    page, cases = visit(address), scored_cases(runs).values()
    worst, second, *_ = sorted(cases, key=lambda case: case.numerator / case.denominator)
    expect(page.locator("#name")).to_have_text(worst.name)
    expect(page.locator(".legend").last).to_contain_text(f"Dice {worst.numerator / worst.denominator:.3f}")
    page.keyboard.press("-")
    expect(page.locator(".leaflet-control-scale-line")).to_have_text(["20 µm"] * 2)
    page.locator(".map").last.dblclick(position={"x": 150, "y": 300})
    expect(page.locator(".leaflet-control-scale-line")).to_have_text(["10 µm"] * 2)
    page.wait_for_url(at := re.compile(r"at=\d+_\d+_(2\.\d+)"))
    bar_px = page.locator(".leaflet-control-scale-line").first.bounding_box()["width"]
    assert bar_px == pytest.approx(10 * 2 ** float(at.search(page.url)[1]), abs=1)  # a pixel of the slide is 1 µm
    first, last = (
        each.locator(".tissue img").first.bounding_box()["x"] - each.bounding_box()["x"]
        for each in page.locator(".map").all()
    )
    assert abs(first - last) <= 1
    zoomed = page.url
    page.keyboard.press("n")
    expect(page.locator("#name")).to_have_text(second.name)
    page.go_back()
    expect(page.locator("#name")).to_have_text(worst.name)
    assert page.url == zoomed
    page.keyboard.press("o")
    expect(page.locator(".overlay").first).to_have_css("opacity", "0")
    expect(visit(page.url).locator(".overlay").first).to_have_css("opacity", "0")


def test_put_two_entries_side_by_side_sort_by_their_disagreement_and_save_it(visit, address, runs, tmp_path):
    page = visit(address)
    page.select_option("#b", label=HOSTILE)
    expect(page.locator(".legend b")).to_have_count(2)
    assert page.locator(".entry:visible option:checked").all_text_contents() == ["darkness", HOSTILE]
    page.select_option("#sort", "disagreement")
    expect(page.locator("#count")).to_have_text("5 of 6 cases.")
    # `constant` calls everything tumour, so they disagree wherever `darkness` does not.
    areas = {name: sum(row[-1] for row in case.confusion) / 1e6 for name, case in scored_cases(runs).items()}
    rows = [row.split("\t") for row in page.locator("#cases tbody tr").all_inner_texts()]
    assert [(f"images/{row[0]}", row[2]) for row in rows] == [
        (name, f"{areas[name]:#.2g}") for name in sorted(areas, key=areas.get, reverse=True)
    ]
    page.select_option("[name=grade]", "1")
    expect(page.locator("#cases tbody a")).to_have_text(["3.png", "6.png"])
    with page.expect_download() as saved:
        page.click("#pdf")
    text = subprocess.check_output([program("pdftotext"), saved.value.path(), "-"], text=True)
    assert all(words in text for words in ("Truth", "Errors of darkness", HOSTILE, "false tumour", "10 µm"))


def test_a_phone_shows_it_without_scrolling_sideways(visit, address):
    page = visit(address, width=390)
    expect(page.locator(".legend b")).to_be_visible()
    assert (
        page.evaluate("document.documentElement.scrollWidth") <= 390
        and page.locator(".map").first.bounding_box()["width"] > 340
    )


def test_it_opens_a_folder_that_predict_wrote(visit, runs, tmp_path):
    slide, run = shutil.copy(runs.parent / "data/images/5.png", tmp_path), next(runs.glob("darkness*"))
    assert histobench("predict", run, slide, "--mpp", 1, "--probabilities", "--out", tmp_path / "maps").returncode == 0
    with viewing(tmp_path / "maps") as (_, address):
        cases, (entry,) = listed(address)
        shown = whole(f"{cases['5.png']}/prediction/{entry}", 64, 48)[..., 3] > 0
        assert shown.any() and np.array_equal(shown, np.array(Image.open(tmp_path / "maps/5.mask.tif")) == 1)
        page = visit(address)
        page.click("#add")
        expect(page.locator(".legend").last).to_contain_text("Score for tumour")
        page.close()
        shutil.copy(runs.parent / "data/images/4.png", slide)
        assert "has changed" in ready(f"{cases['5.png']}/prediction/{entry}").json()["error"]


def swatches(panel):
    expect(panel.locator(".legend i").first).to_be_visible()
    return set(panel.locator(".legend i").evaluate_all("all => all.map(each => each.style.background)"))


@pytest.fixture(scope="module")
def lumps(tmp_path_factory):
    """In each image, one dark lump covers two nuclei and matches neither. Its parts touch only by a corner."""
    data = write_dataset(tmp_path_factory.mktemp("lumps") / "data")
    (data / "dataset.yaml").write_text("task: nuclei\ntarget: nucleus\nclasses: {rest: [0], nucleus: [1]}\n")
    (data.parent / "theirs").mkdir()
    for index in range(8):
        mask, lump = np.zeros((48, 64), np.uint8), np.zeros((48, 64), np.uint16)
        mask[10:18, 10 + index : 18 + index] = mask[10:18, 24 + index : 32 + index] = 1
        lump[5:25, 5:45] = lump[25, 45] = 7
        lump[30:36, 5:11] = 7 + 255
        save(data / f"masks/{index}.png", mask), save(data.parent / f"theirs/{index}.png", lump)
    run_on(data, "method=predictions", f"method.root={data.parent / 'theirs'}")
    with viewing(data.parent / "runs") as (_, address):
        yield address


def test_a_missed_nucleus_shows_under_a_spurious_one(visit, lumps):
    page = visit(lumps)
    expect(page.locator(".legend").last).to_contain_text("missed 2")
    tile = page.locator(".overlay img[src*=errors]").first.evaluate("tile => tile.src")
    rgba = whole(tile.rsplit("/", 3)[0], 64, 48)
    _, missed, spurious = (in_colour(rgba, colour) for colour in ERRORS)
    assert missed[10:18, :22].sum() >= 16 and missed[10:18, 26:].sum() >= 16 and spurious[10:18].sum() > 200


def test_saved_nuclei_are_as_many_as_the_legend_counts(visit, lumps):
    page = visit(lumps)
    expect(page.locator(".legend").last).to_contain_text("missed 2spurious 2")
    with page.expect_download() as saved:
        page.locator(".geojson:visible").click()
    features = json.loads(saved.value.path().read_text())["features"]
    assert Counter(each["properties"]["classification"]["name"] for each in features) == {"missed": 2, "spurious": 2}


def test_a_mask_that_is_edited_while_the_viewer_runs_is_refused(visit, data, tmp_path):
    run_on(data, "-m", "method=darkness,constant", "budget=smoke")
    with viewing(tmp_path / "runs", env=environment(HISTOBENCH_CACHE=str(tmp_path / "cache"))) as (_, address):
        page = visit(address, refused=True)
        expect(page.locator(".legend b")).to_be_visible()
        mask = data / page.locator("#name").inner_text().replace("images", "masks")
        save(mask, load(mask)[:, ::-1])
        page.select_option("#a", label="constant")
        expect(page.locator(".legend").last).to_contain_text("changed since it was scored")


def test_no_class_has_a_colour_like_an_errors(visit, address):
    panels = visit(address).locator(".panel")
    assert swatches(panels.first).isdisjoint(swatches(panels.last))
    classes, errors = (
        rgb2lab(np.array([ImageColor.getrgb(colour) for colour in colours]) / 255)
        for colours in (class_colours(list(map(str, range(30))), "0"), ERRORS)
    )
    assert deltaE_cie76(classes[:, None], errors).min() > 25


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Long names of classes, files of one name in each patient's folder, and two seeds."""
    data = write_dataset(tmp_path_factory.mktemp("awkward") / "data")
    (data / "dataset.yaml").write_text(f"target: {LONG[0]}\nclasses: {{{LONG[0]}: [1], {LONG[1]}: [2]}}\nignore: [0]\n")
    for index in range(8):
        (data / f"P0{index}").mkdir()
        (data / f"images/{index}.png").rename(data / f"P0{index}/roi1.png")
        edit(data / "manifest.csv", f"images/{index}.png", f"P0{index}/roi1.png")
    run_on(data, "-m", "method=darkness", "budget=smoke", "seed=0,1")
    for run in runs_in(data.parent / "runs"):  # so that each legend ends in a warning
        scored = run.read().evaluations[-1]
        for case in scored.cases:
            case.confusion[0].reverse()
        run.write(scored)
    with viewing(data.parent / "runs") as (_, address):
        yield address


@pytest.mark.parametrize("width", [1280, 1536])
def test_the_whole_legend_shows_on_the_screen_and_in_a_saved_figure(visit, awkward, width):
    page = visit(awkward, width)
    page.click("#add")
    expect(page.locator(".legend").nth(1)).to_contain_text("pixels count otherwise")
    expect(page.locator(".legend").last).to_contain_text(LONG[0])
    assert page.locator(".legend span").evaluate_all("""all => all.every(span => {
        const [own, around] = [span, span.closest(".panel")].map(each => each.getBoundingClientRect());
        const legend = span.parentNode;
        return legend.scrollHeight <= legend.clientHeight && own.right <= around.right + 1 && own.bottom <= innerHeight;
    })""")
    with page.expect_download() as saved:
        page.click("#pdf")
    assert_no_words_overprint(saved.value.path())


def test_cases_of_one_file_name_and_seeds_of_one_entry_have_names_that_differ(visit, awkward):
    page = visit(awkward)
    expect(page.locator("#cases tbody a")).to_have_count(5)
    assert sorted(page.locator("#cases tbody a").all_inner_texts()) == [f"P0{index}/roi1.png" for index in range(3, 8)]
    assert [name[:6] for name in page.locator("#a option").all_inner_texts()] == ["seed 0", "seed 1"]


def test_an_address_and_back_win_over_find_and_a_dropped_entry_is_told(visit, address):
    page = visit(address)
    expect(page.locator(".legend b")).to_be_visible()
    first, name = page.url, page.locator("#name").inner_text()
    other = next(each for each in ("images/6.png", "images/7.png") if each != name)
    for go_to_the_first in page.go_back, lambda: page.goto(first):
        page.fill("#find", other)
        expect(page.locator("#name")).to_have_text(other)
        go_to_the_first()
        expect(page.locator("#name")).to_have_text(name)
    page.goto(re.sub(r"\ba=\w+", "a=dropped", first))
    expect(page.locator("#problem")).to_contain_text("The entry that this address names is not here")


def test_the_case_stays_while_disagreements_fill_in_and_swapped_entries_keep_their_panels(visit, address):
    page = visit(address)
    page.select_option("#b", label=HOSTILE)
    expect(page.locator(".legend b")).to_have_count(2)
    page.keyboard.press("n")
    name = page.locator("#name").inner_text()
    page.select_option("#sort", "disagreement")
    expect(page.locator("#cases th").last).to_have_text("Disagree, mm²")
    expect(page.locator("#count")).to_have_text("5 of 6 cases.")
    assert page.locator("#name").inner_text() == name
    page.select_option("#a", label=HOSTILE)
    expect(page.locator(".entry:visible option:checked")).to_have_text([HOSTILE, "darkness"])
    expect(page.locator("#b option:checked")).to_have_text("darkness")


def test_another_list_opens_on_its_own_entries(visit, runs, tmp_path):
    out, other = shutil.copytree(runs, tmp_path / "runs"), write_dataset(tmp_path / "other", seed=1)
    edit(other / "dataset.yaml", "name: toy", "name: zoo")
    run_on(other, "method=constant")
    with viewing(out) as (_, address):
        page = visit(address)
        page.select_option("#b", label=HOSTILE)
        expect(page.locator(".legend b")).to_have_count(2)
        page.select_option("#list", index=1)
        expect(page.locator(".entry:visible option:checked")).to_have_text(["constant"])
        expect(page.locator(".legend b")).to_have_count(1)
        assert not page.locator("#problem").inner_text()
        page.close()


def test_a_tile_that_fails_is_told(visit, address):
    page = visit(address, refused=True)
    expect(page.locator(".legend b")).to_be_visible()
    page.route(re.compile(r"/errors/\w+/\d"), lambda route: route.fulfill(status=400, json={"error": "No room."}))
    page.keyboard.press("n")
    expect(page.locator(".failure").last).to_have_text("A part of this picture could not be drawn. No room.")


def test_of_predicts_folder_it_shows_single_nuclei_and_a_slide_that_failed(visit, data, tmp_path):
    run_on_dots(data)
    (tmp_path / "broken.png").write_text("no picture")
    arguments = next(tmp_path.glob("runs/darkness*")), data / "images/5.png", tmp_path / "broken.png", "--mpp", 1
    assert histobench("predict", *arguments, "--out", tmp_path / "maps").returncode == 1
    with viewing(tmp_path / "maps") as (_, address):
        page = visit(address, refused=True)
        expect(page.locator(".legend").last).to_have_text("nucleus 5")
        cases, (entry,) = listed(address)
        assert (whole(f"{cases['data/images/5.png']}/prediction/{entry}", 64, 48)[..., 3] > 0).sum() == 5 * 36
        page.click("#cases a:text('broken.png')")
        expect(page.locator("#problem")).to_contain_text("`histobench predict` failed on this slide")


def test_the_worst_case_by_an_error_is_the_one_with_the_highest(visit, data, tmp_path):
    edit(data / "dataset.yaml", "ignore", "biomarkers: {load: {share: [tumour]}}\nignore")
    run_on(data, "method=constant")
    with viewing(tmp_path / "runs", "--no-browser", "--score", "load_error") as (_, address):
        page = visit(address)
        page.select_option("#sort", "lowest")
        expect(page.locator("#cases tbody a")).to_have_text([f"{index}.png" for index in range(3, 8)])
        expect(page.locator("#cases tbody tr").first).to_contain_text(f"{42 / 64:.3f}")
