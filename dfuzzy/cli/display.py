"""What a job shows: its progress on stderr, then the figures of its result and their wording."""

import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from dfuzzy import metrics
from dfuzzy._types import Array
from dfuzzy.io.options import listing
from dfuzzy.kernels.outliers import STRONG_OUTLIER
from dfuzzy.progress import Event, listening
from dfuzzy.results.arrays import DOUBTFUL, SURE, Tally
from dfuzzy.results.result import Result

_SECONDS_BETWEEN_LINES = 5.0
_BRIEF_STAGE_SECONDS = 1.0  # the summary has the time of a quicker stage

_CLEAR = 0.75
_MOST_SIZES = 50
_MOST_COLUMNS = 8
_MOST_DESCRIBED = 20
_LISTED_NEW_SAMPLES = 1000
_LISTED_NEW_GROUPS = 10
_FINDINGS = (
    "stability",
    "runners_up",
    "noise_share",
    "n_fit_samples",
    "alignment",
    "columns",
    "drivers",
    "new_groups",
    "description",
    "names",
)
_LEFT_OUT = {
    "identifier": "identifiers",
    "classes": "named like classes",
    "fill values": "fill values, taken as gaps",
    "constant": "constant",
    "unrelated": "unrelated to the others",
}
_SCORES = {
    "accuracy": ("ACC", metrics.accuracy),
    "nmi": ("NMI", metrics.nmi),
    "adjusted_rand_index": ("ARI", metrics.adjusted_rand_index),
    "rand_index": ("Rand index", metrics.rand_index),
}
_MISSING = {
    "column means": "filled with their columns' means",
    "fitted means": "filled with their columns' means in the fitted data",
    "similar rows": "filled from the most similar rows",
    "partial distances": "left out of the distances",
}
_SCALES = {
    "standard": "z-scored each column",
    "minmax": "brought each column to 0..1",
    "rows": "z-scored each row",
}


def showing_progress() -> AbstractContextManager[None]:
    """Show progress inside this context: bars on a terminal, and plain lines in a log."""
    return _bars() if sys.stderr.isatty() else _lines()


def _lines() -> AbstractContextManager[None]:
    """A line for each long stage, and a sign of life every few seconds."""
    last_line = time.monotonic()

    def show(event: Event) -> None:
        nonlocal last_line
        due = time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES
        if due or event.seconds >= _BRIEF_STAGE_SECONDS:
            print(event, file=sys.stderr, flush=True)
            last_line = time.monotonic()

    return listening(show)


@contextmanager
def _bars() -> Iterator[None]:
    """A bar for each stage. They vanish at the end, when the summary takes their place."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=5,
    )
    tasks: dict[str, TaskID] = {}

    def show(event: Event) -> None:
        if event.stage not in tasks:
            tasks[event.stage] = bars.add_task(event.stage, total=None, detail="")
        task = tasks[event.stage]
        if event.kind == "advance":
            # A stage has several passes, and a full bar would stop its clock.
            detail = f"{event.done}/{event.total} {event.detail}"
            bars.update(task, completed=event.done, total=event.total * 1.01, detail=detail)
        elif event.kind == "finish":
            bars.update(task, completed=1, total=1, detail="")

    with bars, listening(show):
        yield


def measure(result: Result, tally: Tally, truth: Array | None) -> dict[str, Any]:
    """Cluster sizes, confidence and scores of what was stored."""
    n_rows, n_clusters = result.memberships.shape
    figures: dict[str, Any] = {
        "n_clusters": n_clusters,
        "levels": result.level_counts(),
        "sizes": tally.sizes.tolist(),
        "confidence": {
            "mean": tally.confidence / n_rows,
            "sure": tally.n_sure / n_rows,
            "doubtful": tally.n_doubtful / n_rows,
        },
        "strong_outliers": tally.n_strong_outliers / n_rows,
        **{key: result.attributes[key] for key in _FINDINGS if key in result.attributes},
    }
    if "stability" in figures:
        mean = float(np.average(figures["stability"], weights=figures["sizes"]))
        figures |= {"mean_stability": mean, "clear": mean >= _CLEAR}
    if groups := result.new_groups():
        figures["new_samples"] = result.ids_of([rows[:_LISTED_NEW_SAMPLES] for rows in groups])
    if truth is not None:
        labels = result.arrays["labels"].read()
        figures["scores"] = {
            key: float(score(truth, labels)) for key, (_, score) in _SCORES.items()
        }
    return figures


def summary_lines(summary: dict[str, Any]) -> Iterator[str]:
    """The summary for people."""
    if "refined_from" in summary:
        refined = f"Refined the {summary['n_samples']:,} samples of {summary['refined_from']}"
        yield "; ".join([refined, *summary["notes"]])
    else:
        yield _what_was_read(summary)
    if summary.get("scale") in _SCALES:
        yield _entry("Scaling", _SCALES[summary["scale"]])
    if network := summary.get("pretrained"):
        yield _entry("Network", network["model"])
    yield from _columns(summary.get("columns", {}))
    if missing := summary.get("missing"):
        fraction = missing["count"] / np.prod([summary["n_samples"], *summary["sample_shape"]])
        amount = f"{missing['count']:,} value{'s' * (missing['count'] > 1)} ({fraction:.2%})"
        yield _entry("Missing", f"{amount}, {_MISSING[missing['handling']]}")
    yield from _count(summary)
    yield from _list("Sizes", [f"{size:,}" for size in summary["sizes"]])
    yield from _description(summary)
    if "noise_share" in summary:
        yield _entry("Noise", f"{summary['noise_share']:.1%} of samples are more noise than not")
    if "stability" in summary:
        yield from _list("Stability", [f"{value:.2f}" for value in summary["stability"]])
        verdict = "" if summary["clear"] else ": not clear, as fits to other samples disagree"
        yield _entry("", f"mean {summary['mean_stability']:.2f} of 1{verdict}")
    if (fitted := summary.get("n_fit_samples", np.inf)) < summary["n_samples"]:
        yield _entry("Graph", f"of {fitted:,} rows; the others were predicted")
    confidence = summary["confidence"]
    yield _entry(
        "Confidence",
        f"mean {confidence['mean']:.2f}; {confidence['sure']:.1%} of samples at {SURE} or more, "
        f"{confidence['doubtful']:.1%} below {DOUBTFUL}",
    )
    yield _entry(
        "Outliers", f"{summary['strong_outliers']:.2%} of samples score above {STRONG_OUTLIER:g}"
    )
    yield from _new_groups(summary)
    yield from _edits(summary.get("moves", []))
    if "alignment" in summary:
        yield from _changes(summary["alignment"])
    if scores := summary.get("scores"):
        named = ", ".join(f"{_SCORES[key][0]} {score:.4f}" for key, score in scores.items())
        yield _entry("Scores", named)
    times = (f"{stage} {seconds:.1f}s" for stage, seconds in summary["stage_times"].items())
    yield _entry("Time", ", ".join(times))
    if workspace := summary.get("workspace"):
        reused = ", ".join(summary["reused_stages"])
        yield _entry("Stages", f"in {workspace}" + (f"; reused {reused}" if reused else ""))
    for message in summary["warnings"]:
        yield f"Warning: {message}"
    yield f"Wrote {summary['output']}"


def _what_was_read(summary: dict[str, Any]) -> str:
    shape, inputs = summary["sample_shape"], summary["inputs"]
    size = " x ".join(f"{length:,}" for length in shape)
    what = f"rows of {size} columns" if len(shape) == 1 else f"images of {size}"
    where = ", ".join(inputs) if len(inputs) <= 3 else f"{inputs[0]} and {len(inputs) - 1} more"
    what = "texts" if summary["dtype"] == "text" else f"{what} ({summary['dtype']})"
    read = f"Read {summary['n_samples']:,} {what} from {where}"
    skipped = [f"skipped as unreadable: {listing(summary['skipped'])}"] * bool(summary["skipped"])
    return "; ".join([read, *summary["notes"], *skipped])


def _columns(columns: dict[str, Any]) -> Iterator[str]:
    """A line for how the columns were taken, and one for those that were left out."""
    lines: dict[str, list[str]] = {"Columns": [], "Left out": []}
    for kind, found in columns.items():
        rest = found["count"] - _MOST_COLUMNS
        names = ", ".join(found["first"][:_MOST_COLUMNS]) + f" and {rest:,} more" * (rest > 0)
        heading = "Left out" if kind in _LEFT_OUT else "Columns"
        lines[heading].append(f"{_LEFT_OUT.get(kind, kind)}: {names}")
    return (_entry(heading, "; ".join(parts)) for heading, parts in lines.items() if parts)


def _count(summary: dict[str, Any]) -> Iterator[str]:
    count, text = summary["n_clusters"], f"{summary['n_clusters']}, by {summary['method']}"
    if "runners_up" in summary and count == 1:
        text += ", which found no groups; -k N forces a count"
    elif "runners_up" in summary:
        others = ", ".join(map(str, summary["runners_up"]))
        text += ", which chose the count" + f"; runners-up: {others}" * bool(others)
    yield _entry("Clusters", text)
    if len(summary["levels"]) > 1:
        levels = ", ".join(map(str, summary["levels"]))
        yield _entry("Levels", f"{levels} clusters; export gives a column for each")


def _new_groups(summary: dict[str, Any]) -> Iterator[str]:
    if not (sizes := summary.get("new_groups")):
        return
    groups = f"{'groups' if sizes[1:] else 'a group'} of {listing([f'{n:,}' for n in sizes])}"
    yield _entry("New", f"{groups} samples unlike any fitted; see report, or new_group in export:")
    for number, samples in enumerate(summary["new_samples"][:_LISTED_NEW_GROUPS]):
        first, rest = map(str, samples[:_MOST_COLUMNS]), sizes[number] - _MOST_COLUMNS
        yield _entry("", f"{number}: {', '.join(first)} and {rest:,} more")


def _edits(moves: list[dict[str, int]]) -> Iterator[str]:
    """What became of the clusters that `refine` changed. Each goes where most of its samples do."""
    parts: dict[int, list[dict[str, int]]] = {}
    for move in sorted(moves, key=lambda move: (move["from"], -move["rows"], move["to"])):
        parts.setdefault(move["from"], []).append(move)
    joined: dict[int, list[int]] = {}
    named = dict[str, list[str]](Merged=[], Divided=[], Renumbered=[])
    for old, (largest, *others) in parts.items():
        joined.setdefault(largest["to"], []).append(old)
        if others:
            left = ", ".join("{rows:,} to {to}".format_map(move) for move in others)
            named["Divided"].append(f"{old} ({left})")
    for number, own in sorted(joined.items()):
        if len(own) > 1:
            named["Merged"].append(f"{number} (from {', '.join(map(str, own))})")
        elif own != [number]:
            named["Renumbered"].append(f"{number} (was {own[0]})")
    for heading, items in named.items():
        yield from _list(heading, items)


def _description(summary: dict[str, Any]) -> Iterator[str]:
    """A line on each of the first clusters, and the columns that matter most."""
    names = summary.get("names") or []
    titles = {j: f'{j} "{name}"' for j, name in enumerate(names) if name}
    lines = summary.get("description", {}).get("clusters", [])
    if not any(lines):
        if titles:
            yield _entry("Names", listing(list(titles.values())))
        return
    if len(drivers := summary.get("drivers", {})) > 1:
        named = ", ".join(f"{name} {strength:.2f}" for name, strength in drivers.items())
        yield _entry("Driven by", f"{named} (1 tells every cluster from the rest)")
    read = summary["description"]["n_samples"]
    drawn = f", in a draw of {read:,} samples" * (read < summary["n_samples"])
    yield _entry("Set apart", f"by medians, shares and words, against the rest{drawn}:")
    for j, line in enumerate(lines[:_MOST_DESCRIBED]):
        text = "changed; dfuzzy report describes it from the input" if line is None else line
        yield _entry("", f"{titles.get(j, j)}: {text or 'no one column or word'}")
    if (more := summary["n_clusters"] - _MOST_DESCRIBED) > 0:
        yield _entry("", f"and {more:,} more, which dfuzzy report shows")


def _changes(alignment: dict[str, Any]) -> Iterator[str]:
    yield _entry(
        "Aligned",
        f"to {alignment['previous']} by its {alignment['matched_by']}: "
        f"{alignment['kept']:.1%} of the compared samples keep their number",
    )
    named: dict[str, list[str]] = {"Grew": [], "Shrank": [], "New": [], "Renumbered": []}
    for number, cluster in enumerate(alignment["clusters"]):
        was, change = cluster["was"], cluster["change"]
        if change or was is None:
            heading = "New" if was is None else "Grew" if change > 0 else "Shrank"
            named[heading].append(f"{number} ({change:+,})")
        if was not in (None, number):
            named["Renumbered"].append(f"{number} (was {was})")
    named["Gone"] = list(map(str, alignment["gone"]))
    named["Moved"] = ["{from} to {to} ({rows:,})".format_map(move) for move in alignment["moves"]]
    for heading, items in named.items():
        yield from _list(heading, items)


def _list(heading: str, items: list[str]) -> Iterator[str]:
    """The first of `items`, on as many lines as they need. No item is split."""
    shown = items[:_MOST_SIZES]
    if len(items) > _MOST_SIZES:
        shown.append(f"and {len(items) - _MOST_SIZES:,} more")
    text = "  ".join(item.replace(" ", "_") for item in shown)
    for number, line in enumerate(textwrap.wrap(text, 80)):
        yield _entry("" if number else heading, line.replace("_", " "))


def _entry(heading: str, text: str) -> str:
    return f"  {heading:<12}{text}"
