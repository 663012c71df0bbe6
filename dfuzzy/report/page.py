"""The page: a heading, the room in which its script works, and how the run was made."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from dfuzzy._names import shortened
from dfuzzy._types import Array
from dfuzzy.blocks import row_names
from dfuzzy.errors import InputError
from dfuzzy.kernels.outliers import STRONG_OUTLIER
from dfuzzy.markup import Html, joined, table, tag
from dfuzzy.parameters import check_integer
from dfuzzy.pipeline import final_step
from dfuzzy.report.contents import as_json, contents
from dfuzzy.report.pictures import figures
from dfuzzy.results import models
from dfuzzy.results.answer import Answer
from dfuzzy.results.output import check_apart
from dfuzzy.results.reopening import reopen
from dfuzzy.results.result import Result, named_files
from dfuzzy.storage import urls
from dfuzzy.storage.atomic import whole_file

_MOST_SAMPLES = 20_000
_LISTED_CLUSTERS = 200
_LONGEST_FACT = 2000

# Each imports only from those before it.
_MODULES = (
    *("dom", "data", "edits", "view", "samples", "pager", "cards"),
    *("plane", "map", "panels", "toolbar", "main"),
)
_LINKS = re.compile(r'^import \{[^}]*\} from "\./\w+\.js";\n|^export ', re.MULTILINE)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{}'"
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
    "drivers": "Driven by",
    "runners_up": "Next best counts",
    "n_fit_samples": "Samples in the graph",
    "stage_times": "Seconds",
    "versions": "Versions",
    "created": "Made",
}


def write_report(
    source: urls.Url, target: urls.Url, *, overwrite: bool = False, max_samples: int = _MOST_SAMPLES
) -> str | None:
    """Write the `Report` of the result at `source` as one self-contained page at `target`.

    Returns why the samples are not pictured, if the input has moved or changed.
    """
    result = Result.open(source)
    _check_target(target, result.sources)
    with whole_file(target, overwrite) as file:
        report = Report(result, max_samples=max_samples)
        file.write(report.html.encode())
    return report.fault


class Report:
    """A page in which to look at clusters and to correct them. In a notebook it shows itself.

    Parameters
    ----------
    model : estimator, str or path
        A fitted clusterer or pipeline, or a result.
    X : images, table, Samples or list of str, optional
        The samples that were clustered. By default they are read again, if they came from files.
    max_samples : int, default=20_000
        The most samples to show. They are fewer if the page would otherwise pass 20 MB.

    Attributes
    ----------
    html : str
        The whole page.
    fault : str or None
        Why the samples are not pictured, if they were not given and could not be read.
    """

    def __init__(self, model: Any, X: Any = None, *, max_samples: int = _MOST_SAMPLES) -> None:
        most = check_integer("max_samples", max_samples)
        source = Result.open(model) if isinstance(model, str | os.PathLike) else model
        answer = Answer.of(source)
        if isinstance(source, Result):
            name, self._sources = source.name.rstrip("/").rpartition("/")[2], source.sources
            attributes, levels, ids = _of_result(source, answer)
        else:
            attributes, levels, ids = _of_model(answer)
            name, self._sources = attributes["method"], [*named_files(attributes)]
        ids = row_names(X) if ids is None else ids
        new_groups = source.new_groups() if isinstance(source, Result) else []
        self.fault: str | None = None
        try:
            samples = reopen(answer, attributes, ids) if X is None else X
            page = contents(answer, samples, levels, ids, attributes, new_groups, most)
        except (InputError, OSError) as error:
            # After a failure of the network, another try may give the whole page.
            if X is not None or isinstance(error, ConnectionError | TimeoutError):
                raise
            self.fault = shortened(error, _LONGEST_FACT)
            page = contents(answer, None, levels, ids, attributes, new_groups, most)
        page["result"] = attributes.get("id")
        page["name"] = name if isinstance(source, Result) else "dfuzzy.zarr"
        body = [
            tag("header", *_heading(name, answer, attributes, page, self.fault)),
            tag("main", _without_script(page), id="app"),
            tag("footer", *_run(answer, attributes)),
            tag("script", Html(as_json(page)), type="application/json", id="contents"),
        ]
        self.html: str = _document(name, body).encode(errors="replace").decode()

    def save(self, target: urls.Url, *, overwrite: bool = False) -> None:
        """Write the page to a path or URL that ends in ``.html``."""
        _check_target(target, self._sources)
        with whole_file(target, overwrite) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<Report of {len(self.html) / 1e6:.1f} MB>"

    def _repr_html_(self) -> str:
        style = "width:100%;height:760px;border:1px solid #dde1e7;resize:vertical"
        # Jupyter strips the frame from a notebook that is not trusted, and leaves this.
        advice = "To see the report, trust this notebook or run the cell again."
        return str(tag("iframe", advice, srcdoc=self.html, title="dfuzzy report", style=style))


def _check_target(target: urls.Url, sources: list[urls.Url]) -> None:
    if Path(urls.shown(target)).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report's name must end in .html; got {urls.shown(target)}")
    check_apart(target, sources)


_Record = tuple[dict[str, Any], dict[int, Array], Array | None]
"""The attributes of a run, the labels at each level, and the ids."""


def _of_result(result: Result, answer: Answer) -> _Record:
    levels = dict.fromkeys(result.level_counts(), answer.labels)
    if others := result.other_levels():
        stored = result.arrays["levels"].read()
        levels |= {count: stored[:, at] for count, at in others.items()}
    return result.attributes, levels, result.ids()


def _of_model(answer: Answer) -> _Record:
    model, last, chosen = answer.model, final_step(answer.model), len(answer.sizes)
    attributes = models.describe(model) | models.findings(model) | getattr(last, "provenance_", {})
    levels = {
        count: answer.labels if count == chosen else np.asarray(last.labels_at(count))
        for count in sorted({*getattr(last, "levels_", ()), chosen})
    }
    return (
        attributes | {"stage_times": models.fit_times(model)},
        levels,
        getattr(last, "ids_", None),
    )


def _document(name: str, body: list[Html]) -> str:
    """The page, in which only our own script may run, and nothing may be fetched."""
    folder = files("dfuzzy.report")
    modules = (folder.joinpath("script", f"{module}.js").read_text("utf-8") for module in _MODULES)
    script = _LINKS.sub("", "".join(modules))
    policy = _POLICY.format(b64encode(sha256(script.encode()).digest()).decode())
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": policy}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name}: dfuzzy report"),
        tag("style", Html(folder.joinpath("page.css").read_text("utf-8"))),
    )
    whole = tag("body", *body, tag("script", Html(script), type="module"))
    return "<!doctype html>\n" + tag("html", head, whole, lang="en")


def _heading(
    name: str, answer: Answer, attributes: dict[str, Any], page: dict[str, Any], fault: str | None
) -> Iterator[Html]:
    samples, clusters = _many(len(answer.labels), "sample"), _many(len(answer.sizes), "cluster")
    yield tag("h1", f"{samples} in {clusters}")
    yield tag(
        "p",
        f"{name} · mean membership {answer.ranking.membership.mean(dtype=float):.2f} · "
        f"{np.mean(answer.outlier_scores > STRONG_OUTLIER):.1%} strong outliers",
    )
    if (shown := len(page["samples"]["row"])) < len(answer.labels):
        yield tag(
            "p",
            f"This page holds {shown:,} of the samples: a random draw, and the most typical, "
            "doubtful and strange of all. Sizes and figures are those of all samples.",
        )
    if len(answer.sizes) == 1 and "runners_up" in attributes:
        yield tag("p", "No groups were found. -k N forces a count.", class_="notice")
    if groups := attributes.get("new_groups"):
        found = f"{_many(sum(groups), 'sample')} in {_many(len(groups), 'group')}"
        yield tag("p", f"{found} are unlike any that were fitted: see New.", class_="notice")
    if answer.is_prediction:
        yield tag("p", "This is a prediction. Its clusters are corrected in the report of the fit.")
    if fault:
        yield tag("p", f"The samples are not pictured: {fault}", class_="notice")
    if "mapFault" in page:
        yield tag("p", f"There is no map: {page['mapFault']}", class_="notice")


def _without_script(page: dict[str, Any]) -> Html:
    """What the script replaces, and all that a viewer shows which runs none."""
    rows = (
        [
            f"{cluster['number']} {shortened(cluster['name'], 80)}",
            f"{cluster['size']:,}",
            f"{cluster['membership']:.2f}",
            "; ".join(trait["text"] for trait in cluster["traits"][:3]),
        ]
        for cluster in page["levels"][page["chosen"]]["clusters"][:_LISTED_CLUSTERS]
    )
    notice = tag("p", "The map and the samples need JavaScript.", class_="notice")
    return tag("noscript", notice, table(["Cluster", "Size", "Membership", "Set apart by"], rows))


def _run(answer: Answer, attributes: dict[str, Any]) -> Iterator[Html]:
    facts = (
        joined([tag("dt", title), tag("dd", shortened(_words(attributes[key]), _LONGEST_FACT))])
        for key, title in _FACTS.items()
        if attributes.get(key)
    )
    yield tag("h2", "How the run was made")
    yield tag("dl", *facts)
    yield tag("div", *figures(answer), class_="plots")


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _words(value: Any) -> str:
    """An attribute of a result, for people to read."""
    if isinstance(value, dict):
        if {*value} == {"count", "first"}:  # the columns of one kind
            more: int = value["count"] - len(value["first"])
            return _words(value["first"]) + f" and {more:,} more" * (more > 0)
        return "; ".join(f"{key} = {_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
