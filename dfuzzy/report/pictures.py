"""Thumbnails and plots as elements of a page, and the samples, found again, that they show."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from dfuzzy import plot
from dfuzzy._types import Array
from dfuzzy.blocks import Rows, Samples
from dfuzzy.errors import InputError
from dfuzzy.io.open import read_samples
from dfuzzy.markup import Html, image, tag
from dfuzzy.pipeline import final_step
from dfuzzy.plot.answer import Answer, drawn
from dfuzzy.plot.samples import Lines, draw_lines, read_lines, thumbnails
from dfuzzy.plot.style import panel
from dfuzzy.results.models import describe
from dfuzzy.results.reading import fitted_schema
from dfuzzy.results.result import Result

_LOSSLESS_SIDE = 32
_DOTS_PER_INCH = 130
_MAPPED_ROWS = 1500
_EMBEDDED_PHOTOS = 300  # about a minute of one core

_CHECKED_CLUSTERS = 40
_CHECKED_ROWS = 200
_LEAST_AGREEMENT = 0.8


@dataclass(frozen=True)
class Pictures:
    """All that is drawn from the input. Without the input it is empty."""

    thumbnails: dict[int, Html] = field(default_factory=dict)
    """By row."""
    profiles: dict[int, Html] = field(default_factory=dict)
    """By cluster."""
    maps: tuple[Html, ...] = ()
    texts: dict[int, str] = field(default_factory=dict)
    """By row."""

    @classmethod
    def of(cls, answer: Answer, samples: Samples, clusters: list[int], shown: Array) -> "Pictures":
        """Thumbnails or texts of the rows `shown`, or else profiles of `clusters`; and a map."""
        rows = answer.rows_of(samples)
        maps = _maps(answer, rows)
        if len(rows.shape) > 2:
            small = thumbnails(rows, shown)
            return cls({row: _thumbnail(row, pixels) for row, pixels in small.items()}, {}, maps)
        if answer.has_texts:
            return cls({}, {}, maps, answer.texts_of(samples, shown))
        lines = read_lines(answer, samples, clusters)
        known = np.ma.masked_invalid(np.concatenate([each.values for each in lines]))
        profiles = [_profile(each, known.min(), known.max()) for each in lines]
        return cls({}, dict(zip(clusters, profiles, strict=True)), maps)


def overlap_figures(answer: Answer) -> list[Html]:
    """How the clusters overlap, if there are several."""
    caption = "Overlap. A dark cell marks two clusters that are hard to tell apart."
    return [_figure(partial(plot.overlap, answer), caption)] if len(answer.sizes) > 1 else []


def fit_figures(model: object) -> list[Html]:
    """Each plot of the fit that `model` has the attributes for."""
    plots: list[tuple[str, Callable[..., Axes], str]] = [
        ("count_evidence_", plot.count_evidence, "The evidence for each number of clusters."),
        ("linkage_", plot.merge_tree, "How the clusters nest, and how they would split further."),
        ("denser_distance_", plot.decision_graph, "Density peaks. Centres are high on both axes."),
        ("objective_history_", plot.convergence, "The objective after each iteration."),
    ]
    return [
        _figure(partial(draw, model), caption, (5.4, 3.2))
        for name, draw, caption in plots
        if (kept := getattr(final_step(model), name, None)) is not None and len(kept)
    ]


def _maps(answer: Answer, rows: Rows) -> tuple[Html, ...]:
    needs_network = "pretrained" in describe(answer.model) and not answer.kept_sample
    most = _EMBEDDED_PHOTOS if needs_network else _MAPPED_ROWS
    caption = f"Up to {most:,} samples, with similar ones close. Faint ones are in doubt."
    try:
        return (_figure(partial(plot.cluster_map, answer, rows, max_samples=most), caption),)
    except (InputError, OSError) as error:  # the rest of the page needs no network
        return (tag("p", f"There is no map: {error}", class_="notice"),)


def _thumbnail(row: int, pixels: Array) -> Html:
    tiny = max(pixels.shape[:2]) <= _LOSSLESS_SIDE
    kind, file = "png" if tiny else "jpeg", BytesIO()
    Image.fromarray(pixels).save(file, kind, quality=80)
    return image(file.getvalue(), kind, alt=f"Row {row}", class_="tiny" if tiny else "photo")


def _profile(lines: Lines, low: float, high: float) -> Html:
    def draw(ax: Axes) -> None:
        ax.figure.colorbar(draw_lines(panel(ax), lines), ax=ax, label="Membership", pad=0.02)
        ax.update_datalim([(0, low), (0, high)])  # one scale for all clusters
        ax.autoscale_view()

    return _plotted(draw, "The cluster's rows across the columns", (10.5, 3.2))


def _figure(
    draw: Callable[..., object], caption: str, size: tuple[float, float] = (5.4, 4.4)
) -> Html:
    return tag("figure", _plotted(draw, caption, size), tag("figcaption", caption))


def _plotted(draw: Callable[..., object], description: str, size: tuple[float, float]) -> Html:
    figure, file = Figure(size, layout="constrained"), BytesIO()
    draw(ax=figure.add_subplot())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        # Unlike PNG, this stays small even for hundreds of tangled lines.
        figure.savefig(file, format="webp", dpi=_DOTS_PER_INCH, pil_kwargs={"quality": 75})
    return image(file.getvalue(), "webp", alt=description, class_="plot")


def reopen(result: Result, answer: Answer, ids: Array | None) -> Samples:
    """The samples of `result`. Raises `InputError` or `OSError` if they have gone or changed."""
    attributes = result.attributes
    if not (inputs := attributes.get("inputs")):
        raise InputError(
            "this result was saved from Python, from data in memory, so it names no input"
        )
    like = fitted_schema(answer.model, attributes)
    samples = read_samples(inputs, like.options, like)
    if len(samples) != len(answer.labels):
        raise InputError(f"the input has changed: it now has {len(samples):,} samples")
    if ids is not None and not np.array_equal(np.asarray(samples.ids, "T"), ids.astype("T")):
        raise InputError("the input has changed: its samples have other names")
    # A pretrained network may have to be downloaded, and a report should not need it.
    if "pretrained" not in attributes and _agreement(answer, samples) < _LEAST_AGREEMENT:
        raise InputError("the input has changed: its samples no longer fall in their clusters")
    return samples


def _agreement(answer: Answer, samples: Samples) -> float:
    """The fraction of the clusters' most typical rows that the model still puts there."""
    clusters, rows = answer.largest(_CHECKED_CLUSTERS), answer.rows_of(samples)
    typical = np.concatenate([answer.examples(j, 16, 0, 0).typical for j in clusters])
    numbers = drawn(typical, _CHECKED_ROWS, rows.width)
    predicted = answer.model.predict(rows.subset(numbers).collect("check-input"))
    return float(np.mean(predicted == answer.labels[numbers]))
