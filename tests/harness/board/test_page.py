"""The page in headless Chromium, and the other files, with names that try to be code."""

import csv
import itertools
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from skimage.color import deltaE_cie76, rgb2lab

from histobench.api import Classes, Report
from histobench.board.publish import export_results, write_results
from histobench.inspection.pictures import OPACITY
from histobench.literals import literal
from histobench.store import palette_of
from histobench.studies.report import write_report
from made_up import case, store
from scenes import ROOT, board_of, call, edit, histobench, program, run_on, write_dataset

NAMES = ["<script>alert(1)</script>", "=1+1", "a_b%", r"x|y\input{z} $&#^~ [1](b) *c*", "Zoë Łódź 乳腺"]
PRIVATE = "Smith", "secret folder", "images/3", "base64", "no luck"


@pytest.fixture
def visit(browser):
    """Opens a board's page, and fails the test if it asks for anything else, logs an error or raises a dialog."""
    events = []

    def open_page(out, width=1280):
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        for event in "pageerror", "dialog", "console":
            page.on(event, lambda happened: events.append(happened))
        page.on(
            "request",
            lambda request: (
                request.url.startswith("data:") or request.is_navigation_request() or events.append(request)
            ),
        )
        page.goto((out / "index.html").as_uri())
        return page

    yield open_page
    assert not events


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("real") / "secret folder")
    edit(data / "manifest.csv", "png,p", "png,Smith")
    sweep = "method=constant,darkness,faulty", "methods.faulty.fault=raise", "methods.darkness.rate=0.25"
    run_on(data, "-m", *sweep, "augment=none", "seed=0,1", "budget=smoke", "metrics=robustness", succeeds=False)
    return data.parent / "runs"


@pytest.fixture
def hostile(tmp_path):
    for index, name in enumerate(NAMES):
        cases = [case(each, 50 - 9 * index + number, 9, 9, site=each) for number, each in enumerate(NAMES)]
        store(tmp_path, name, cases, dataset=NAMES[0], classes=NAMES[1:3], target=NAMES[1], predict_s=9 - index)
    write_results(tmp_path)
    return tmp_path


def shown(page):
    return page.locator(".board tbody tr:visible .name").all_inner_texts()


def test_the_board_sorts_and_filters(visit, real):
    page = visit(real)
    assert shown(page) == ["darkness", "constant", "faulty", "faulty"]
    page.click("th.score")
    assert shown(page) == ["constant", "darkness", "faulty", "faulty"]
    page.click("th.score")
    assert shown(page)[:2] == ["darkness", "constant"]
    page.fill("input", "FAILED")
    assert shown(page) == ["faulty", "faulty"]


def test_an_entry_opens_with_its_cases_curves_and_a_command_that_repeats_it(visit, real):
    page = visit(real)
    assert page.locator(".interval i").count() == page.locator(".plot circle").count() == 2
    assert page.locator(".shifts td.loss").count() == 20
    page.click(".board a:text('darkness')")
    entry = page.locator("details[open]")
    assert entry.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [64] * 12
    assert entry.locator(".curve path").count() == 2 and entry.locator(".confusion .heat").count() == 6
    _, *arguments = shlex.split(entry.locator("pre").inner_text())
    assert histobench(*arguments, cwd=real.parent).stderr.count("already done") == 2


def test_no_label_of_a_crowded_plot_covers_another(visit, tmp_path):
    write_results(shutil.copytree(ROOT / "leaderboards/tiger", tmp_path / "board"))
    labels = visit(tmp_path / "board").locator("#b1 .plot a text")
    boxes = labels.evaluate_all("all => all.map(each => each.getBBox()).map(b => [b.x, b.y, b.width])")
    assert labels.last.text_content().startswith("1. ") and len(boxes) > 10
    for (x, y, width), (other_x, other_y, other_width) in itertools.combinations([box for box in boxes if box[2]], 2):
        assert abs(y - other_y) >= 13 or x + width <= other_x or other_x + other_width <= x


def test_a_narrow_window_shows_the_scores_and_does_not_scroll_sideways(visit, real, hostile):
    for out in hostile, real:
        page = visit(out, width=375)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    score = page.locator("td.score").first.bounding_box()
    assert score["x"] + score["width"] <= 375


def test_on_a_phone_the_names_stay_beside_whatever_is_scrolled_to(visit, real):
    page = visit(real, width=390)
    page.locator(".scroll").first.evaluate("box => box.scrollLeft = box.scrollWidth")
    name, last = (
        page.locator(f".board tbody tr:first-child td{each}").bounding_box() for each in (".name", ":last-child")
    )
    assert 0 <= name["x"] < name["x"] + name["width"] <= last["x"] < last["x"] + last["width"] <= 390


@pytest.mark.parametrize("way", ["landscape", "portrait"])
def test_every_column_is_printed_on_a4(visit, tmp_path, way):
    write_results(out := shutil.copytree(ROOT / "leaderboards/tiger", tmp_path / "board"))
    page = visit(out)
    page.add_style_tag(content=f"@page {{ size: A4 {way}; }}")
    cells = page.locator(".board :is(th, tbody tr:first-child td)").all_inner_texts()
    page.pdf(path=tmp_path / "board.pdf", prefer_css_page_size=True)
    printed = subprocess.check_output([program("pdftotext"), tmp_path / "board.pdf", "-"], text=True)
    assert len(cells) >= 2 * 14 and not [word for cell in cells for word in cell.split() if word not in printed]


def test_the_page_is_dark_on_a_dark_screen_and_light_on_paper(visit, real):
    page, paper = visit(real), "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) == "rgb(20, 24, 31)"
    page.emulate_media(color_scheme="dark", media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"


def test_back_from_a_study_finds_the_filter_and_the_order_again(visit, real, tmp_path):
    out = shutil.copytree(real, tmp_path / "runs")
    write_report(
        out / "studies/tune", Report("Tuning", [], {"Trials": [{"val_score": 0.5, "fit_s": 2, "method.lr": 1}]})
    )
    write_results(out)
    page = visit(out)
    page.fill("input", "cpu")
    page.click("th.score")
    page.click("text=Study: tune")
    assert page.locator("th").all_inner_texts() == ["Val score", "Fit (seconds)", "method.lr"]
    page.go_back()
    assert shown(page) == ["constant", "darkness"] and page.input_value("input") == "cpu"


def test_a_picture_is_enlarged_and_every_column_is_explained(visit, real):
    page = visit(real)
    assert page.locator("dt").all_text_contents() == page.locator(".board th").all_text_contents()
    assert len(set(page.locator("dd").all_text_contents())) == page.locator("dt").count()
    page.click(".board a:text('darkness')")
    small = page.locator("details[open] img").first
    small.click()
    assert page.locator("dialog img").first.bounding_box()["width"] > 1.5 * small.bounding_box()["width"]


def test_the_page_tells_of_a_damaged_run(real, tmp_path):
    out = shutil.copytree(real, tmp_path / "runs")
    (damaged := next(out.glob("constant*/record.json"))).write_text("{")
    page = write_results(out)[1].read_text()
    assert f"The run {damaged.parent.name} is damaged" in page
    page = write_results(out, anonymous=True)[1].read_text()
    assert f"The run {damaged.parent.name} is damaged" in page and str(tmp_path) not in page


def test_two_boards_of_one_data_set_have_titles_of_their_own_with_dates(data):
    edit(data / "manifest.csv", "A,1.0,test", "A,1.0,train")
    for k in 2, 3:
        run_on(data, "method=constant", "split=kfold", f"split.k={k}")
    titles = [summary.title for summary in write_results(data.parent / "runs")[0].summaries]
    assert sorted(re.search(r"split.k=(\d), \d+ \w+ \d{4}", title)[1] for title in titles) == ["2", "3"]


def test_a_check_that_fails_takes_back_the_page_that_found_no_problems(data):
    arguments = "check", "dataset=folder", f"dataset.root={data}", f"out={data.parent}"
    page = data.parent / "check/index.html"
    assert call(*arguments) == 0 and "no problems" in page.read_text()
    edit(data / "dataset.yaml", "target: tumour", "target: tumor")
    assert call(*arguments) == 1 and "no problems" not in page.read_text() and "tumor" in page.read_text()


def test_each_class_shows_on_fat_and_on_eosin():
    colours = palette_of(Classes.of({str(code): [code] for code in range(8)}, "0"))[:8]
    for tissue in (245, 243, 245), (225, 160, 200):
        tinted = OPACITY * colours + (1 - OPACITY) * np.array(tissue)
        assert deltaE_cie76(rgb2lab(tinted / 255), rgb2lab(np.array(tissue) / 255)).min() > 12


def test_no_images_leaves_out_pixels_names_and_paths_and_changes_no_number(real, tmp_path):
    out = shutil.copytree(real, tmp_path / "runs")
    assert all(word in (out / "index.html").read_text() for word in ("Smith", "secret folder", "base64", "no luck"))
    before = board_of(out)
    assert histobench("board", out, "--no-images").returncode == 0
    for file in out.glob("*.*"):
        assert not file.is_file() or not any(word in file.read_text() for word in PRIVATE)
    assert [row | {"reason": ""} for row in board_of(out)] == [row | {"reason": ""} for row in before]


def test_an_export_is_anonymous_rebuilds_its_own_tables_and_overwrites_no_run(real, tmp_path):
    before = {path: path.read_bytes() for path in real.glob("*/record.json")}
    assert histobench("board", real, "--export", tmp_path).returncode == 0
    files = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert {path.suffix for path in files} == {"", ".json", ".csv", ".md", ".tex", ".html", ".png", ".pdf"}
    assert not any(word.encode() in content for word in PRIVATE for content in files.values())
    assert [row | {"reason": ""} for row in board_of(tmp_path)] == [row | {"reason": ""} for row in board_of(real)]
    write_results(tmp_path)
    assert {path: path.read_bytes() for path in files} == files
    assert "already holds runs" in histobench("board", real, "--export", real).stderr
    assert {path: path.read_bytes() for path in before} == before


def test_names_stay_text_in_the_plot(hostile):
    store(hostile, "$a_1$", [case(each, 9, 9, 9) for each in NAMES], dataset=NAMES[0])
    export_results(hostile, hostile / "export")
    text = subprocess.check_output([program("pdftotext"), hostile / "export/plot.pdf", "-"], text=True)
    assert all(name in text for name in [*NAMES[:4], "$a_1$"])


def test_names_stay_text_in_the_page(visit, hostile):
    page = visit(hostile)
    assert shown(page) == NAMES and page.locator("script").count() == 1
    assert set(NAMES) <= set(page.locator(".bars th").all_text_contents())


def test_names_stay_text_in_every_csv(hostile):
    assert [row["method"].removeprefix("'") for row in board_of(hostile)] == NAMES
    for file in hostile.glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(file.read_text().splitlines()) for cell in row)


def test_markdown_holds_the_same_table_as_text(hostile):
    tokens = MarkdownIt().enable("table").parse((hostile / "board.md").read_text())
    spans = [child for token in tokens for child in token.children or []]
    assert {span.type for span in spans} == {"text"}
    cells = [span.content for span in spans]
    for name, row in zip(NAMES, board_of(hostile), strict=True):
        assert cells[cells.index(name) + 4].startswith(f"{float(row['score']):.3f} [")


def test_latex_compiles_and_holds_the_same_table_as_text(hostile):
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "board.tex"], cwd=hostile, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout[-1500:]
    text = subprocess.check_output([program("pdftotext"), "-layout", "board.pdf", "-"], cwd=hostile, text=True)
    assert all(name in text for name in (*NAMES[:3], r"x|y\input{z}", "U+4E73"))
    assert all(f"{float(row['score']):.3f}" in text for row in board_of(hostile))


@given(st.recursive(st.text(" a1'\"\\,[]=é:/.") | st.integers() | st.booleans() | st.none(), st.lists, max_leaves=4))
def test_a_value_in_a_command_reads_back_as_itself(value):
    assert OverridesParser.create().parse_overrides([f"key={literal(value)}"])[0].value() == value
