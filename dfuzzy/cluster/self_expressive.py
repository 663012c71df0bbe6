"""K-means or normalised cuts after a self-expressive extreme learning machine: PS-ELM."""

from dataclasses import KW_ONLY

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array, RandomState
from dfuzzy.base import FuzzyClusterer
from dfuzzy.blocks import Rows, run_each
from dfuzzy.cluster.embedded import embedding_of
from dfuzzy.embedding.self_expressive import SelfExpressiveELM
from dfuzzy.errors import InputError
from dfuzzy.kernels.eigen import whitening_axes
from dfuzzy.kernels.kmeans import kmeans
from dfuzzy.parameters import (
    check_choice,
    check_cluster_count,
    check_integer,
    resolve_seed,
    with_parameters,
)
from dfuzzy.solvers.cmeans.fit import measured_rows
from dfuzzy.solvers.cmeans.seeding import first_lowest
from dfuzzy.solvers.projection.eigenproblems import affinity_gram, spectral_rows
from dfuzzy.solvers.reduce.distinct import distinct_rows, fillable_count

_STARTS = 10
_KMEANS_ROWS = 100_000
_MOST_NCUT_COMPONENTS = 64  # their 2,080 pairs are the side of an eigenproblem


@with_parameters
class SelfExpressiveELMClustering(FuzzyClusterer):
    """Embed the rows with `SelfExpressiveELM`, then partition them by k-means or normalised cuts.

    The partition is hard. Memberships are inversely proportional to the squared distances from
    its centres.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters. Data with fewer distinct rows gets one cluster for each.
    assign_labels : "kmeans" or "ncuts", default="kmeans"
        "kmeans" partitions the embedded rows. "ncuts" cuts the graph whose weights are the
        squares of their self-expression coefficients, and takes at most 64 components.
    n_components : int or "auto", default="auto"
        The columns of the embedding. "auto" is ``n_clusters + 1``.
    n_hidden, n_neighbors, smoothness, expressiveness, shrinkage
        As for `SelfExpressiveELM`.
    max_iter, max_features, max_fit_samples
        As for `SelfExpressiveELM`.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the sample, the search cells, the units and the starts.

    Attributes
    ----------
    n_iter_ : int
        The rounds of the embedding.
    embedding_ : SelfExpressiveELM
        The fitted map.
    spectral_axes_ : ndarray or None
        For normalised cuts, what takes products of embedded columns to the final space.
    centers_ : ndarray
        One row for each cluster, in the final space.

    References
    ----------
    Wang and Chen. Projected self-expressive unsupervised extreme learning machine.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, blob = make_blobs(90, n_features=500, centers=3, random_state=0)
    >>> labels = SelfExpressiveELMClustering(3, random_state=0).fit_predict(X)
    >>> len(set(zip(blob, labels)))
    3
    """

    n_clusters: int = 8
    _: KW_ONLY
    assign_labels: str = "kmeans"
    n_components: int | str = "auto"
    n_hidden: int = 1000
    n_neighbors: int = 5
    smoothness: float = 10.0
    expressiveness: float = 1.0
    shrinkage: str = "exact"
    max_iter: int = 10
    max_features: int | str = "auto"
    max_fit_samples: int = 1_000_000
    random_state: RandomState = None

    def _fit(self, rows: Rows) -> None:
        count = check_cluster_count(self.n_clusters, rows.shape)
        most = check_integer("max_fit_samples", self.max_fit_samples, minimum=count)
        seed = resolve_seed(self.random_state)
        embedding = self._embedding(count, seed)

        with progress.stage("reading"):
            drawn = rows.subset(rows.sample_indices(most, np.random.default_rng(seed))).cache()
            sample = drawn.subset(distinct_rows(drawn)[0])
            del drawn
        self.embedding_ = embedding.fit(sample)
        self.n_iter_ = embedding.n_iter_
        with progress.stage("clustering"):
            few = sample.subset(sample.sample_indices(_KMEANS_ROWS, np.random.default_rng(seed)))
            embedded = embedding.transform_rows(few).cache("embed-rows")
            self.spectral_axes_ = None
            if self.assign_labels == "ncuts" and len(sample) > 1:
                gram = embedded.reduce(affinity_gram, name="affinity")
                self.spectral_axes_ = whitening_axes(gram, count)
            table = self._final_rows(embedded).collect("embed-rows")
            self.centers_ = _best_centers(table, count, seed)
        self.n_clusters_ = len(self.centers_)
        self._assign(rows)

    def _embedding(self, count: int, seed: int) -> SelfExpressiveELM:
        """The unfitted first step for `count` clusters."""
        embedding = embedding_of(self, SelfExpressiveELM, count + 1, seed)
        width = check_integer("n_components", embedding.n_components)
        method = check_choice("assign_labels", self.assign_labels, ["kmeans", "ncuts"])
        if method == "ncuts" and width > _MOST_NCUT_COMPONENTS:
            raise InputError(
                f"n_components must be at most {_MOST_NCUT_COMPONENTS} for normalised cuts, but "
                f'comes to {width}; set it lower, or give `assign_labels="kmeans"`'
            )
        return embedding

    def _final_rows(self, embedded: Rows) -> Rows:
        if self.spectral_axes_ is None:
            return embedded
        width = self.spectral_axes_.shape[1]
        return embedded.map(spectral_rows, self.spectral_axes_, row_shape=width)

    def embedded_rows(self, rows: Rows) -> Rows:
        """The rows in the final space, lazily."""
        return self._final_rows(self.embedding_.transform_rows(rows))

    def measured_rows(self, rows: Rows) -> Rows:
        """Each row's memberships, then its distance from its centre in the final space, lazily."""
        return measured_rows(self.embedded_rows(rows), self.centers_, m=2.0)

    def _renumber(self, order: Array) -> None:
        self.centers_ = self.centers_[order]


def _best_centers(table: Array, count: int, seed: int) -> Array:
    """The centres of the best of several runs of k-means, each in a task."""
    count = fillable_count(count, len(distinct_rows(Rows.of(table, (0, len(table))))[0]))
    mean = table.mean(axis=0, dtype=np.float64)
    seeds = np.random.SeedSequence(seed).spawn(_STARTS)
    runs = run_each(_run_kmeans, seeds, table - mean, count, name="k-means")
    centers: Array = runs[first_lowest(np.array([inertia for _, inertia in runs]))][0] + mean
    return centers.astype(table.dtype)


def _run_kmeans(seed: np.random.SeedSequence, table: Array, count: int) -> tuple[Array, float]:
    centers, _, inertia = kmeans(table, count, np.random.default_rng(seed))
    return centers, inertia
