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
from histobench.literals import literal
from histobench.store import palette_of
from histobench.studies.report import write_report
from made_up import case, store
from scenes import (
    ROOT,
    assert_no_words_overprint,
    board_of,
    call,
    edit,
    histobench,
    load,
    program,
    run_on,
    save,
    write_dataset,
)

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
        own = "data:", out.as_uri()
        page.on("request", lambda request: request.url.startswith(own) or events.append(request))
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


@pytest.fixture(scope="module")
def tiger(tmp_path_factory):
    write_results(out := shutil.copytree(ROOT / "leaderboards/tiger", tmp_path_factory.mktemp("tiger") / "board"))
    return out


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
    assert page.locator(".interval i").count() == page.locator(".plot [id^=dot]").count() == 2
    assert page.locator(".shifts td.loss").count() == 28
    page.click(".board a:text('darkness')")
    entry = page.locator("details[open]")
    assert entry.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [64] * 12
    assert entry.locator(".curve path").count() == 2 and entry.locator(".confusion .heat").count() == 6
    _, *arguments = shlex.split(entry.locator("pre").inner_text())
    assert histobench(*arguments, cwd=real.parent).stderr.count("already done") == 2


def test_no_label_of_a_crowded_plot_covers_another(visit, tiger):
    assert_no_label_covers_another(visit(tiger))


def assert_no_label_covers_another(page):
    labels = page.locator("#b1 .plot [id=rank] text")
    boxes = [each.bounding_box() for each in labels.all()]
    assert labels.first.text_content() == "1" and len(boxes) > 10 and min(box["height"] for box in boxes) > 9
    for one, other in itertools.combinations(sorted(boxes, key=lambda box: box["x"]), 2):
        assert abs(one["y"] - other["y"]) >= 0.8 * one["height"] or one["x"] + one["width"] <= other["x"]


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
def test_every_column_is_printed_on_a4(visit, tiger, tmp_path, way):
    page = visit(tiger)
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
    page.click("text=Study: tune")
    page.click("text=Back to the board")
    page.wait_for_url("**/index.html")
    assert shown(page) == ["constant", "darkness"]


def test_a_picture_is_enlarged_and_every_column_is_explained(visit, real):
    page = visit(real)
    assert page.locator("dt").all_text_contents() == page.locator(".board th").all_text_contents()
    assert len(set(page.locator("dd").all_text_contents())) == page.locator("dt").count()
    page.click(".board a:text('darkness')")
    small = page.locator("details[open] img").first
    small.click()
    assert page.locator("dialog img").first.bounding_box()["width"] > 1.5 * small.bounding_box()["width"]
    assert all(words in page.locator("dialog").inner_text() for words in ("darkness", "images/", "tumour", "stroma"))
    page.click("dialog button:text('Close')")
    assert not page.locator("dialog").is_visible()


def test_on_a_phone_the_score_is_in_view_the_plot_is_legible_and_a_tap_enlarges(visit, real, tiger):
    page = visit(tiger, width=390)
    score = page.locator("td.score").first.bounding_box()
    assert score["x"] + score["width"] <= 390
    assert_no_label_covers_another(page)
    page = visit(real, width=390)
    page.click(".board a:text('darkness')")
    (small := page.locator("details[open] img").first).click()
    assert page.locator("dialog img").first.bounding_box()["width"] > 2 * small.bounding_box()["width"]


def test_every_printed_page_with_rows_of_numbers_has_their_headings(visit, tiger, tmp_path):
    visit(tiger).pdf(path=tmp_path / "board.pdf", prefer_css_page_size=True)
    printed = subprocess.check_output([program("pdftotext"), "-layout", tmp_path / "board.pdf", "-"], text=True)
    rows = [re.search(r"^.*\d\.\d{3} +(\[|[+−-]?\d\.\d{3}).*$", sheet, re.M) and sheet for sheet in printed.split("\f")]
    headings = r"\bRank\b|as scanned|\bMethod\b|\bEntry\b|\b1 +2 +3 +4\b|\bCohort\b"
    assert sum(map(bool, rows)) > 3
    for sheet in filter(None, rows):
        assert re.search(headings, sheet[: re.search(r"\d\.\d{3} +(\[|[+−-]?\d\.\d{3})", sheet).start()]), sheet


def test_unrelated_data_sets_share_no_table_and_no_filter(visit, tmp_path):
    def add(data, **more):
        for method, level in ("a", 90), ("b", 60):
            store(tmp_path, method, [case(f"p{n}", level, 9, 9) for n in range(6)], data=data, dataset=data, **more)
        write_results(tmp_path)

    add("tissue")
    page = visit(tmp_path)
    page.fill("input", "b")
    add("phantom", caveat="It is no tissue.", minute=1)
    page.reload()
    filters = {
        each.locator("h2").inner_text().split(":")[0]: each.locator("input").input_value()
        for each in page.locator("section:has(.board)").all()
    }
    assert filters == {"tissue": "b", "phantom": ""} and "ranks in each cohort" not in page.content()


def test_a_long_name_is_whole_and_the_key_allows_for_unlike_hardware(visit, tmp_path):
    name = "a segmenter of the laboratory with a very long name that goes on and on end"
    for method, level, cpu, seconds in (name, 90, "Z80", 1), ("slow", 60, "6502", 9):
        store(tmp_path, method, [case(f"p{n}", level + n, 9, 9) for n in range(6)], cpu=cpu, predict_s=seconds)
    write_results(tmp_path)
    panel = visit(tmp_path).locator(".panel:has(.plot)")
    assert panel.locator(".key li").all_inner_texts() == [f"1. {name}, on Z80, 2 cores", "2. slow, on 6502, 2 cores"]
    assert "none on the same hardware is both better and faster" in panel.inner_text()
    export_results(tmp_path, tmp_path / "paper")
    for figure in "plot.pdf", "forest.pdf":
        assert_no_words_overprint(tmp_path / "paper" / figure)
        text = subprocess.check_output([program("pdftotext"), tmp_path / "paper" / figure, "-"], text=True)
        assert set(name.split()) <= set(text.replace(",", "").split())


def test_the_plot_marks_a_time_on_a_shared_device(tmp_path):
    for method, level in ("alone", 90), ("crowded", 60):
        store(tmp_path, method, [case(f"p{n}", level + n, 9, 9) for n in range(6)])
    (scores,) = tmp_path.glob("run001/evaluations/*.json")
    edit(scores, '"shared":false', '"shared":true')
    export_results(tmp_path, tmp_path / "paper")
    text = subprocess.check_output([program("pdftotext"), tmp_path / "paper/plot.pdf", "-"], text=True)
    assert "crowded*" in text and "alone*" not in text and "* Timed while another job" in text


def test_a_newcomer_is_told_what_the_score_is_and_led_to_the_further_tables(visit, tiger, tmp_path):
    page = visit(tiger)
    assert "Dice is the overlap" in page.locator(".meaning").first.inner_text()
    page.click("nav a:text('The ranks in each cohort')")
    assert abs(page.locator("h3:text('The ranks in each cohort')").bounding_box()["y"]) < 100
    write_results(out := shutil.copytree(ROOT / "leaderboards/tnbc", tmp_path / "board"))
    assert "PQ, or panoptic quality" in visit(out).locator(".meaning").first.inner_text()


def test_reading_a_tools_files_is_no_speed(visit, data, tmp_path):
    run_on(data, "method=predictions", f"method.root={data / 'masks'}")
    assert not visit(tmp_path / "runs").locator(".plot").count()
    run_on(data, "method=constant")
    theirs, ours = ([row[key] for key in ("s_per_mm2", "pareto")] for row in board_of(tmp_path / "runs"))
    assert theirs == ["", ""] and all(ours) and not visit(tmp_path / "runs").locator(".plot").count()
    run_on(data, "method=darkness", "augment=none", "budget.steps=1")
    assert visit(tmp_path / "runs").locator(".plot [id^=dot]").count() == 2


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


def test_check_outlines_each_of_twelve_classes_in_a_colour_of_its_own_and_lists_each_cases(visit, data, tmp_path):
    names = [f"class{code}" for code in range(1, 13)]
    classes = ", ".join(f"{name}: [{code}]" for code, name in enumerate(names, 1))
    (data / "dataset.yaml").write_text(f"target: class1\nclasses: {{{classes}}}\nignore: [0]\n")
    for index in range(8):
        stripes = np.arange(64, dtype=np.uint8) // 5 + 1
        save(data / f"masks/{index}.png", np.tile(np.where(stripes > (12 if index else 3), 0, stripes), (48, 1)))
    assert call("check", "dataset=folder", f"dataset.root={data}", f"out={tmp_path}") == 0
    figures = visit(tmp_path / "check").locator("figure")
    few, every = (figures.filter(has_text=f"images/{index}.png") for index in (0, 1))
    assert [re.findall(r"class\d+", each.inner_text()) for each in (few, every)] == [names[:3], names]
    colours = rgb2lab(palette_of(Classes.of({name: [code] for code, name in enumerate(names)}, "class1"))[:12] / 255)
    assert min(deltaE_cie76(one, other) for one, other in itertools.combinations(colours, 2)) > 15
    picture = rgb2lab(load(tmp_path / "check" / every.locator("img").get_attribute("src")) / 255)
    assert all(np.mean(deltaE_cie76(picture, colour) < 12) > 0.003 for colour in colours)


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
    assert {path.suffix for path in files} == {"", ".json", ".txt", ".csv", ".md", ".tex", ".html", ".png", ".pdf"}
    assert not any(word.encode() in content for word in PRIVATE for content in files.values())
    assert [row | {"reason": ""} for row in board_of(tmp_path)] == [row | {"reason": ""} for row in board_of(real)]
    write_results(tmp_path)
    assert {path: path.read_bytes() for path in files} == files
    assert "already holds runs" in histobench("board", real, "--export", real).stderr
    assert {path: path.read_bytes() for path in before} == before


def test_names_stay_text_in_the_plot(hostile):
    cases = [case(each, 9, 9, 9) for each in NAMES]
    store(hostile, "$a_1$", cases, dataset=NAMES[0], classes=NAMES[1:3], target=NAMES[1])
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
