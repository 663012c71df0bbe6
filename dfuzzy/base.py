"""What every estimator shares: input checks, and scikit-learn's methods on top of `Rows`."""

from __future__ import annotations

import math
from abc import ABCMeta, abstractmethod
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from dfuzzy import progress
from dfuzzy._hooks import display
from dfuzzy._types import Array
from dfuzzy.blocks import (
    Rows,
    Samples,
    as_rows,
    check_worker_memory,
    column_names,
    row_names,
    single_threaded_blas,
    stored,
)
from dfuzzy.blocks.inputs import RawTable
from dfuzzy.blocks.lasting import detached, must_last, spilled
from dfuzzy.blocks.tasks import cancelling_on_error
from dfuzzy.errors import InputError
from dfuzzy.kernels.numbers import filled
from dfuzzy.kernels.outliers import OutlierScale
from dfuzzy.kernels.silhouette import path_silhouette

if TYPE_CHECKING:
    import dask.array as da

MEMBERSHIP_BYTES = 256 * 10**6
"""The largest ``memberships_`` that is kept as a NumPy array."""

_CARRIED = "dfuzzy_source"
_SPILLED = "spilled-memberships"
_SCORED_ROWS = 1_500
_SCORED_VALUES = 2**25
_REDUCED_WIDTH = 64
_GRAPH_ROW_BYTES = 170


def fits_in_memory(n_bytes: int) -> bool:
    """Whether memberships of this size are kept as a NumPy array."""
    return n_bytes <= MEMBERSHIP_BYTES


class BlockEstimator(BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """An estimator that learns from rows in blocks.

    Attributes
    ----------
    n_features_in_ : int
        The number of values in one sample.
    sample_shape_ : tuple of int
        The shape of one sample.
    feature_names_in_ : ndarray of str
        The column names, if the input had them.
    stage_times_ : dict
        The seconds that each stage of the fit took.
    """

    _takes_nan = False
    _takes_sparse = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_nan
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from the samples `X`. `y` is ignored. A fit that fails changes nothing."""
        return self._fit_input(X)

    def _fit_input(self, X: Any, **row_data: Any) -> Self:
        """Fit, and give `row_data`, such as weights, to `_fit`."""
        rows = self._input_rows(X := self._raw(X))
        check_worker_memory(rows, self._broadcast_bytes(rows))
        before = dict(vars(self))
        for name in filter(_is_fitted_attribute, before):
            delattr(self, name)
        self.n_features_in_ = rows.width
        self.sample_shape_ = rows.shape[1:]
        if (names := column_names(X)) is not None:
            self.feature_names_in_ = names
        if isinstance(X, RawTable) and (X.coders or set(X.kinds) != {"number"}):
            self.feature_types_in_, self.feature_coders_ = np.array(X.kinds, object), X.coders
        try:
            with (
                display().showing_bars(type(self).__name__),
                cancelling_on_error(),
                single_threaded_blas(),
                progress.stage_times() as times,
            ):
                self._fit(rows, **row_data)
        except BaseException:
            self.__dict__ = before
            raise
        self.stage_times_ = times
        return self

    @abstractmethod
    def _fit(self, rows: Rows) -> None:
        """Check the parameters, and set the fitted attributes, which hold no futures."""

    def _broadcast_bytes(self, rows: Rows) -> int:
        """What every worker holds besides blocks: a graph method's reduced table and its graph."""
        most = getattr(self, "max_fit_samples", 0)
        n_rows = min(len(rows), int(most)) if isinstance(most, Integral) else 0
        table_row = min(rows.width, _REDUCED_WIDTH) * rows.float_dtype.itemsize
        # A worker has the table twice: as it arrived, and in use.
        return n_rows * (2 * table_row + _GRAPH_ROW_BYTES)

    def _raw(self, X: Any, is_new: bool = False) -> Any:
        """What is taken of the input. An estimator that takes words too makes it a `RawTable`."""
        return X

    def _input_rows(self, X: Any) -> Rows:
        """Return `X` as rows, with no more in them than the estimator's tags allow."""
        takes = self.__sklearn_tags__().input_tags
        if scipy.sparse.issparse(X) and not takes.sparse:
            raise InputError(
                f"{type(self).__name__} takes sparse input only as a Dask array; "
                "pass dask.array.from_array(X.tocsr())"
            )
        return as_rows(X, allow_nan=takes.allow_nan or isinstance(X, RawTable))

    def _new_rows(self, X: Any) -> Rows:
        """Return `X` as rows of the shape that was fitted, or say how it differs."""
        check_is_fitted(self)
        X = self._raw(X, is_new=True)
        means = getattr(self, "column_means_", None)  # `fit_pipeline` leaves them, to fill gaps
        rows = self._input_rows(X) if means is None else as_rows(X, allow_nan=True)
        fitted, given = tuple(self.sample_shape_), rows.shape[1:]
        both_images = len(fitted) > 1 and len(given) > 1
        if both_images and _without_unit_axes(fitted) != _without_unit_axes(given):
            raise InputError(
                f"X has images of shape {given}, but {type(self).__name__} was fitted on {fitted}"
            )
        if rows.width != self.n_features_in_:
            raise InputError(
                f"X has {rows.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        names = column_names(X)
        if names is not None and hasattr(self, "feature_names_in_"):
            for place, (name, known) in enumerate(zip(names, self.feature_names_in_, strict=True)):
                if name != known:
                    raise InputError(f"column {place} is {name!r}, but was {known!r} in the fit")
        return rows.reshape(fitted) if means is None else rows.flat().map(filled, means)


class BlockTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BlockEstimator):  # type: ignore[misc]
    """An estimator that maps each row to a new one.

    Attributes
    ----------
    n_components_ : int
        The number of columns that `transform` gives.
    """

    n_components_: int
    _takes_sparse = True

    def fit_transform(self, X: Any, y: object = None) -> Array | da.Array:
        """Fit to `X` and map it. A lazy result carries the ids of `X` to the next step."""
        mapped = self.fit(X)._fitted_rows(self._new_rows(X)).output("transform")
        if not isinstance(mapped, np.ndarray):  # whose rows could be shuffled in place
            vars(mapped)[_CARRIED] = _source_of(X)
        return mapped

    def _fitted_rows(self, rows: Rows) -> Rows:
        return self.transform_rows(rows)

    def transform(self, X: Any) -> Array | da.Array:
        """Map `X`: to NumPy if it is in memory, and to a lazy Dask array if it is lazy."""
        return self.transform_rows(self._new_rows(X)).output("transform")

    @abstractmethod
    def transform_rows(self, rows: Rows) -> Rows:
        """Map rows of the fitted shape lazily. This is how estimators build on one another."""

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class FuzzyClusterer(ClusterMixin, BlockEstimator):  # type: ignore[misc]
    """An estimator that gives each row a membership of each cluster.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster: the one of its largest membership.
    memberships_ : array of shape (n, n_clusters_)
        Rows that sum to 1. NumPy up to 256 MB, and a lazy Dask array beyond that.
    outlier_scores_ : ndarray of shape (n,)
        How strange each row is, on the scale of `outlier_score`.
    n_clusters_ : int
        The number of clusters. They are numbered by size, largest first.
    ids_ : ndarray of shape (n,)
        The names of the rows, if the input had them.
    """

    n_clusters_: int
    labels_: Array
    memberships_: Array | da.Array
    outlier_scores_: Array
    outlier_scale_: OutlierScale
    tied_rows_: Array
    """The rows with two largest memberships, whose label depends on the clusters' order."""

    def _fit_input(self, X: Any, **row_data: Any) -> Self:
        super()._fit_input(X, **row_data)._keep_provenance(X)
        return self

    def _keep_provenance(self, X: Any) -> None:
        """Remember what `X` calls its rows and where they came from, for `save`."""
        for name, value in _source_of(X).items():
            self.__dict__.pop(name, None)
            if value is not None:
                setattr(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        lazy: Any = state.get("memberships_")
        # Temporary files go with this model, so a pickle has to hold their values.
        if hasattr(lazy, "dask") and any(name.startswith(_SPILLED) for name in lazy.dask.layers):
            state["memberships_"] = Rows.of(lazy.compute(scheduler="threads")).to_dask(
                "memberships"
            )
        return state

    def predict_proba(self, X: Any) -> Array | da.Array:
        """Each row's memberships: NumPy if `X` is in memory, and lazy if `X` is lazy."""
        return self.membership_rows(self._new_rows(X)).output("memberships")

    def predict(self, X: Any) -> Array | da.Array:
        """Each row's cluster: NumPy if `X` is in memory, and lazy if `X` is lazy."""
        return _label_rows(self.membership_rows(self._new_rows(X))).output("labels")

    def score(self, X: Any, y: object = None) -> float:
        """How well the clusters of `X` stand apart, from -1 to 1. One cluster scores 0.

        It is the silhouette of up to 1,500 rows, with distances along paths through them, so that
        curved clusters score well too. It can compare counts of clusters.
        """
        rows = self._new_rows(X)
        most = min(_SCORED_ROWS, _SCORED_VALUES // rows.width + 1)
        rows = rows.subset(rows.sample_indices(most, np.random.default_rng(0))).cache()
        labels = _label_rows(self.membership_rows(rows)).collect("score")
        with single_threaded_blas():
            return path_silhouette(self.embedded_rows(rows).collect("score"), labels)

    def outlier_score(self, X: Any) -> Array | da.Array:
        """How strange each row is: NumPy if `X` is in memory, and lazy if `X` is lazy.

        The median fitted row scores 0 and the 90th percentile 1. Above 3 is a strong outlier.
        """
        scored = self.scored_rows(X)
        return scored.map(_last_column, row_shape=(), dtype=np.float32).output("outlier-scores")

    def scored_rows(self, X: Any) -> Rows:
        """Each row's memberships and, as one more column, its outlier score, lazily."""
        return self.measured_rows(self._new_rows(X)).map(_scored, self.outlier_scale_)

    def membership_rows(self, rows: Rows) -> Rows:
        """The memberships of rows of the fitted shape, lazily."""
        return _membership_columns(self.measured_rows(rows))

    def embedded_rows(self, rows: Rows) -> Rows:
        """Rows of the fitted shape in the space in which they are clustered, lazily."""
        return rows.flat()

    @abstractmethod
    def measured_rows(self, rows: Rows) -> Rows:
        """Each row's memberships and, as one more column, its distance from the model, lazily."""

    def renumber(self, order: Any) -> Self:
        """Give the number j to the cluster that has the number ``order[j]``, in place."""
        check_is_fitted(self)
        order = np.asarray(order)
        if order.dtype.kind not in "iu" or sorted(order.tolist()) != [*range(self.n_clusters_)]:
            raise InputError(f"order must hold each number from 0 to {self.n_clusters_ - 1} once")
        self._renumber(order)
        self.labels_ = np.argsort(order).astype(np.int32)[self.labels_]
        if isinstance(self.memberships_, np.ndarray):
            self.memberships_ = self.memberships_.take(order, axis=1)
        else:
            lazy = self.memberships_
            self.memberships_ = lazy.map_blocks(np.take, order.tolist(), axis=1, dtype=lazy.dtype)
        if len(self.tied_rows_):
            self.labels_[self.tied_rows_] = _largest(self.memberships_[self.tied_rows_])
        return self

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, show the clusters above scikit-learn's view of the parameters."""
        views: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in views and hasattr(self, "labels_"):
            views["text/html"] = display().clusterer_html(self) + views["text/html"]
        return views

    @abstractmethod
    def _renumber(self, order: Array) -> None:
        """Replace each attribute that has an entry for each cluster by its entries at `order`.

        Make new arrays: lazy memberships still read the old ones.
        """

    def _assign(
        self,
        rows: Rows,
        cached: Rows | None = None,
        known: Rows | None = None,
        *,
        weights: Array | None = None,
        by_size: bool = True,
        n_extra: int = 0,
    ) -> Array:
        """End a fit: measure the training rows in one pass, and number the clusters by size.

        `cached` may be ``rows.cache()``. It saves a read, but cannot outlive the cluster. The same
        goes for `known`: the measured `rows`, made from something that the fit holds. Those may
        have `n_extra` more columns before the distance, which are returned.
        """
        with progress.stage("memberships"):
            measured = known or self.measured_rows(rows if cached is None else cached)
            columns = partial(_membership_columns, n_extra=n_extra)
            in_memory, spill = fits_in_memory(columns(measured).nbytes), None
            written = measured if in_memory else stored(measured, "memberships")
            if not in_memory and must_last():
                spill = spilled(written)
            parts = (spill or written).each(_split, in_memory, n_extra, name="memberships")
            labels, tied, others, kept = map(np.concatenate, zip(*parts, strict=True))
            del parts
            distances = np.ascontiguousarray(others[:, -1])
            memberships: Array | da.Array = kept
            if spill:
                memberships = columns(spill).to_dask(_SPILLED)
            elif not in_memory and written is not measured and not must_last():
                memberships = columns(written).to_dask("memberships")
            elif not in_memory:
                memberships = self._predicted_again(rows, distances)
            self._set_rows(memberships, labels, tied, distances, weights)
            if by_size:
                self._number_by_size(weights)
        extra: Array = others[:, :-1]
        return extra

    def _predicted_again(self, rows: Rows, distances: Array) -> da.Array:
        """Memberships that read the input anew, and refuse to if it no longer has `distances`."""
        measured = self.measured_rows(rows)
        totals = measured.per_block(lambda start, stop: distances[start:stop].sum(dtype=float))
        lazy = _membership_columns(measured.map(_unchanged, totals)).to_dask("memberships")
        return detached(lazy) if must_last() else lazy

    def _set_answer(self, memberships: Array, distances: Array) -> None:
        """As `_assign`, for a fit that has measured its rows already."""
        self._set_rows(memberships, _largest(memberships), _are_tied(memberships), distances)
        self._number_by_size()

    def _set_rows(
        self,
        memberships: Array | da.Array,
        labels: Array,
        tied: Array,
        distances: Array,
        weights: Array | None = None,
    ) -> None:
        self.memberships_, self.labels_ = memberships, labels
        self.tied_rows_ = np.flatnonzero(tied)
        self.outlier_scale_ = OutlierScale.of(distances, weights)
        self.outlier_scores_ = self.outlier_scale_.scores(distances)

    def _number_by_size(self, weights: Array | None = None) -> None:
        # A tied row goes to the first of its clusters, so a new order can change the sizes.
        while (np.diff(sizes := np.bincount(self.labels_, weights, self.n_clusters_)) > 0).any():
            self.renumber(np.argsort(-sizes, kind="stable"))


def _source_of(X: Any) -> dict[str, Any]:
    provenance = X.provenance if isinstance(X, Samples) else None
    carried: dict[str, Any] | None = getattr(X, "__dict__", {}).get(_CARRIED)
    return carried or {"ids_": row_names(X), "provenance_": provenance}


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


def _without_unit_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _label_rows(memberships: Rows) -> Rows:
    return memberships.map(_largest, row_shape=(), dtype=np.int32)


def _largest(memberships: Array | da.Array) -> Array:
    return np.asarray(memberships.argmax(axis=1), np.int32)


def _are_tied(memberships: Array) -> Array:
    last = memberships.shape[1] - 1 - memberships[:, ::-1].argmax(axis=1)
    tied: Array = last != memberships.argmax(axis=1)
    return tied


def _split(measured: Array, keep_memberships: bool, n_extra: int) -> tuple[Array, ...]:
    count = measured.shape[1] - 1 - n_extra
    memberships = _first_columns(measured, count)
    kept = memberships if keep_memberships else np.empty(0)
    return _largest(memberships), _are_tied(memberships), measured[:, count:].copy(), kept


def _unchanged(measured: Array, total_distance: float) -> Array:
    if not math.isclose(measured[:, -1].sum(dtype=float), total_distance, rel_tol=1e-3):
        raise InputError("memberships_ is read from the input, which has changed since the fit")
    return measured


def _membership_columns(measured: Rows, n_extra: int = 0) -> Rows:
    count = measured.width - 1 - n_extra
    return measured.map(_first_columns, count, row_shape=count)


def _first_columns(measured: Array, count: int) -> Array:
    return np.ascontiguousarray(measured[:, :count])


def _last_column(scored: Array) -> Array:
    return scored[:, -1].astype(np.float32)


def _scored(measured: Array, scale: OutlierScale) -> Array:
    scored = measured.copy()
    scored[:, -1] = scale.scores(measured[:, -1])
    return scored
