"""Pictures of the samples: as points in a plane, as images, or as lines across their columns."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image

from dfuzzy._names import shortened
from dfuzzy._types import Array
from dfuzzy.blocks import Rows, column_names
from dfuzzy.errors import InputError
from dfuzzy.parameters import check_choice, check_integer
from dfuzzy.plot.style import GREY, PLAIN, RED, colours, name_ticks, panel, title
from dfuzzy.results.answer import Answer, drawn
from dfuzzy.results.space import Space
from dfuzzy.solvers.layout import map_points

_UNNAMED = "Cluster {}"
_MOST_NAMED = 40
_FAINTEST = 0.12

_GALLERY_CLUSTERS = 20
_SIDE = 64
_HEADINGS = ("Most typical", "Doubtful → runner-up", "Outliers")
_CELL_INCHES = 0.42
_CELL_LETTERS = 6
_GAP = 0.5
_ROW_STEP = 1.4

_PROFILED_CLUSTERS = 24
_MOST_LINES = 200
_MOST_COLUMNS = 400


def cluster_map(
    model: Any, X: Any, *, method: str = "tsne", max_samples: int = 2000, ax: Axes | None = None
) -> Axes:
    """Draw samples in a plane, coloured by cluster and faded as the runner-up comes closer.

    Parameters
    ----------
    model : estimator, str or path
        A fitted clusterer, or a result.
    X : array or Samples
        The rows that were clustered, which are laid out from the space that the model clustered
        them in. Two columns, such as an embedding of your own, are drawn as they are.
    method : {"tsne", "pca"}, default="tsne"
        How wider rows are laid out. t-SNE keeps neighbours together, but not distances.
    max_samples : int, default=2000
        The most rows to draw, at random. Beyond 2,000, they are placed among their nearest.
    ax : Axes, optional
        Where to draw. By default, in a new figure.
    """
    check_choice("method", method, ["tsne", "pca"])
    answer = Answer.of(model)
    rows = answer.rows_of(X)
    space, most = Space(answer, rows), check_integer("max_samples", max_samples)
    at_hand = space.at_hand
    among = at_hand if at_hand is not None and len(at_hand) else np.arange(len(rows))
    numbers = drawn(among, min(most, space.step))
    points = map_points(space.embedded(numbers), method)
    labels = answer.labels[numbers]
    tints = colours(labels)
    tints[:, 3] = _FAINTEST + (1 - _FAINTEST) * answer.margins[numbers].clip(0, 1)

    ax = panel(ax, (6, 5))
    ax.scatter(points[:, 0], points[:, 1], c=tints, s=12, linewidths=0)
    for cluster in np.intersect1d(answer.largest(_MOST_NAMED), labels):
        own = points[labels == cluster]
        # The middle of a curved cluster can lie in another one, so take the point nearest to it.
        x, y = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        box = {"boxstyle": "round", "fc": "white", "ec": colours(cluster), "alpha": 0.85}
        name = title(cluster, answer.names)
        ax.text(x, y, name, ha="center", va="center", size=9, bbox=box, **PLAIN)
    if rows.width > 2:
        ax.set(xticks=[], yticks=[], frame_on=False)
    return ax


def gallery(
    model: Any,
    X: Any,
    *,
    clusters: Iterable[int] | None = None,
    typical: int = 10,
    doubtful: int = 5,
    outliers: int = 3,
    ax: Axes | None = None,
) -> Axes:
    """Draw a row for each cluster: its most typical, most doubtful and strangest images.

    Parameters
    ----------
    model : estimator, str or path
        A fitted clusterer, or a result.
    X : array or Samples of shape (n, height, width) or (n, height, width, channels)
        The images that were clustered.
    clusters : list of int, optional
        By default, the 20 largest.
    typical, doubtful, outliers : int
        How many images of each kind to show. A doubtful one has its runner-up under it.
    ax : Axes, optional
        Where to draw. By default, in a new figure.
    """
    answer = Answer.of(model)
    rows = answer.rows_of(X)
    if len(rows.shape) == 2:
        raise InputError(
            f"a gallery needs images of shape (n, height, width); got {rows.shape}. "
            "Reshape X, or draw a table with profiles"
        )
    counts = [
        check_integer("typical", typical),
        check_integer("doubtful", doubtful, minimum=0),
        check_integer("outliers", outliers, minimum=0),
    ]
    shown = answer.chosen(clusters, _GALLERY_CLUSTERS)
    examples = [answer.examples(cluster, *counts) for cluster in shown]
    pictures = thumbnails(rows, np.concatenate([kind for found in examples for kind in found]))
    *lefts, width = np.cumsum([0, *(count and count + _GAP for count in counts)])
    height = len(shown) * _ROW_STEP
    ax = panel(ax, (width * _CELL_INCHES + 1, height * _CELL_INCHES + 0.4))

    for line, found in enumerate(examples):
        top = line * _ROW_STEP
        for left, kind in zip(lefts, found, strict=True):
            for place, row in enumerate(kind):
                _draw(ax, pictures[row], left + place + 0.5, top + 0.5)
        for place, runner_up in enumerate(answer.ranking.runner_up[found.doubtful]):
            middle = lefts[1] + place + 0.5
            if not answer.ranking.runner_up_membership[found.doubtful[place]]:
                continue
            name = shortened(title(runner_up, answer.names), _CELL_LETTERS)
            ax.text(middle, top + 1.02, f"→{name}", ha="center", va="top", size=7, c=RED, **PLAIN)
    for left, count, heading in zip(lefts, counts, _HEADINGS, strict=True):
        if count:
            ax.text(left, -0.15, heading, size=9, color=GREY)
    names = [f"{title(j, answer.names, _UNNAMED)}\n{answer.sizes[j]:,}" for j in shown]
    ax.set_yticks(np.arange(len(shown)) * _ROW_STEP + 0.5, names, size=8, **PLAIN)
    ax.set(xlim=(0, width - _GAP), ylim=(height, -0.6), xticks=[], frame_on=False)
    ax.tick_params(length=0)
    return ax


def thumbnails(rows: Rows, numbers: Array, side: int = _SIDE) -> dict[int, Array]:
    """The images with these numbers as grey or RGB bytes, of at most `side` pixels a side.

    They have one range of brightness, so that a faint image stays faint.
    """
    numbers = np.unique(numbers)
    if not len(numbers):
        return {}
    values = small_images(rows.subset(numbers), side).collect("thumbnails")
    low, high = min(0.0, float(values.min())), float(values.max())
    images = values if values.shape[3] == 3 else values[..., 0]
    return {
        number: np.rint((image - low) * (255 / (high - low or 1))).astype(np.uint8)
        for number, image in zip(numbers.tolist(), images, strict=True)
    }


def small_images(rows: Rows, side: int) -> Rows:
    """The images with one or three channels and at most `side` pixels a side, lazily."""
    height, width = rows.shape[1:3]
    factor = min(1, side / max(height, width))
    size = (max(1, round(height * factor)), max(1, round(width * factor)))
    shape = (*size, 3 if rows.shape[3:] in [(3,), (4,)] else 1)
    dtype = "u1" if rows.dtype == np.uint8 else "f4"
    return rows.map(_shrunk, shape, dtype, row_shape=shape, dtype=dtype)


def _shrunk(images: Array, shape: tuple[int, int, int], dtype: str) -> Array:
    height, width, n_channels = shape
    planes = np.nan_to_num(images.reshape(*images.shape[:3], -1))
    planes = planes[..., :3] if n_channels == 3 else planes.mean(axis=3, keepdims=True)
    planes = planes.astype(dtype, copy=False)
    if planes.shape[1:] == shape:
        return planes
    small = np.empty((len(images), *shape), dtype)
    for number, channel in np.ndindex(len(images), n_channels):
        plane = Image.fromarray(planes[number, ..., channel])
        resized = plane.resize((width, height), Image.Resampling.BOX)
        small[number, ..., channel] = np.asarray(resized)
    return small


def _draw(ax: Axes, picture: Array, x: float, y: float) -> None:
    """Draw `picture` in its own proportions, in the cell whose middle is at `x`, `y`."""
    down, across = 0.47 * np.array(picture.shape[:2]) / max(picture.shape[:2])
    extent = (x - across, x + across, y + down, y - down)
    ax.imshow(picture, cmap="gray", vmin=0, vmax=255, extent=extent, origin="upper")


class Lines(NamedTuple):
    """Some rows of one cluster."""

    values: Array
    memberships: Array
    columns: Sequence[object]


def profile(model: Any, X: Any, cluster: int, *, ax: Axes | None = None) -> Axes:
    """Draw up to 200 rows of one cluster, coloured by membership, with their weighted mean.

    Parameters
    ----------
    model : estimator, str or path
        A fitted clusterer, or a result. If it scales the table, the scaled values are drawn.
    X : table of shape (n, n_features)
        The rows that were clustered. Of more than 400 columns, evenly spaced ones are drawn.
    cluster : int
        The cluster's number.
    ax : Axes, optional
        Where to draw. By default, in a new figure.
    """
    answer = Answer.of(model)
    (lines,) = _read_lines(answer, X, answer.chosen([cluster], 1))
    ax = panel(ax)
    ax.figure.colorbar(_draw_lines(ax, lines), ax=ax, label="Membership")
    ax.set_title(_title(answer, cluster), **PLAIN)
    return ax


def profiles(model: Any, X: Any, *, clusters: Iterable[int] | None = None) -> Figure:
    """Draw a `profile` for each of `clusters`, by default the 24 largest, on one scale."""
    import matplotlib.pyplot as plt

    answer = Answer.of(model)
    shown = answer.chosen(clusters, _PROFILED_CLUSTERS)
    all_lines = _read_lines(answer, X, shown)
    across = min(4, int(np.ceil(np.sqrt(len(shown)))))
    down = -(-len(shown) // across)
    figure = plt.figure(figsize=(3.2 * across + 1, 2.8 * down), layout="constrained")
    for place, (cluster, lines) in enumerate(zip(shown, all_lines, strict=True)):
        ax = figure.add_subplot(down, across, place + 1, sharey=figure.axes[0] if place else None)
        collection = _draw_lines(panel(ax), lines, most_ticks=10)
        ax.set_title(_title(answer, cluster), size=10, **PLAIN)
    figure.colorbar(collection, ax=figure.axes, label="Membership", shrink=1 / down)
    return figure


def _read_lines(answer: Answer, X: Any, clusters: list[int]) -> list[Lines]:
    """A bounded draw from each of `clusters`, read in one pass."""
    if answer.has_texts:
        raise InputError("texts have no profiles; the report shows each cluster's typical ones")
    rows, names = answer.rows_of(X), column_names(X)
    members = (answer.members[cluster] for cluster in clusters)
    picks = [drawn(found, _MOST_LINES, rows.width * len(clusters)) for found in members]
    numbers = np.unique(np.concatenate(picks))
    values = np.empty((0, rows.width))
    if len(numbers):
        values, names = answer.scaled(rows.subset(numbers).collect("profiles"), names)
        values = values.reshape(len(numbers), -1)
    width = values.shape[1]
    step = -(-width // _MOST_COLUMNS)
    columns = list(names) if names is not None and len(names) == width else [*range(1, width + 1)]
    return [
        Lines(
            values[np.searchsorted(numbers, pick), ::step],
            answer.ranking.membership[pick],
            columns[::step],
        )
        for pick in picks
    ]


def _draw_lines(ax: Axes, lines: Lines, most_ticks: int = 24) -> LineCollection:
    """Draw `lines` with the surest on top."""
    values, memberships, columns = lines
    places = np.arange(len(columns), dtype=float)
    if len(columns) == 1:  # a line needs two points
        places, values = np.array([-0.4, 0.4]), values.repeat(2, axis=1)
    order = np.argsort(memberships)
    collection = LineCollection(
        [np.column_stack([places, row]) for row in values[order]],
        array=memberships[order],
        cmap="plasma_r",
        norm=Normalize(0, 1),
        linewidths=0.7,
        alpha=0.6,
    )
    ax.add_collection(collection)
    if len(values):
        mean = np.ma.average(np.ma.masked_invalid(values), axis=0, weights=memberships)
        ax.plot(places, mean, color="white", linewidth=3.5)
        ax.plot(places, mean, color="black", linewidth=1.5)
    ax.margins(x=0.01)
    name_ticks(ax.xaxis, columns, most_ticks)
    return collection


def _title(answer: Answer, cluster: int) -> str:
    return f"{title(cluster, answer.names, _UNNAMED)} ({answer.sizes[cluster]:,})"
