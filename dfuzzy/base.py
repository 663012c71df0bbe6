"""What every estimator shares: input checks, and scikit-learn's methods on top of `Rows`."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike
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
from dfuzzy.assignment import MEMBERSHIPS, SCORES, Assignment, cluster_sizes, largest, looked_up
from dfuzzy.blocks import (
    Rows,
    Samples,
    as_rows,
    check_memory,
    column_names,
    row_names,
    single_threaded_blas,
)
from dfuzzy.blocks.inputs import RawTable, rows_in
from dfuzzy.blocks.lasting import is_spilled, mapped_lazily, must_last
from dfuzzy.blocks.memory import most_rows
from dfuzzy.blocks.stages import current_workspace
from dfuzzy.blocks.tables import table_rows
from dfuzzy.blocks.tasks import cancelling_on_error, releasing_together
from dfuzzy.errors import InputError
from dfuzzy.kernels.numbers import filled
from dfuzzy.kernels.outliers import OutlierScale
from dfuzzy.kernels.silhouette import path_silhouette
from dfuzzy.solvers.editing.edit import Edit, Made, edited, edited_memberships, sources_of
from dfuzzy.solvers.editing.regroup import Part, regroup, renamed
from dfuzzy.solvers.editing.request import Request, RowNames

if TYPE_CHECKING:
    import dask.array as da

MEMBERSHIP_BYTES = 256 * 10**6
"""The largest ``memberships_``, or other value for each row, that is kept as a NumPy array."""

_CARRIED = "dfuzzy_source"
_SAVED_FRACTION = 8  # of that size, above which a result is better written by tasks
_LABEL_BYTES = 6  # an int32, and its narrow form twice
_SCORED_ROWS = 1_500
_REDUCED_WIDTH = 64
_GRAPH_ROW_BYTES = 170


def fits_in_memory(n_bytes: int) -> bool:
    """Whether memberships of this size are kept as a NumPy array."""
    return n_bytes <= MEMBERSHIP_BYTES


def stays_lazy(n_rows: int, n_bytes: int = 0) -> bool:
    """Whether a value for each row is lazy. Those narrower than the outlier scores go with them."""
    return not fits_in_memory(max(n_bytes, 4 * n_rows))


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
        check_memory(rows, self._broadcast_bytes(rows), self._answer_bytes(rows))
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
                releasing_together(),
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

    def _answer_bytes(self, rows: Rows) -> int:
        """What the driver holds for each row together, at the most."""
        return 0

    def _raw(self, X: Any, is_new: bool = False) -> Any:
        """What is taken of the input. An estimator that takes words too makes it a `RawTable`."""
        return X

    def _input_rows(self, X: Any) -> Rows:
        """Return `X` as rows, with no more in them than the estimator's tags allow."""
        if isinstance(X, RawTable):
            return table_rows(X)
        takes = self.__sklearn_tags__().input_tags
        if scipy.sparse.issparse(X) and not takes.sparse:
            raise InputError(
                f"{type(self).__name__} takes sparse input only as a Dask array; "
                "pass dask.array.from_array(X.tocsr())"
            )
        return as_rows(X, allow_nan=takes.allow_nan)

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
        mapped = self.fit_rows(X).output("transform")
        if not isinstance(mapped, np.ndarray):  # whose rows could be shuffled in place
            vars(mapped)[_CARRIED] = _source_of(X)
        return mapped

    def fit_rows(self, X: Any) -> Rows:
        """Fit to `X` and map it, for other estimators. Costly features are made now, and kept."""
        return self.transform_rows(self.fit(X)._new_rows(X))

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
    outlier_scores_ : array of shape (n,)
        How strange each row is, on the scale of `outlier_score`. Lazy beyond 256 MB too.
    n_clusters_ : int
        The number of clusters. They are numbered by size, largest first.
    ids_ : ndarray of shape (n,)
        The names of the rows, if the input had them.
    names_ : list of str
        Each cluster's name from `refine`, or "".
    sources_ : list of lists
        After `refine`, for each cluster the numbers that its samples had before.
    example_rows_ : ndarray
        The rows that were given to `refine` as examples.
    """

    n_clusters_: int
    labels_: Array
    memberships_: Array | da.Array
    outlier_scores_: Array | da.Array
    outlier_scale_: OutlierScale
    tied_rows_: Array
    """The rows with two largest memberships, whose label depends on the clusters' order."""
    edits_: Sequence[Edit] = ()
    """What `refine` has changed since the fit, in order."""
    given_names_: Sequence[str] = ()
    example_rows_: Array = np.empty(0, np.int64)
    origins_: Sequence[Sequence[int]] = ()
    """After edits, the unedited clusters that each has rows of. `align` hands these on."""

    @property
    def names_(self) -> list[str]:
        """Each cluster's name, or ""."""
        return list(self.given_names_) or [""] * self.n_clusters_

    def _fit_input(self, X: Any, **row_data: Any) -> Self:
        super()._fit_input(X, **row_data)._keep_provenance(X)
        return self

    def _answer_bytes(self, rows: Rows) -> int:
        count = getattr(self, "n_clusters", None)
        widths = [1, count if isinstance(count, Integral) else 2]
        sizes = [len(rows) * int(width) * rows.float_dtype.itemsize for width in widths]
        # The blocks of an array are there until it is whole.
        return _LABEL_BYTES * len(rows) + 2 * sum(filter(fits_in_memory, sizes))

    def _keep_provenance(self, X: Any) -> None:
        """Remember what `X` calls its rows and where they came from, for `save` and the view."""
        for name, value in _source_of(X).items():
            self.__dict__.pop(name, None)
            if value is not None:
                setattr(self, name, value)
        display().note_fit(self, X)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        # Temporary files go with this model, so a pickle has to hold their values.
        for name, lazy in state.items():
            if is_spilled(lazy):
                state[name] = Rows.of(lazy.compute(scheduler="threads")).to_dask("rows")
        return state

    def predict_proba(self, X: Any) -> Array | da.Array:
        """Each row's memberships: NumPy if `X` is in memory, and lazy if `X` is lazy."""
        return self._memberships(self._new_rows(X)).output("memberships")

    def predict(self, X: Any) -> Array | da.Array:
        """Each row's cluster: NumPy if `X` is in memory, and lazy if `X` is lazy."""
        return _label_rows(self._memberships(self._new_rows(X))).output("labels")

    def score(self, X: Any, y: object = None) -> float:
        """How well the clusters of `X` stand apart, from -1 to 1. One cluster scores 0.

        It is the silhouette of up to 1,500 rows, with distances along paths through them, so that
        curved clusters score well too. It can compare counts of clusters.
        """
        rows = self._new_rows(X)
        most = min(_SCORED_ROWS, most_rows(rows.width))
        rows = rows.subset(rows.sample_indices(most, np.random.default_rng(0))).cache()
        labels = _label_rows(self._memberships(rows)).collect("score")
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
        rows = self._new_rows(X)
        return self._scored(self._edited_rows(rows) if self.edits_ else self.measured_rows(rows))

    def _scored(self, measured: Rows) -> Rows:
        return measured.map(_scored, self.outlier_scale_)

    def _memberships(self, rows: Rows) -> Rows:
        if self.edits_:
            return _membership_columns(self._edited_rows(rows))
        return self.membership_rows(rows)

    def _edited_rows(self, rows: Rows) -> Rows:
        """As `measured_rows`, which knows only the fitted clusters, after the `edits_`."""
        fitted = self._unedited().measured_rows(rows)
        return fitted.map(edited, self.edits_, row_shape=self.n_clusters_ + 1)

    def _unedited(self) -> Self:
        """This model as far as its fitted clusters go."""
        return (
            self._with(n_clusters_=len(self.edits_[0].shares), edits_=()) if self.edits_ else self
        )

    def _with(self, **attributes: Any) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | attributes
        return twin

    def membership_rows(self, rows: Rows) -> Rows:
        """The memberships of rows of the fitted shape, lazily."""
        return _membership_columns(self.measured_rows(rows))

    def embedded_rows(self, rows: Rows) -> Rows:
        """Rows of the fitted shape in the space in which they are clustered, lazily."""
        return rows.flat()

    @abstractmethod
    def measured_rows(self, rows: Rows) -> Rows:
        """Each row's memberships and, as one more column, its distance from the model, lazily."""

    def refine(
        self,
        *,
        split: Any = None,
        merge: Any = None,
        names: Any = None,
        examples: Any = None,
        X: Any = None,
    ) -> Self:
        """A new model with corrected clusters, which `predict` follows too. This one is kept.

        Clusters with the same name become one. Those that nothing here reaches keep their samples,
        names and numbers, except that the highest numbers move into any that a merge frees.

        Parameters
        ----------
        split : list of int
            Clusters to halve along the graph. The larger half keeps the number and the name.
        merge : list of lists of int
            Groups of clusters to join. Each takes its lowest number.
        names : dict
            From a cluster's number to its name. "" takes a name away.
        examples : dict
            From a sample's row number, or as text its id, to its label. A cluster whose examples
            agree gets that name, and any other is divided among their labels.
        X : array-like, optional
            The fitted samples. A split or examples need them if the graph does not hold them all.
            Only `FuzzyGraphClustering` takes those two.
        """
        check_is_fitted(self)
        request = Request.of(split, merge, names, examples, self.n_clusters_, self._row_names())
        better = self._with()
        with progress.stage_times() as times, progress.stage("refine"):
            better._edit(request, X)
        better.stage_times_ = times
        if request.examples:
            better.example_rows_ = np.union1d(self.example_rows_, [*request.examples])
        display().note_refinement(better, self)
        return better

    def _edit(self, request: Request, X: Any) -> None:
        """Do what `request` asks, in place. Attributes are replaced, and none is changed."""
        earlier, count = self._with(), self.n_clusters_
        sizes = cluster_sizes(self.labels_, count)
        given = renamed(self.names_, request.names, request.merge, sizes)
        with single_threaded_blas():
            edits, self.given_names_, measured = self._make_edits(request, given, X)
            self.sources_, origins = sources_of(edits), self.origins_ or [[j] for j in range(count)]
            self.origins_ = [
                sorted({o for at in own for o in origins[at]}) for own in self.sources_
            ]
            self.edits_, self.n_clusters_ = [*self.edits_, *edits], len(self.sources_)
            self._assign(measured, known=measured, by_size=False, measure=lambda rows: rows)
        self.outlier_scores_, self.outlier_scale_ = earlier.outlier_scores_, earlier.outlier_scale_
        self._refined_from(earlier)

    def _row_names(self) -> RowNames:
        return RowNames(len(self.labels_), getattr(self, "ids_", None))

    def _make_edits(self, request: Request, names: list[str], X: Any) -> Made:
        """The edits that `request` asks of clusters that already have these `names`."""
        if request.split or request.examples:
            raise InputError(
                f"{type(self).__name__} takes names and merges; a split or examples need the "
                "graph that FuzzyGraphClustering keeps"
            )
        _, shares, names = regroup(
            [Part(at, 1, name) for at, name in enumerate(names)], request.merge
        )
        edits = [Edit(shares)]
        after = rows_in(self.memberships_).map(edited_memberships, edits, row_shape=len(names) + 1)
        return Made(edits, names, after)

    def _refined_from(self, earlier: Self) -> None:
        """Bring up to date what else depends on the clusters."""

    def renumber(self, order: Any) -> Self:
        """Give the number j to the cluster that has the number ``order[j]``, in place."""
        check_is_fitted(self)
        order = np.asarray(order)
        if order.dtype.kind not in "iu" or sorted(order.tolist()) != [*range(self.n_clusters_)]:
            raise InputError(f"order must hold each number from 0 to {self.n_clusters_ - 1} once")
        if self.origins_:
            self.origins_ = [self.origins_[at] for at in order]
        if self.given_names_:
            self.given_names_ = [self.given_names_[at] for at in order]
        if self.edits_:
            self.edits_ = [*self.edits_[:-1], self.edits_[-1].renumbered(order)]
            self.sources_ = [[at] for at in order.tolist()]
            self._refined_from(self._with())
        else:
            self._renumber(order)
        self.labels_ = looked_up(np.argsort(order).astype(np.int32), self.labels_)
        if isinstance(self.memberships_, np.ndarray):
            self.memberships_ = self.memberships_.take(order, axis=1)
        else:
            self.memberships_ = mapped_lazily(self.memberships_, _columns, order)
        if len(tied := self.tied_rows_):
            rows = rows_in(self.memberships_).subset(tied)
            self.labels_[tied] = _label_rows(rows).collect("break-ties")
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
        extras: Mapping[str, DTypeLike] | None = None,
        measure: Callable[[Rows], Rows] | None = None,
    ) -> dict[str, Array]:
        """End a fit: measure the training rows in one pass, and number the clusters by size.

        `cached` may be ``rows.cache()``. It saves a read, but cannot outlive the cluster. The same
        goes for `known`: the measured `rows`, made from something that the fit holds.

        `measure` stands in for `measured_rows`, and has a column before the distance for each of
        `extras`, which become attributes of those types: NumPy or lazy, as the outlier scores are.
        Returns, for each of them that is a whole number, how many rows have 0, 1 and so on.
        """
        measure, extras = measure or self.measured_rows, extras or {}
        with progress.stage("memberships"):
            source = known or measure(rows if cached is None else cached)
            size = len(rows) * (source.width - 1 - len(extras)) * source.dtype.itemsize
            lazy = [] if fits_in_memory(size) else [MEMBERSHIPS]
            is_handed_on = not must_last() and (
                lazy or (current_workspace() and not fits_in_memory(_SAVED_FRACTION * size))
            )
            if is_handed_on or stays_lazy(len(rows)):
                lazy = [MEMBERSHIPS, SCORES, *extras]
            found = Assignment.of(source, lambda: measure(rows), extras, lazy, weights, by_size)
            self._take(found)
        return found.tallies

    def _set_answer(self, memberships: Array, distances: Array) -> None:
        """As `_assign`, for a fit that has measured its rows already."""
        joined = np.column_stack([memberships, distances.astype(memberships.dtype)])
        source = Rows.of(joined, (0, len(distances)))
        self._take(Assignment.of(source, lambda: source, {}, [], None, by_size=True))

    def _take(self, found: Assignment) -> None:
        if (np.diff(found.order) < 0).any():
            self._renumber(found.order)
        self.labels_, self.tied_rows_ = found.labels, found.tied_rows
        self.outlier_scale_ = found.scale
        for name, values in sorted(found.values.items()):
            setattr(self, name, values)


def _source_of(X: Any) -> dict[str, Any]:
    provenance = X.provenance if isinstance(X, Samples) else None
    carried: dict[str, Any] | None = getattr(X, "__dict__", {}).get(_CARRIED)
    return carried or {"ids_": row_names(X), "provenance_": provenance}


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


def _without_unit_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _label_rows(memberships: Rows) -> Rows:
    return memberships.map(largest, row_shape=(), dtype=np.int32)


def _columns(memberships: Array, order: Array) -> Array:
    return memberships.take(order, axis=1)


def _membership_columns(measured: Rows) -> Rows:
    count = measured.width - 1
    return measured.map(_first_columns, count, row_shape=count)


def _first_columns(measured: Array, count: int) -> Array:
    return np.ascontiguousarray(measured[:, :count])


def _last_column(scored: Array) -> Array:
    return scored[:, -1].astype(np.float32)


def _scored(measured: Array, scale: OutlierScale) -> Array:
    scored = measured.copy()
    scored[:, -1] = scale.scores(measured[:, -1])
    return scored
