"""Pictures that need no samples: how the clusters relate, and what the fit saw on its way."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import dendrogram
from scipy.optimize import linear_sum_assignment

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.parameters import check_integer
from dfuzzy.pipeline import cluster_names, final_step
from dfuzzy.plot.style import BLUE, GREY, PLAIN, RED, colours, hex_colour, name_ticks, panel, title
from dfuzzy.results.answer import Answer, drawn, smallest
from dfuzzy.results.result import load

_MOST_SHOWN = 60
_MOST_WRITTEN = 15

_MOST_POINTS = 5000


def overlap(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the mean membership that each cluster's rows have of every other cluster.

    A dark cell marks two clusters that are hard to tell apart. The 60 largest are shown.
    """
    answer = Answer.of(model)
    shown = answer.largest(_MOST_SHOWN)
    sums = answer.memberships.reduce(_membership_sums, np.array(shown), name="overlap")
    percent = np.ma.masked_array(
        100 * sums / answer.sizes[shown, None], np.eye(len(shown), dtype=bool)
    )
    names = [title(cluster, answer.names) for cluster in shown]
    ax = _heat_map(panel(ax, (6, 5)), percent, names, names, "Mean membership (%)", decimals=1)
    ax.set(xlabel="Membership of cluster", ylabel="Samples of cluster")
    return ax


def confusion(model: Any, truth: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how many rows of each known class, in `truth`, lie in each cluster.

    Clusters are ordered so that the best pairing is the diagonal. The 60 largest classes and
    clusters are shown.
    """
    answer, truth = Answer.of(model), np.asarray(truth)
    if truth.shape != answer.labels.shape:
        raise InputError(
            f"truth must hold a label for each of {len(answer.labels):,} rows; got {truth.shape}"
        )
    if truth.dtype.kind == "O":  # text with gaps cannot be sorted
        truth = truth.astype(np.dtypes.StringDType())
    classes, codes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    down = np.sort(smallest(-sizes, _MOST_SHOWN))
    across = np.array(answer.largest(_MOST_SHOWN))
    kept = np.isin(codes, down) & np.isin(answer.labels, across)
    counts = np.zeros((len(down), len(across)), np.int64)
    np.add.at(counts, (down.searchsorted(codes[kept]), across.searchsorted(answer.labels[kept])), 1)
    paired = linear_sum_assignment(counts, maximize=True)[1]
    order = np.concatenate([paired, np.setdiff1d(np.arange(len(across)), paired)])
    names = classes[down].tolist(), [title(cluster, answer.names) for cluster in across[order]]
    ax = _heat_map(panel(ax, (6, 5)), counts[:, order], *names, "Samples", decimals=0)
    ax.set(xlabel="Cluster", ylabel="Known class")
    return ax


def _membership_sums(memberships: Array, clusters: Array) -> Array:
    belongs = memberships.argmax(axis=1) == clusters[:, None]
    sums: Array = belongs @ memberships[:, clusters].astype(np.float64)
    return sums


def _heat_map(
    ax: Axes,
    values: Array,
    down: Sequence[object],
    across: Sequence[object],
    meaning: str,
    decimals: int,
) -> Axes:
    plain = np.ma.filled(values, 0)
    darkest = max(plain.max(), 1)
    image = ax.imshow(values, cmap="Blues", vmin=0, vmax=darkest, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=meaning)
    name_ticks(ax.xaxis, across, most=20)
    name_ticks(ax.yaxis, down)
    if max(values.shape) <= _MOST_WRITTEN:
        for y, x in np.argwhere(plain.round(decimals)):
            ink = "white" if plain[y, x] > 0.6 * darkest else "black"
            ax.text(x, y, f"{plain[y, x]:.{decimals}f}", ha="center", va="center", size=7, c=ink)
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the objective after each iteration of c-means."""
    history = _fitted(model, "objective_history_", "c-means").objective_history_
    return _curve(ax, dict(enumerate(history, start=1)), "Iteration", "Objective")


def count_evidence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the evidence for each number of clusters, with the chosen one and any levels marked."""
    fitted = _fitted(model, "count_evidence_", "the graph method or c-means with an 'auto' count")
    ax = _curve(ax, fitted.count_evidence_, "Number of clusters", "Evidence")
    ax.axvline(fitted.n_clusters_, color=RED, linewidth=1, label=f"Chosen: {fitted.n_clusters_}")
    if others := [count for count in getattr(fitted, "levels_", ()) if count != fitted.n_clusters_]:
        heights = [fitted.count_evidence_[count] for count in others]
        label = f"Other levels: {', '.join(map(str, others))}"
        ax.plot(others, heights, "o", color=RED, fillstyle="none", markersize=9, label=label)
    ax.legend(frameon=False)
    return ax


def merge_tree(model: Any, *, leaves: int = 30, ax: Axes | None = None) -> Axes:
    """Draw how the graph method's clusters nest, down to `leaves` branches.

    Under each branch is the cluster that it belongs to. Heights give only the order of the splits.
    """
    fitted = _fitted(model, "linkage_", "the graph method")
    leaves = check_integer("leaves", leaves, minimum=2)
    linkage = np.array(fitted.linkage_, dtype=float)
    if not (n_splits := len(linkage)):
        raise InputError("this model has one piece, so there is no tree to draw")
    linkage[:, 2] = -np.log(np.arange(n_splits, 0, -1) / (n_splits + 1))

    pieces = np.asarray(fitted.pieces_)
    in_graph = pieces >= 0
    votes = np.zeros((n_splits + 1, fitted.n_clusters_), np.int64)
    np.add.at(votes, (pieces[in_graph], fitted.labels_[in_graph]), 1)
    owners = votes.argmax(axis=1).tolist()
    for left, right in linkage[:, :2].astype(int):
        owners.append(owners[left] if owners[left] == owners[right] else -1)

    ax, names = panel(ax, (7, 4)), cluster_names(fitted)
    dendrogram(
        linkage,
        p=leaves,
        truncate_mode="lastp",
        leaf_label_func=lambda node: title(owners[node], names) if owners[node] >= 0 else "…",
        link_color_func=lambda node: hex_colour(owners[node]) if owners[node] >= 0 else GREY,
        leaf_rotation=90 if names else 0,
        leaf_font_size=8,
        ax=ax,
    )
    for label in ax.get_xticklabels():
        label.set(**PLAIN)
    ax.spines[:].set_visible(False)
    ax.set(xlabel="Cluster", yticks=[])
    return ax


def decision_graph(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each row's density against its distance to a denser row. Centres are high on both.

    The five-sigma peaks are ringed. Of large data, the 2,500 rows that are furthest from a denser
    one are drawn, and as many others at random.
    """
    fitted = _fitted(model, "denser_distance_", "the density-spectral method")
    density, distance, rows = fitted.density_, fitted.denser_distance_, fitted.graph_rows_
    by_distance, half = smallest(-distance, len(rows)), _MOST_POINTS // 2
    shown = np.concatenate([by_distance[:half], drawn(by_distance[half:], half)])
    ax = panel(ax)
    ax.scatter(density[shown], distance[shown], c=colours(fitted.labels_[rows[shown]]), s=12)
    if (peaks := np.isin(rows, fitted.peaks_)).any():
        ax.scatter(density[peaks], distance[peaks], s=90, fc="none", ec=RED, label="Peak")
        ax.legend()
    ax.set(xlabel="Density", ylabel="Distance to a denser sample")
    return ax


def _curve(ax: Axes | None, points: dict[int, float], across: str, up: str) -> Axes:
    ax = panel(ax)
    ax.plot(*np.transpose(sorted(points.items())), ".-", color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel=across, ylabel=up)
    return ax


def _fitted(model: Any, attribute: str, owner: str) -> Any:
    """The last step of `model`, if it has `attribute`."""
    last = final_step(load(model) if isinstance(model, str | os.PathLike) else model)
    if getattr(last, attribute, None) is None:
        raise InputError(f"this {type(last).__name__} has no {attribute}; fit {owner}")
    return last
