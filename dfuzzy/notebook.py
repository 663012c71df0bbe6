"""What a Jupyter notebook shows: progress bars, and views of models and samples.

The bars are one cell output that is updated in place, so they need no widgets. No view computes
anything that is lazy, so a fit in a cell keeps the rows that describe its clusters.
"""

import math
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dfuzzy import progress
from dfuzzy.assignment import cluster_sizes
from dfuzzy.blocks import Rows
from dfuzzy.kernels.outliers import STRONG_OUTLIER
from dfuzzy.markup import bar, inline_table
from dfuzzy.parameters import is_auto

__all__ = ["show_progress"]  # the other names are for `dfuzzy._hooks`

_SECONDS_BETWEEN_DRAWS = 0.2
_MOST_NAMES = 8
_MOST_CLUSTERS = 20

_wanted = True

_samples: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""For each clusterer that a cell fitted to a table, the `Sample` that describes it."""


def show_progress(show: bool) -> None:
    """Turn the progress bars of fits in a notebook off, or on again."""
    global _wanted
    _wanted = show


@contextmanager
def showing_bars(title: str) -> Iterator[None]:
    """In a notebook, show the stages inside this context, and clear them if all goes well."""
    if not _wanted or progress.has_listener() or not _in_notebook_cell():
        yield
        return
    bars = _Bars(title)
    try:
        with progress.listening(bars.hear):
            yield
    except BaseException:
        bars.stop()
        raise
    bars.clear()


def note_fit(model: Any, X: Any) -> None:
    """In a notebook, keep some of a clusterer's samples, if they have words or named columns."""
    _samples.pop(model, None)
    if not _in_notebook_cell() or isinstance(X, Rows) or not model.labels_.any():
        return
    if {"feature_names_in_", "feature_types_in_"} & {*vars(model)}:
        from dfuzzy.description.cells import Table
        from dfuzzy.description.sample import Sample

        if table := Table.of(model, X):
            _samples[model] = Sample.draw(table, model.labels_)


def note_refinement(model: Any, earlier: Any) -> None:
    """Describe a refined model by the samples that were kept for the `earlier` one."""
    if earlier in _samples:
        _samples[model] = _samples[earlier]


def _in_notebook_cell() -> bool:
    ipython = sys.modules.get("IPython")
    in_kernel = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    # Other threads run tasks, such as the fits of a grid search, that belong to no cell.
    return in_kernel and threading.current_thread() is threading.main_thread()


class _Bars:
    def __init__(self, title: str) -> None:
        self.title = title
        self.latest: dict[str, progress.Event] = {}
        self.output: Any = None
        self.drawn_at = -math.inf

    def hear(self, event: progress.Event) -> None:
        before = self.latest.get(event.stage)
        self.latest[event.stage] = event
        repeats = before is not None and before.kind == event.kind
        if not repeats or time.monotonic() - self.drawn_at >= _SECONDS_BETWEEN_DRAWS:
            self._draw(self.title)

    def stop(self) -> None:
        if self.output is not None:
            self._draw(f"{self.title}: stopped")

    def clear(self) -> None:
        if self.output is not None:
            self.output.update({"text/html": ""}, raw=True)

    def _draw(self, caption: str) -> None:
        content = {"text/html": inline_table(caption, map(_stage_row, self.latest.values()))}
        if self.output is None:
            display = sys.modules["IPython"].display.display
            self.output = display(content, raw=True, display_id=True)
        else:
            self.output.update(content, raw=True)
        self.drawn_at = time.monotonic()


def _stage_row(event: progress.Event) -> tuple[str, str, str]:
    if event.kind == "advance":
        fraction = event.done / max(event.total, 1)
        return event.stage, bar(fraction), f"{event.done}/{event.total} {event.detail}"
    if event.kind == "finish":
        return event.stage, bar(1), f"{event.seconds:.1f} s"
    return event.stage, bar(0), "started"


def samples_html(samples: Any) -> str:
    """The size of `Samples`, their first names, and what reading them left out."""
    n_rows, *shape = samples.shape
    size = " x ".join(map(str, shape))
    caption = f"images of {size}" if len(shape) > 1 else f"rows of {size or 1} columns"
    caption = "texts" if samples.raw and samples.raw.kinds == ("prose",) else caption
    lists = {
        "ids": samples.ids,
        "columns": samples.feature_names,
        "labels": samples.labels,
        "skipped": samples.skipped,
    }
    rows = [("values", f"{samples.data.dtype}, {samples.data.nbytes / 1e6:,.1f} MB")]
    rows += [(name, _first(all_)) for name, all_ in lists.items() if all_ is not None and len(all_)]
    rows += [("note", note) for note in samples.notes]
    return inline_table(f"{n_rows:,} {caption}", rows)


def clusterer_html(model: Any) -> str:
    """A fitted clusterer's clusters, and how the fit went."""
    # Every fit imports this module, but few are viewed.
    from dfuzzy.description.frame import summarise
    from dfuzzy.pipeline import cluster_names

    labels, count = model.labels_, model.n_clusters_
    sizes = cluster_sizes(labels, count)
    columns: dict[str, Sequence[object]] = {
        "cluster": range(count),
        **({"name": names} if (names := cluster_names(model)) else {}),
        "samples": [f"{size:,}" for size in sizes],
        "": [bar(size / sizes.max()) for size in sizes],
    }
    if isinstance(model.memberships_, np.ndarray):
        totals = np.bincount(labels, model.memberships_.max(axis=1), count)
        columns["mean membership"] = [f"{mean:.2f}" for mean in totals / np.maximum(sizes, 1)]
    if getattr(model, "stability_", None) is not None:
        columns["stability"] = [f"{stability:.2f}" for stability in model.stability_]
    if isinstance(model.outlier_scores_, np.ndarray):
        strange = cluster_sizes(labels[model.outlier_scores_ > STRONG_OUTLIER], count)
        columns["strong outliers"] = [f"{number:,}" for number in strange]
    rows = list(zip(*columns.values(), strict=True))[:_MOST_CLUSTERS]
    headings = list(columns)
    if sample := _samples.get(model):
        lines = summarise(sample, labels)["description"]["clusters"]
        rows = [(*row, line) for row, line in zip(rows, lines, strict=False)]
        drawn = f", in a draw of {len(sample.numbers):,}" * (len(sample.numbers) < len(labels))
        headings.append(f"set apart by{drawn}")
    if count > _MOST_CLUSTERS:
        rows.append((f"{count - _MOST_CLUSTERS:,} more",))
    caption = f"{len(labels):,} samples in {count:,} cluster{'s' * (count != 1)}"
    return inline_table(caption, rows, headings) + inline_table("The fit", _fit_facts(model))


def _fit_facts(model: Any) -> list[tuple[str, str]]:
    numbers = {"fuzzifier": "m_", "iterations": "n_iter_", "objective": "objective_"}
    facts = [
        (title, f"{value:.6g}")
        for title, name in numbers.items()
        if (value := getattr(model, name, None)) is not None
    ]
    if len(levels := getattr(model, "levels_", [])) > 1:
        facts.append(("levels", f"{_first(levels)} clusters"))
    if model.n_clusters_ == 1 and is_auto(getattr(model, "n_clusters", None)):
        facts.append(("count", "no groups were found; n_clusters forces a count"))
    if hasattr(model, "feature_names_in_"):
        facts.append(("columns", _first(model.feature_names_in_)))
    times = (f"{stage} {seconds:.1f} s" for stage, seconds in model.stage_times_.items())
    return [*facts, ("time", ", ".join(times))]


def _first(names: Sequence[object]) -> str:
    shown = ", ".join(map(str, names[:_MOST_NAMES]))
    return shown if len(names) <= _MOST_NAMES else f"{shown} and {len(names) - _MOST_NAMES:,} more"
