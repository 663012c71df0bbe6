"""The page in Chromium, used as a person would: by pointer, and by keyboard."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dfuzzy
from dfuzzy.cli import run
from dfuzzy.report import Report
from dfuzzy.results.answer import Answer
from tests.helpers import missing
from tests.report.conftest import MARKUP

pytestmark = pytest.mark.services

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
NAME = f"</script>{MARKUP}"
# Four square groups, at the corners of the map. The first two columns are the map itself.
CORNERS = np.repeat([[0, 0], [10, 0], [0, 10], [10, 10]], [40, 30, 20, 10], axis=0)
POINTS = CORNERS + np.random.default_rng(0).random((100, 2))
TABLE = pd.DataFrame(POINTS, [f"{NAME}{row}" for row in range(100)], [NAME[:20], "y"])


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def pages(tmp_path_factory, digits):
    """A folder of pages, and the model of the images."""
    folder = tmp_path_factory.mktemp("pages")
    corners = dfuzzy.FuzzyGraphClustering(4, n_init=1, random_state=0).fit(TABLE)
    dfuzzy.save(corners.refine(names={3: NAME}), folder / "table.zarr")
    Report(folder / "table.zarr", TABLE).save(folder / "table.html")
    Report(dfuzzy.FuzzyCMeans(4, random_state=0).fit(TABLE)).save(folder / "bare.html")
    pd.concat([TABLE[::2], TABLE[:25].add_suffix("+", axis=0) + 40]).to_csv(
        new := folder / "new.csv"
    )
    assert run(["predict", str(folder / "table.zarr"), str(new), "-o", f"{folder}/new.zarr"]) == 0
    Report(folder / "new.zarr").save(folder / "new.html")
    samples = replace(dfuzzy.open_samples(digits[0][:400]), ids=np.array([NAME] * 400))
    model = dfuzzy.FuzzyGraphClustering(n_init=1, random_state=0).fit(samples)
    (report := Report(model, samples)).save(folder / "images.html")
    (folder / "notebook.html").write_text(f"<meta charset=utf-8>{report._repr_html_()}", "utf-8")
    return folder, model


@pytest.fixture
def visit(browser, pages):
    """Open a page in a new profile. It may log no error, and fetch nothing."""
    context, faults = browser.new_context(viewport={"width": 1300, "height": 900}), []
    context.set_default_timeout(20_000)

    def opened(name):
        page, url = context.new_page(), (pages[0] / f"{name}.html").as_uri()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url == url or r.url[:5] == "data:" or faults.append(r.url))
        page.goto(url)
        return page

    yield opened
    context.close()
    assert not faults


def press(scope, name):
    scope.get_by_role("button", name=name, exact=isinstance(name, str)).click()


def card(page, number):
    return page.get_by_role("article", name=f"Cluster {number}", exact=True)


def rename(page, number, name):
    (field := card(page, number).get_by_role("textbox")).fill(name)
    field.press("Enter")


def merge(page, number, other):
    (partners := card(page, number).get_by_role("combobox")).focus()
    partners.select_option(str(other))
    press(card(page, number), "Merge with")


def downloaded(page, scope=None):
    with page.expect_download() as download:
        press(scope or page, "Download edits")
    press(scope or page, "Clusters")
    return json.loads(download.value.path().read_text("utf-8"))


def listed(scope):
    """What the samples in a list are called."""
    return [each.get_attribute("aria-label") for each in scope.locator("[data-sample]").all()]


def on_map(page, across, up):
    """The pixel at these fractions of the square that the points fill."""
    box = page.locator("canvas").bounding_box()
    side = 0.92 * min(box["width"], box["height"])
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return middle[0] + (across - 0.5) * side, middle[1] - (up - 0.5) * side


def n_selected(page):
    return int(page.locator(".labeller b").text_content().split()[0])


def test_edits_are_undone_survive_a_reload_and_download(visit, pages):
    page = visit("table")
    rename(page, 0, " café ")
    merge(page, 2, 1)
    press(card(page, 3), "Split")
    (sample := card(page, 0).locator("[data-sample]").first).click()
    page.get_by_label("Label of the selected samples").fill("__proto__")
    press(page, "Label")
    expected = {
        "format": "dfuzzy-edits",
        "version": 1,
        "fingerprint": Answer.of(pages[0] / "table.zarr").fingerprint,
        "n_samples": 100,
        "names": {"0": "café"},
        "merge": [[1, 2]],
        "split": [3],
        "examples": [{"row": int(sample.text_content().removeprefix(NAME)), "label": "__proto__"}],
    }
    assert downloaded(page) == expected
    page.reload()
    assert card(page, 0).get_by_role("textbox").input_value() == "café"
    assert downloaded(page) == expected
    page.keyboard.press("Control+z")
    press(page, "Undo")
    assert downloaded(page) == expected | {"examples": [], "split": []}
    press(page, "Redo")
    assert downloaded(page) == expected | {"examples": []}
    assert visit("images").get_by_role("button", name="Undo").is_disabled()


def test_the_command_applies_the_file(visit, pages, tmp_path):
    page = visit("table")
    rename(page, 0, "café")
    merge(page, 2, 1)
    with page.expect_download() as download:
        press(page, "Download edits")
    download.value.save_as(edits := tmp_path / download.value.suggested_filename)
    paths = pages[0] / "table.zarr", edits, "-o", tmp_path / "new.zarr"
    assert run(["refine", *map(str, paths)]) == 0
    better = dfuzzy.load(tmp_path / "new.zarr")
    assert (better.names_, np.bincount(better.labels_).tolist()) == (
        ["café", "", NAME],
        [40, 50, 10],
    )


def test_merges_stay_disjoint_and_are_never_split(visit):
    page = visit("table")
    press(card(page, 1), "Split")
    rename(page, 0, "daisy")
    rename(page, 1, "daisy")
    merge(page, 2, 1)
    edits = downloaded(page)
    assert (edits["merge"], edits["split"]) == ([[0, 1, 2]], [])
    assert edits["names"] == dict.fromkeys("012", "daisy")
    press(card(page, 1), "Unmerge")
    rename(page, 1, NAME)
    edits = downloaded(page)
    assert sorted(edits["merge"]) == [[0, 2], [1, 3]]
    assert edits["names"] == {"0": "daisy", "1": NAME, "2": "daisy"}


def test_the_map_tells_selects_and_zooms(visit):
    page = visit("table")
    page.mouse.move(*on_map(page, 0.95, 0.95))
    assert re.search(r"9\dCluster 3 </script>", page.locator(".tooltip").text_content())
    press(page, "Select")
    page.mouse.move(*on_map(page, -0.03, -0.03))
    page.mouse.down()
    for corner in (1.03, -0.03), (1.03, 0.5), (-0.03, 0.5):
        page.mouse.move(*on_map(page, *corner), steps=3)
    page.mouse.up()
    assert n_selected(page) == 70
    assert "0: 57%1: 43%" in page.locator("section:visible").text_content()
    page.keyboard.press("Escape")
    page.mouse.move(*on_map(page, 0.05, 0.95))
    page.mouse.wheel(0, -200)
    page.wait_for_function("document.querySelector('.ring').hidden")
    press(page, "Select in view")
    assert n_selected(page) == 20


def test_paging_goes_from_typical_to_doubtful(visit):
    first = card(visit("images"), 0)
    drawn = listed(first)
    press(first, "Typical to doubtful")
    typical = listed(first)
    first.get_by_role("slider").press("End")
    random, start, end = (
        [float(re.search(r"Cluster 0 \((.*?)\)", words)[1]) for words in each]
        for each in (drawn, typical, listed(first))
    )
    assert start[0] >= max(random) > min(random) >= min(end)
    assert start[0] > end[-1]
    assert first.locator("img").evaluate_all(
        "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    ) == [8] * len(end)


def test_other_levels_are_for_labelling(visit, pages):
    page, model = visit("images"), pages[1]
    count = next(count for count in model.levels_ if count != model.n_clusters_)
    press(page.get_by_role("group", name="Number of clusters"), str(count))
    assert page.get_by_role("article").count() == min(count, 20)
    assert page.get_by_role("button", name="Split").count() == 0
    press(card(page, 1), "Select all")
    page.get_by_label("Label of the selected samples").fill("rose")
    press(page, "Label")
    edits = downloaded(page)
    assert [one["row"] for one in edits["examples"]] == [
        *np.flatnonzero(model.labels_at(count) == 1)
    ]


def test_the_keyboard_alone_will_do(visit):
    page = visit("images")

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    tab_to("canvas")
    keys("+", "ArrowLeft", "Enter")
    assert (n_selected(page), page.locator(".tooltip img").count()) == (1, 1)
    keys("Escape")
    tab_to(".name")
    keys("x", "l", "Enter")
    tab_to(".tile")
    keys("Space", "ArrowRight", "Space", "l", "y", "Enter")
    assert page.locator(".tile:focus mark").text_content() == "y"
    with page.expect_download() as download:
        keys("Control+s")
    edits = json.loads(download.value.path().read_text())
    assert (edits["names"], len(edits["examples"])) == ({"0": "xl"}, 2)


@pytest.mark.parametrize("name", ["table", "bare", "images"])
def test_names_stay_text_and_fit_a_narrow_screen(visit, name):
    page = visit(name)
    page.set_viewport_size({"width": 340, "height": 640})
    rename(page, 0, NAME * 3)
    press(card(page, 0), "Select all")
    for panel in "Doubtful", "Strangest", re.compile("^Selected"), "Clusters":
        press(page, panel)
        assert listed(page.locator("section:visible"))[0].startswith(NAME)
        assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.title().endswith("dfuzzy report")
    assert page.locator("img[src=x]").count() == 0


def test_suggested_samples_are_labelled_and_applied_in_python(visit, pages):
    page, model = visit("images"), pages[1]
    press(page, "Suggested")
    page.locator("section:visible .tile").first.focus()
    for key in "l", "x", "Enter", "ArrowRight", "l", '"', "Enter":
        page.keyboard.press(key)
    assert "2 of 100 are labelled" in page.locator("section:visible").text_content()
    first, second = model.suggest(100)[:2]
    call = f'better = model.refine(examples={{{first}: "x", {second}: "\\""}})'
    assert page.locator("pre").text_content() == call


def test_only_edits_that_refine_takes_are_offered(visit):
    page = visit("bare")
    press(card(page, 0), "Select all")
    assert page.get_by_role("button", name=re.compile("Split|Label|Suggested")).count() == 0
    assert card(page, 0).get_by_role("textbox").count() == 1
    page = visit("new")
    assert page.get_by_role("button", name=re.compile("Merge|Split|Edits|Undo")).count() == 0
    press(page, "New")
    assert "New group 0 has 25 samples" in page.locator("section:visible").text_content()
    assert all("+." in words for words in listed(page.locator("section:visible")))


def test_samples_are_found_by_name(visit):
    page = visit("table")
    press(page, "Selected")
    page.get_by_role("searchbox").fill("<SCRIPT>9")
    press(page, "Find")
    assert n_selected(page) == 11


def test_it_works_in_a_notebook_s_frame(visit):
    page = visit("notebook")
    rename(frame := page.frame_locator("iframe"), 0, "daisy")
    page.reload()
    assert downloaded(page, frame)["names"] == {"0": "daisy"}
