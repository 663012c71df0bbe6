"""Possibilistic fuzzy c-means."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from dfuzzy._types import NumpyOrDask, RandomState
from dfuzzy.blocks import Rows
from dfuzzy.cluster.family import CenterClusterer, read_table
from dfuzzy.parameters import (
    check_cluster_count,
    check_number,
    check_number_or_auto,
    resolve_seed,
    with_parameters,
)
from dfuzzy.solvers.cmeans.loop import Loop
from dfuzzy.solvers.cmeans.possibilistic import possibilistic_cmeans, typicalities


@with_parameters
class PossibilisticFuzzyCMeans(CenterClusterer):
    """Fuzzy c-means in which a row also weighs by how typical it is of a cluster.

    A row's typicalities need not sum to 1, and an outlier has none. The data may hold NaN.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    m : float or "auto", default="auto"
        The fuzzifier, as for `FuzzyCMeans`.
    eta : float or "auto", default="auto"
        The same for the typicalities, above 1. "auto" is 1 + 0.4 (m - 1).
    membership_weight : float, default=1.0
        The paper's a. With 0, this is possibilistic c-means, whose centres often merge.
    typicality_weight : float, default=2.0
        The paper's b, above 0. A higher one narrows what is typical. At 1, about half of a
        cluster's rows are, but on wide data the centres then draw together.
    max_iter, tol, random_state
        As for `FuzzyCMeans`.

    Attributes
    ----------
    scales_ : ndarray of shape (n_clusters_,)
        Each cluster's mean squared distance in the c-means fit that came first. A row at that
        squared distance, over `typicality_weight`, has a typicality of one half.
    eta_ : float
        The exponent that was used.
    cluster_centers_, m_, n_iter_, objective_, has_missing_
        As for `FuzzyCMeans`.

    References
    ----------
    Pal, Pal, Keller and Bezdek (2005). A possibilistic fuzzy c-means clustering algorithm.

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0], [20.0], [21.0], [22.0]]
    >>> model = PossibilisticFuzzyCMeans(2, random_state=0).fit(X)
    >>> model.predict_typicality([[1.0], [11.0]]).max(axis=1).round(1)
    array([1., 0.])
    """

    n_clusters: int = 8
    _: KW_ONLY
    m: float | str = "auto"
    eta: float | str = "auto"
    membership_weight: float = 1.0
    typicality_weight: float = 2.0
    max_iter: int = 100
    tol: float = 1e-3
    random_state: RandomState = None

    _takes_nan = True
    _per_cluster = ("cluster_centers_", "scales_")

    def _fit(self, rows: Rows) -> None:
        count = check_cluster_count(self.n_clusters, rows.shape)
        m, eta = (check_number_or_auto(name, getattr(self, name), above=1) for name in ("m", "eta"))
        a = check_number("membership_weight", self.membership_weight, at_least=0)
        b = check_number("typicality_weight", self.typicality_weight, above=0)
        loop = Loop.checked(self.max_iter, self.tol)
        rng = np.random.default_rng(resolve_seed(self.random_state))

        table = read_table(rows)
        solution, rule = possibilistic_cmeans(table, count, rng, m, eta, (a, b), loop)
        self._keep(solution)
        self.scales_, self.eta_, self.typicality_weight_ = rule.scales, rule.eta, b
        self._assign(rows, table)

    def predict_typicality(self, X: Any) -> NumpyOrDask:
        """How typical each row is of each cluster: NumPy if `X` is in memory, and else lazy."""
        table, count = self._new_rows(X).flat(), len(self.cluster_centers_)
        fitted = self.cluster_centers_, self.scales_, self.typicality_weight_, self.eta_
        typical = table.for_width(count).map(
            typicalities, *fitted, row_shape=count, dtype=table.float_dtype
        )
        return typical.output("typicalities")
