"""Fuzzy c-means."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dfuzzy import progress
from dfuzzy._types import Array, RandomState
from dfuzzy.blocks import Rows, as_weights, single_threaded_blas
from dfuzzy.cluster.family import CenterClusterer, read_table
from dfuzzy.errors import InputError
from dfuzzy.kernels.numbers import directions
from dfuzzy.parameters import (
    check_choice,
    check_cluster_count,
    check_integer,
    check_number_or_auto,
    is_auto,
    resolve_seed,
    with_parameters,
)
from dfuzzy.solvers.cmeans import fit
from dfuzzy.solvers.cmeans.count import count_evidence
from dfuzzy.solvers.cmeans.fit import Solution
from dfuzzy.solvers.cmeans.loop import Loop
from dfuzzy.solvers.cmeans.strays import remaining_strays
from dfuzzy.solvers.outcome import best_counts


@with_parameters
class FuzzyCMeans(CenterClusterer):
    """Fuzzy c-means, with a fuzzifier that suits the data.

    Finds the centres that minimise the sum, over rows and clusters, of membership to the power
    `m` times squared distance. An iteration is at most one pass. Images are flattened.
    The data may be sparse, and may hold NaN: a row is then measured by the columns that it has.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        The number of clusters. Data with fewer distinct rows gets one cluster for each. "auto"
        tries up to 50 on a sample, and answers 1 if it finds no clear groups.
    m : float or "auto", default="auto"
        The fuzzifier, above 1. Near 1 the fit is k-means; too high, and centres merge, as they do
        at the customary 2 on most wide data. "auto" chooses it from a sample and lowers it if the
        fit collapses. A number is obeyed, with a ``ConvergenceWarning`` if the fit collapses.
    init : "k-means++" or array of shape (n_clusters, n_features), default="k-means++"
        The starting centres. Given centres make the only start.
    n_init : int, default=3
        The number of starts. They share their passes, and the lowest objective wins.
    max_iter : int, default=100
        The most iterations of a start.
    tol : float, default=1e-3
        A start ends when every centre moves less than this fraction of the distance to its
        nearest neighbour. With 0, every iteration runs, and on all rows.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the sample and the starts.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", only a row's direction counts, and centres have length 1.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features_in_)
        The centres.
    labels_ : ndarray of shape (n,)
        Each row's cluster.
    memberships_ : array of shape (n, n_clusters_)
        Rows that sum to 1. NumPy up to 256 MB, and a lazy Dask array beyond that.
    n_clusters_ : int
        The number of clusters.
    m_ : float
        The fuzzifier that was used.
    n_iter_ : int
        The iterations of the winning start over all rows. Many rows start on a weighted sample.
    objective_ : float
        The objective at `cluster_centers_`.
    objective_history_ : ndarray of shape (n_iter_,)
        The objective after each iteration.
    center_weights_ : ndarray of shape (n_clusters_,)
        Each cluster's sum of membership to the power `m`, over all rows seen.
    has_missing_ : bool
        Whether the rows held NaN.
    stray_clusters_ : ndarray
        The clusters that hold one row, or few that lie far from the rest. Their rows get their
        outlier scores from the other clusters.
    count_evidence_ : dict
        With ``n_clusters="auto"``, each count's score. The highest was chosen.
    runners_up_ : list of int
        With ``n_clusters="auto"``, the next best counts, best first.

    References
    ----------
    Bezdek, Ehrlich and Full (1984). FCM: the fuzzy c-means clustering algorithm.

    Hathaway and Bezdek (2001). Fuzzy c-means clustering of incomplete data.

    Yu, Cheng and Huang (2004). Analysis of the weighting exponent in the FCM.

    Examples
    --------
    >>> model = FuzzyCMeans(2, random_state=0).fit([[0.0], [1.0], [9.0], [10.0]])
    >>> np.sort(model.cluster_centers_.ravel()).round(1)
    array([0.5, 9.5])
    >>> model.predict_proba([[5.0]]).round(2)
    array([[0.5, 0.5]])
    """

    n_clusters: int | str = 8
    m: float | str = "auto"
    init: str | ArrayLike = "k-means++"
    n_init: int = 3
    max_iter: int = 100
    tol: float = 1e-3
    random_state: RandomState = None
    metric: str = "euclidean"

    _takes_nan = _takes_sparse = True
    _per_cluster = ("cluster_centers_", "center_weights_")

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the samples `X`. A weight of 3 counts as three copies of its row."""
        return self._fit_input(X, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch. The first is fitted as usual, and fixes the count and m.

        It fixes the scale of the outlier scores too.
        Earlier batches count through their centres' weights, so each batch should be a fair mix
        of the data. ``labels_``, ``memberships_`` and the objective describe the latest one.
        """
        if not hasattr(self, "cluster_centers_"):
            return self.fit(X, sample_weight=sample_weight)
        rows, scale = self._new_rows(X), self.outlier_scale_
        loop, earlier = (
            Loop.checked(self.max_iter, self.tol),
            (self.cluster_centers_, self.center_weights_),
        )
        all_weights = _weights(sample_weight, rows)
        with single_threaded_blas():
            table, counted, weights = self._read(rows, all_weights)
            solution = fit.continue_fit(counted, weights, earlier, self.m_, loop, self._on_sphere())
            strays = remaining_strays(self.stray_clusters_, solution.weights)
            self._keep(solution._replace(strays=strays))
            self._assign(rows, table, weights=all_weights, by_size=False)
        # A small or foreign batch must not define what is normal.
        self.outlier_scale_ = scale
        self._keep_provenance(X)
        self.outlier_scores_ = np.asarray(self.outlier_score(rows))
        return self

    def _fit(self, rows: Rows, sample_weight: ArrayLike | None = None) -> None:
        count = (
            None if is_auto(self.n_clusters) else check_cluster_count(self.n_clusters, rows.shape)
        )
        m = check_number_or_auto("m", self.m, above=1)
        init = _check_init(self.init, count, rows)
        n_init = check_integer("n_init", self.n_init)
        loop, on_sphere = Loop.checked(self.max_iter, self.tol), self._on_sphere()
        seed = resolve_seed(self.random_state)

        all_weights = _weights(sample_weight, rows)
        table, counted, weights = self._read(rows, all_weights)
        if count is None:
            with progress.stage("counting"):
                self.count_evidence_ = count_evidence(counted, seed, weights)
            count, self.runners_up_ = best_counts(self.count_evidence_)
        rng = np.random.default_rng(seed)
        solution = fit.fuzzy_cmeans(
            counted, count, rng, m=m, init=init, n_init=n_init, weights=weights,
            max_iter=loop.max_iter, tol=loop.tol, on_sphere=on_sphere,
        )  # fmt: skip
        self._keep(solution)
        self._assign(rows, table, weights=all_weights, by_size=init is None)

    def _on_sphere(self) -> bool:
        return check_choice("metric", self.metric, ("euclidean", "cosine")) == "cosine"

    def _read(self, rows: Rows, weights: Array | None) -> tuple[Rows, Rows, Array | None]:
        """The table, its rows that count as the metric sees them, and their weights."""
        with progress.stage("reading"):
            table = counted = read_table(rows)
            if weights is not None:
                counted, weights = table.subset(np.flatnonzero(weights)), weights[weights > 0]
            counted = self.embedded_rows(counted)
            return table, counted if counted is table else counted.cache(coarse=True), weights

    def _keep(self, solution: Solution) -> None:
        super()._keep(solution)
        self.center_weights_ = solution.weights

    def embedded_rows(self, rows: Rows) -> Rows:
        """The rows as the metric sees them, lazily."""
        table = rows.flat()
        return table.map(directions, dtype=table.float_dtype) if self.metric == "cosine" else table

    def membership_rows(self, rows: Rows) -> Rows:
        """The memberships of rows of the fitted shape, lazily."""
        return fit.membership_rows(self.embedded_rows(rows), self.cluster_centers_, self.m_)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the objective of `X` at the fitted centres, so that higher is better."""
        table = self.embedded_rows(self._new_rows(X))
        return -fit.objective(table, self.cluster_centers_, self.m_, _weights(sample_weight, table))


def _weights(sample_weight: object, rows: Rows) -> Array | None:
    return None if sample_weight is None else as_weights(sample_weight, len(rows))


def _check_init(init: object, count: int | None, rows: Rows) -> Array | None:
    """The given centres as a float64 table, or None if they are to be seeded."""
    if init is None or isinstance(init, str):
        check_choice("init", init, ["k-means++"])
        return None
    if count is None:
        raise InputError("`init` gives the centres, so `n_clusters` must be their number")
    try:
        centers = np.array(init, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`init` must be 'k-means++' or an array of centres: {error}") from None
    if centers.shape not in {(count, rows.width), (count, *rows.shape[1:])}:
        raise InputError(
            f"`init` must hold {count} centres of {rows.width} features; got shape {centers.shape}"
        )
    if not np.isfinite(centers).all():
        raise InputError("`init` holds NaN or infinity")
    return centers.reshape(count, rows.width)
