"""The report on 70,000 samples: its size, and the time that Chromium takes to open it.

    python -m benchmarks.report [--photos FOLDER] [--keep FOLDER]

The peer is the same file in a browser that runs no script, which only has to parse it.
"""

import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright

import dfuzzy
from benchmarks.common import load_mnist, parser, print_table
from dfuzzy.report import Report

N_SAMPLES = 70_000
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# Every listed picture is decoded, and the frame with the map has been drawn.
READY = """async () => {
    await Promise.all([...document.querySelectorAll("#app img")].map(image => image.decode()));
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    if (!document.querySelector("#app:has(canvas) [data-sample]")) throw "The page is empty";
}"""


def digits(arguments: Any) -> tuple[Any, Any]:
    images = load_mnist(arguments)[0]
    return arguments.result or dfuzzy.FuzzyGraphClustering(random_state=0).fit(images), images


def photos(arguments: Any) -> tuple[Any, Any]:
    """Photos of 96 x 96, repeated, and grouped by their colours, so that no network is needed."""
    import dask.array as da

    images = np.asarray(dfuzzy.open_samples(arguments.photos, image_size=96, colour=True))
    colours = images[:, 12::24, 12::24].reshape(len(images), -1)
    rows = np.arange(N_SAMPLES) % len(images)
    repeated = da.tile(
        da.from_array(images, (128, -1, -1, -1)), (rows.size // len(images) + 1, 1, 1, 1)
    )
    return dfuzzy.FuzzyCMeans(10, random_state=0).fit(colours[rows]), repeated[:N_SAMPLES]


def table(_: Any) -> tuple[Any, Any]:
    """Ten generated groups, in 20 columns of numbers and 4 of words, with a name for each row."""
    rng = np.random.default_rng(0)
    groups = rng.integers(10, size=N_SAMPLES)
    values = rng.normal(0, 2, (10, 20))[groups] + rng.normal(size=(N_SAMPLES, 20))
    frame = pd.DataFrame(values, [f"customer-{row}" for row in range(N_SAMPLES)]).add_prefix("x")
    for column in range(4):
        frame[f"word{column}"] = np.array(["red", "green", "blue"])[rng.integers(3, size=10)][
            groups
        ]
    return dfuzzy.FuzzyGraphClustering(10, random_state=0).fit(frame), frame


def build(make: Callable[[], tuple[Any, Any]], page: Path) -> float:
    """Write the page, unless it is there. Gives the CPU seconds that it took, without the fit."""
    if not (note := page.with_suffix(".json")).exists():
        model, X = make()
        began = time.process_time()
        Report(model, X).save(page, overwrite=True)
        note.write_text(json.dumps(time.process_time() - began))
    return float(json.loads(note.read_text()))


def opening(browser: Browser, path: Path, has_script: bool) -> float:
    """The median of three times, each in a new profile."""
    times = []
    for _ in range(3):
        with browser.new_context(java_script_enabled=has_script) as context:
            page, began = context.new_page(), time.perf_counter()
            page.goto(path.resolve().as_uri())
            if has_script:
                page.evaluate(READY)
            times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--result", help="a result of MNIST, to spare the fit")
    options.add_argument("--photos", help="a folder or zip file of photos")
    options.add_argument("--keep", type=Path, help="where pages are kept, and reused")
    arguments, rows = options.parse_args(), []
    cases = [digits, table, *[photos] * bool(arguments.photos)]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        pages = [folder / f"{case.__name__}.html" for case in cases]
        made = [
            build(lambda case=case: case(arguments), page)
            for case, page in zip(cases, pages, strict=True)
        ]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=FLAGS
            )
            for page, seconds in zip(pages, made, strict=True):
                shown = page.read_text("utf-8").partition("This page holds ")[2].partition(" ")[0]
                ours, plain = (opening(browser, page, has_script) for has_script in (True, False))
                figures = f"{page.stat().st_size / 1e6:.1f}", f"{ours:.2f}", f"{plain:.2f}"
                rows.append([page.stem, shown, *figures, f"{seconds:.0f}"])
    print_table(["Data", "Shown", "MB", "Opens (s)", "Without script (s)", "Written (CPU s)"], rows)


if __name__ == "__main__":
    main()
