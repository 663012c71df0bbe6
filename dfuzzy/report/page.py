"""The page: the clusters, then the doubtful samples, then how the run was made."""

from collections.abc import Iterator
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.kernels.outliers import STRONG_OUTLIER
from dfuzzy.markup import Html, joined, table, tag
from dfuzzy.plot.answer import Answer, smallest
from dfuzzy.plot.style import hex_colour, shortened
from dfuzzy.report.pictures import Pictures, fit_figures, overlap_figures, reopen
from dfuzzy.results.output import check_apart
from dfuzzy.results.result import Result
from dfuzzy.storage import urls
from dfuzzy.storage.atomic import whole_file

# These bound the size of the page.
_LISTED_CLUSTERS = 200
_PICTURED_CLUSTERS = 40
_EXAMPLES = (14, 8, 8)
_EXTREME_ROWS = 12
_LONGEST_NAME = 80
_LONGEST_FACT = 2000

_LONGEST_TEXT = 200
_BAR_PIXELS = 160
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_FACTS = {
    "inputs": "Input",
    "reading": "Read with",
    "notes": "Notes",
    "skipped": "Skipped files",
    "model_source": "Predicted by",
    "method": "Method",
    "parameters": "Parameters",
    "features": "Features",
    "pretrained": "Pretrained network",
    "scale": "Scaling",
    "columns": "Columns",
    "drivers": "Variance between clusters",
    "runners_up": "Next best counts",
    "n_fit_samples": "Samples in the graph",
    "stage_times": "Seconds",
    "versions": "Versions",
    "created": "Made",
}


def write_report(source: urls.Url, target: urls.Url, *, overwrite: bool = False) -> str | None:
    """Write the result at `source` as one self-contained page at `target`.

    Returns why the samples are not pictured, if the input has moved or changed.
    """
    result = Result.open(source)
    if Path(urls.shown(target)).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report's name must end in .html; got {urls.shown(target)}")
    check_apart(target, result.sources)
    with whole_file(target, overwrite) as file:
        page = _Page(result)
        file.write(page.html().encode(errors="replace"))
    return page.fault


class _Page:
    """A result, the samples that its page shows, and their pictures or why there are none."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.answer = answer = Answer.of(result)
        clusters = answer.largest(_PICTURED_CLUSTERS)
        self.examples = {j: answer.examples(j, *_EXAMPLES) for j in clusters}
        self.doubtful = smallest(answer.margins, _EXTREME_ROWS if len(answer.sizes) > 1 else 0)
        self.outliers = smallest(-answer.outlier_scores, _EXTREME_ROWS)
        self.ids = result.arrays["ids"].read() if "ids" in result.arrays else None
        self.fault: str | None = None
        shown = np.concatenate([self.doubtful, self.outliers, *chain(*self.examples.values())])
        try:
            self.pictures = Pictures.of(answer, reopen(result, answer, self.ids), clusters, shown)
        except (ConnectionError, TimeoutError):
            raise  # another try may give the whole page
        except (InputError, OSError) as error:
            self.pictures, self.fault = Pictures(), shortened(error, _LONGEST_FACT)

    def html(self) -> str:
        name = self.result.name.rstrip("/").rpartition("/")[2]
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
            tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            tag("title", f"{name}: dfuzzy report"),
            tag("style", Html(files("dfuzzy.report").joinpath("page.css").read_text("utf-8"))),
        )
        parts = chain(self._heading(name), self._clusters(), self._extremes(), self._run())
        return "<!doctype html>\n" + tag("html", head, tag("body", *parts), lang="en")

    def _heading(self, name: str) -> Iterator[Html]:
        answer = self.answer
        samples, clusters = _many(len(answer.labels), "sample"), _many(len(answer.sizes), "cluster")
        yield tag("h1", f"{samples} in {clusters}")
        yield tag(
            "p",
            f"{name} · mean membership {answer.ranking.membership.mean(dtype=float):.2f} · "
            f"{np.mean(answer.outlier_scores > STRONG_OUTLIER):.1%} strong outliers",
        )
        if len(counts := self.result.level_counts()) > 1:
            yield tag("p", f"Levels: {_words(counts)} clusters. The chosen one is shown.")
        if len(answer.sizes) == 1 and "runners_up" in self.result.attributes:
            yield tag("p", "No groups were found. -k N forces a count.", class_="notice")
        if self.fault:
            yield tag("p", f"The samples are not pictured: {self.fault}", class_="notice")

    def _clusters(self) -> Iterator[Html]:
        listed, count = self.answer.largest(_LISTED_CLUSTERS), len(self.answer.sizes)
        stability = self.result.attributes.get("stability")
        yield tag("h2", "Clusters")
        yield tag(
            "p",
            "Membership, from 0 to 1, says how firmly a sample belongs to its cluster. ",
            "Stability near 1 means that repeated fits find the same cluster. "
            if stability
            else "",
            f"Of {count:,} clusters, the {len(listed)} largest are listed here, and "
            f"{len(self.examples)} are shown below."
            if len(self.examples) < count
            else "",
        )
        headings = ["Cluster", "Size", "Share", "Mean membership", "Usual runner-up"]
        rows = (
            [*self._figures(j), *([f"{stability[j]:.2f}"] if stability else [])] for j in listed
        )
        yield table(headings + ["Stability"] * bool(stability), rows)
        yield from map(self._card, self.examples)
        yield tag("div", *self.pictures.maps, *overlap_figures(self.answer), class_="plots")

    def _figures(self, cluster: int) -> list[object]:
        sizes, ranking = self.answer.sizes, self.answer.ranking
        own = self.answer.labels == cluster
        seconds = np.bincount(ranking.runner_up[own], ranking.runner_up_membership[own])
        width = _BAR_PIXELS * sizes[cluster] / sizes.max()
        bar = tag("span", class_="bar", style=f"width:{width:.0f}px;{_tint(cluster)}")
        return [
            tag("a", cluster, href=f"#cluster-{cluster}") if cluster in self.examples else cluster,
            f"{sizes[cluster]:,}",
            joined([bar, f"{sizes[cluster] / sizes.sum():.1%}"]),
            f"{ranking.membership[own].mean(dtype=float):.2f}",
            seconds.argmax() if seconds.any() else "none",
        ]

    def _card(self, cluster: int) -> Html:
        typical, doubtful, outliers = self.examples[cluster]
        size = tag("small", _many(self.answer.sizes[cluster], "sample"))
        dot = tag("span", class_="dot", style=_tint(cluster))
        if self.pictures.thumbnails:
            _, runner_up, second = self.answer.ranking
            runners_up = [f"→ {runner_up[row]}" if second[row] else "" for row in doubtful]
            kinds = [
                ("Most typical", self._strip(typical)),
                ("Most doubtful → runner-up", self._strip(doubtful, runners_up)),
                ("Strangest", self._strip(outliers)),
            ]
            parts = (tag("div", tag("h4", heading), strip) for heading, strip in kinds)
            body = [tag("div", *parts, class_="kinds")]
        else:
            names = tag("p", ", ".join(map(self._name, typical)))
            if self.pictures.texts:
                names = tag("ul", *(tag("li", self._name(row)) for row in typical))
            body = [self.pictures.profiles.get(cluster, Html()), tag("h4", "Most typical"), names]
        heading = tag("h3", dot, f"Cluster {cluster}", size)
        return tag("article", heading, *body, id=f"cluster-{cluster}")

    def _extremes(self) -> Iterator[Html]:
        labels, (membership, runner_up, second) = self.answer.labels, self.answer.ranking
        if len(rows := self.doubtful[second[self.doubtful] > 0]):
            yield tag("h2", "Doubtful samples")
            yield tag("p", "These are the most evenly torn between two clusters.")
            yield self._strip(rows, [f"{labels[row]} or {runner_up[row]}" for row in rows])
            cells = (
                [self._name(i), labels[i], f"{membership[i]:.2f}", runner_up[i], f"{second[i]:.2f}"]
                for i in rows
            )
            yield table(["Sample", "Cluster", "Membership", "Runner-up", "Its membership"], cells)
        rows, scores = self.outliers, self.answer.outlier_scores
        yield tag("h2", "Strangest samples")
        yield tag(
            "p", f"The median fitted sample scores 0. Above {STRONG_OUTLIER:g} is a strong outlier."
        )
        yield self._strip(rows, [f"{score:.1f}" for score in scores[rows]])
        yield table(
            ["Sample", "Cluster", "Outlier score"],
            ([self._name(row), labels[row], f"{scores[row]:.1f}"] for row in rows),
        )

    def _run(self) -> Iterator[Html]:
        attributes = self.result.attributes
        facts = (
            joined([tag("dt", title), tag("dd", shortened(_words(attributes[key]), _LONGEST_FACT))])
            for key, title in _FACTS.items()
            if attributes.get(key)
        )
        yield tag("h2", "How the run was made")
        yield tag("dl", *facts)
        yield tag("div", *fit_figures(self.answer.model), class_="plots")

    def _strip(self, rows: Array, captions: list[str] | None = None) -> Html:
        if not (thumbnails := self.pictures.thumbnails):
            return Html()
        figures = (
            tag("figure", thumbnails[row], tag("figcaption", caption), title=self._name(row))
            for row, caption in zip(rows, captions or [""] * len(rows), strict=True)
        )
        return tag("div", *figures, class_="strip")

    def _name(self, row: int) -> str:
        name = f"row {row}" if self.ids is None else shortened(self.ids[row], _LONGEST_NAME)
        text = self.pictures.texts.get(row)
        return name if text is None else f"{name}: {shortened(text, _LONGEST_TEXT)}"


def _tint(cluster: int) -> str:
    return f"background:{hex_colour(cluster)}"


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _words(value: Any) -> str:
    """An attribute of a result, for people to read."""
    if isinstance(value, dict):
        return ", ".join(f"{key} = {_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
