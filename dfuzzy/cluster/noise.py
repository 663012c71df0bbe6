"""Fuzzy c-means with a noise cluster."""

from typing import Any

import numpy as np

from dfuzzy._types import NumpyOrDask, RandomState
from dfuzzy.blocks import Rows
from dfuzzy.cluster.family import CenterClusterer, read_table
from dfuzzy.parameters import (
    check_cluster_count,
    check_number_or_auto,
    resolve_seed,
    with_parameters,
)
from dfuzzy.solvers.cmeans.loop import Loop
from dfuzzy.solvers.cmeans.noise import noise_cmeans, noise_memberships, with_noise


@with_parameters
class NoiseFuzzyCMeans(CenterClusterer):
    """Fuzzy c-means whose centres are not drawn away by rows that belong nowhere.

    One more cluster, the noise, lies at the same distance from every row, and takes most of the
    membership of rows that are farther than that from all centres. The data may hold NaN.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, not counting the noise.
    m : float or "auto", default="auto"
        The fuzzifier, as for `FuzzyCMeans`.
    noise_distance : float or "auto", default="auto"
        In the units of the data. "auto" is three times the median distance to a starting centre.
    max_iter, tol, random_state
        As for `FuzzyCMeans`.

    Attributes
    ----------
    memberships_ : array of shape (n, n_clusters_)
        How each row divides what the noise leaves, so rows sum to 1. The paper's memberships are
        these times one minus `noise_memberships_`.
    noise_memberships_ : array of shape (n,)
        Each row's membership of the noise, from 0 to 1. It is lazy when the outlier scores are.
    noise_distance_ : float
        The distance that was used.
    cluster_centers_, m_, n_iter_, objective_, has_missing_
        As for `FuzzyCMeans`.

    References
    ----------
    Dave (1991). Characterization and detection of noise in clustering.

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0], [20.0], [21.0], [22.0], [900.0]]
    >>> model = NoiseFuzzyCMeans(2, random_state=0).fit(X)
    >>> np.sort(model.cluster_centers_.ravel()).round()
    array([ 1., 21.])
    >>> model.noise_memberships_ > 0.5
    array([False, False, False, False, False, False,  True])
    """

    n_clusters: int = 8
    m: float | str = "auto"
    noise_distance: float | str = "auto"
    max_iter: int = 100
    tol: float = 1e-3
    random_state: RandomState = None

    _takes_nan = True

    def _fit(self, rows: Rows) -> None:
        count = check_cluster_count(self.n_clusters, rows.shape)
        m = check_number_or_auto("m", self.m, above=1)
        distance = check_number_or_auto("noise_distance", self.noise_distance, above=0)
        loop = Loop.checked(self.max_iter, self.tol)
        rng = np.random.default_rng(resolve_seed(self.random_state))

        table = read_table(rows)
        solution, self.noise_distance_ = noise_cmeans(table, count, rng, m, distance, loop)
        self._keep(solution)
        extras = {"noise_memberships_": np.result_type(solution.centers, table.float_dtype)}
        self._assign(rows, table, extras=extras, measure=self._with_noise)

    def predict_noise(self, X: Any) -> NumpyOrDask:
        """Each row's membership of the noise: NumPy if `X` is in memory, and else lazy."""
        measured = self._unedited().measured_rows(self._new_rows(X))
        noise = measured.map(noise_memberships, self.m_, self.noise_distance_, row_shape=())
        return noise.output("noise")

    def _with_noise(self, rows: Rows) -> Rows:
        fitted, width = (self.m_, self.noise_distance_), self.n_clusters_ + 2
        return self.measured_rows(rows).map(with_noise, *fitted, row_shape=width)
