"""Conditions that more of a cluster's rows meet than of the rest: a range, a level or a word.

One measure ranks them all: the share of the cluster that meets one, less the share of the rest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse

from dfuzzy._types import Array

_BINS = 64
_RANGE_GAIN = 0.15  # what a range with two ends must add to the best with one
_DEVIATIONS = 3
_PLAIN_TO_SEE = 0.9
_SCREENED_VALUES = 2**21


class Contrast(NamedTuple):
    """The shares of some clusters, and of the rest of each, that meet a condition."""

    clusters: Array
    shares: Array
    rest_shares: Array


class Groups:
    """The clusters of some weighted rows."""

    def __init__(self, labels: Array, weights: Array) -> None:
        self.labels, self.weights = labels, weights
        self.counts, self.sizes = np.bincount(labels), np.bincount(labels, weights)
        self.members = scipy.sparse.csr_array((weights, (labels, np.arange(len(labels)))))

    def flags(self, flags: scipy.sparse.csr_array) -> tuple[Contrast, Array]:
        """Each pair of a cluster and a column of `flags` that some of its rows have set."""
        sums = (self.members @ flags).tocoo()
        sizes, totals = self.sizes[sums.row], (self.weights @ flags)[sums.col]
        rest = _share(totals - sums.data, self.sizes.sum() - sizes)
        return Contrast(sums.row, _share(sums.data, sizes), rest), sums.col

    def ranges(self, values: Array) -> tuple[Contrast, Array, Array]:
        """Each cluster's best range of `values`: above the first bound, and up to the second.

        A gap lies in no range.
        """
        known = ~np.isnan(values)
        ordered = np.sort(values[known])
        edges = np.unique(ordered[np.linspace(0, len(ordered) - 1, _BINS).astype(int)])
        count, width = len(self.sizes), len(edges) + 1
        bins = self.labels[known].astype(int) * width + edges.searchsorted(values[known]) + 1
        sums = np.bincount(bins, self.weights[known], count * width).reshape(count, width)
        sums, sizes = sums.cumsum(axis=1), self.sizes[:, None]
        own, rest = _share(sums, sizes), _share(sums.sum(axis=0) - sums, sizes.sum() - sizes)
        lead, each = own - rest, np.arange(count)
        stop = (lead - np.minimum.accumulate(lead, axis=1)).argmax(axis=1)
        start = np.where(np.arange(width) <= stop[:, None], lead, np.inf).argmin(axis=1)
        starts = np.array([0 * each, lead[:, :-1].argmin(axis=1), start])
        stops = np.array([lead.argmax(axis=1), np.full(count, width - 1), stop])
        best = (lead[each, stops] - lead[each, starts] - [[0], [0], [_RANGE_GAIN]]).argmax(axis=0)
        start, stop = starts[best, each], stops[best, each]
        shares = (part[each, stop] - part[each, start] for part in (own, rest))
        bounds = np.array([-np.inf, *edges[:-1], np.inf])
        return Contrast(each, *shares), bounds[start], bounds[stop]

    def is_clear(self, contrast: Contrast) -> Array:
        """Whether each lead is more than chance gives with so few rows."""
        clusters, shares, rest = contrast
        counts, mean = self.counts[clusters], ((shares + rest) / 2).clip(0, 1)
        others = len(self.labels) - counts
        variance = mean * (1 - mean) * (1 / counts.clip(min=1) + 1 / others.clip(min=1))
        least = np.minimum(_DEVIATIONS * np.sqrt(variance), _PLAIN_TO_SEE)
        is_clear: Array = (shares - rest > least) & (others > 0)
        return is_clear

    def medians(self, values: Array, clusters: list[int]) -> Iterator[tuple[float, float]]:
        """The median of `values` in each of these clusters, and in its rest."""
        order = np.argsort(values)[: np.count_nonzero(values == values)]
        values, labels, weights = values[order], self.labels[order], self.weights[order]
        for cluster in clusters:
            own = weights * (labels == cluster)
            yield _median(values, own), _median(values, weights - own)

    def promising(self, values: Array, columns: Array, most: int, only_higher: bool) -> Array:
        """Of many `columns`, the `most` for each cluster whose mean stands out furthest."""
        sizes, scores = self.sizes[:, None], []
        step = max(1, _SCREENED_VALUES // len(values))
        for start in range(0, len(columns), step):
            part = values[:, columns[start : start + step]].astype(float)
            part -= np.nansum(part, axis=0) / np.maximum(1, (part == part).sum(axis=0))
            part[np.isnan(part)] = 0
            sums = np.array([self.members @ part, self.members @ np.square(part)])
            mean, square = _share(sums, sizes)
            rest, rest_square = _share(sums.sum(axis=1, keepdims=True) - sums, sizes.sum() - sizes)
            # The last term is for a column that is constant on both sides.
            within = (square - mean**2 + rest_square - rest**2).clip(min=0)
            score = _share(mean - rest, np.sqrt(within + 0.01 * np.square(mean - rest)))
            scores.append((score if only_higher else np.abs(score)).astype(np.float32))
        best = np.argsort(-np.hstack(scores), axis=1, kind="stable")[:, :most]
        return columns[np.unique(best)]


def _share(part: Array, whole: Array) -> Array:
    shares: Array = part / np.where(whole > 0, whole, np.inf)
    return shares


def _median(ordered: Array, weights: Array) -> float:
    if not (below := np.cumsum(weights))[-1]:
        return np.nan
    middle = below.searchsorted(below[-1] * np.array([0.5 - 1e-9, 0.5 + 1e-9]))
    return float(ordered[middle].mean(dtype=float))
