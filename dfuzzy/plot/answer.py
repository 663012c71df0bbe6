"""A clustering as pictures need it, and the choice of the few samples that they show."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import get_tags

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, as_rows
from dfuzzy.blocks.chunks import read_rows
from dfuzzy.blocks.inputs import as_unchecked_rows
from dfuzzy.description.sample import check_length
from dfuzzy.errors import InputError
from dfuzzy.features import MeanImputer
from dfuzzy.pipeline import cluster_names, final_step, pretrained_features, steps, table_features
from dfuzzy.results.result import Ranking, Result, ranked
from dfuzzy.solvers.sample_graph import SampleGraph

MOST_VALUES = 2**25
"""The most values of the data that one picture holds in memory."""


class Examples(NamedTuple):
    """The numbers of some rows of one cluster, the most extreme first."""

    typical: Array
    doubtful: Array
    outliers: Array


@dataclass(frozen=True, eq=False)
class Answer:
    """What a model said about some samples."""

    model: Any
    labels: Array
    memberships: Rows
    outlier_scores: Array
    is_prediction: bool = False

    @classmethod
    def of(cls, source: Any) -> "Answer":
        """The answer of a fitted model, or of a result."""
        if isinstance(source, Answer):
            return source
        if isinstance(source, str | os.PathLike):
            source = Result.open(source)
        if isinstance(source, Result):
            memberships, arrays = read_rows(source.memberships), source.arrays
            labels, scores = arrays["labels"].read(), arrays["outlier_scores"].read()
            return cls(
                source.model(), labels, memberships, scores, source.attributes["kind"] != "fit"
            )
        last = final_step(source)
        if not hasattr(last, "memberships_"):
            raise InputError(f"expected a fitted clusterer or a result; got {type(last).__name__}")
        scores = np.asarray(last.outlier_scores_)
        return cls(source, last.labels_, as_unchecked_rows(last.memberships_), scores)

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each cluster."""
        return np.bincount(self.labels, minlength=self.memberships.width)

    @cached_property
    def ranking(self) -> Ranking:
        """The two largest memberships of every row, from one pass."""
        parts = self.memberships.each(ranked, name="rank-memberships")
        return Ranking(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def margins(self) -> Array:
        """By how much each row's cluster leads its runner-up."""
        margins: Array = self.ranking.membership - self.ranking.runner_up_membership
        return margins

    @cached_property
    def members(self) -> list[Array]:
        """The rows of each cluster."""
        return np.split(np.argsort(self.labels, kind="stable"), self.sizes.cumsum()[:-1])

    @cached_property
    def names(self) -> list[str] | None:
        """See `cluster_names`."""
        return cluster_names(self.model)

    def largest(self, most: int) -> list[int]:
        """The `most` largest clusters that have rows, in the order of their numbers."""
        by_size = smallest(-self.sizes, most)
        return sorted(by_size[self.sizes[by_size] > 0].tolist())

    def chosen(self, clusters: Iterable[int] | None, most: int) -> list[int]:
        """The `clusters` that a user named, or else the `most` largest."""
        numbers = self.largest(most) if clusters is None else list(clusters)
        count = len(self.sizes)
        if not numbers or not all(isinstance(j, Integral) and 0 <= int(j) < count for j in numbers):
            raise InputError(f"clusters are numbered from 0 to {count - 1}; got {numbers}")
        return numbers

    def examples(self, cluster: int, typical: int, doubtful: int, outliers: int) -> Examples:
        """At most so many rows of each kind. With one cluster, no row is doubtful."""
        rows = self.members[cluster]
        scores = self.outlier_scores[rows]
        # Many rows can be all but certain. Of those, the least strange are the typical ones.
        surest = np.lexsort((scores, -self.ranking.membership[rows].round(2)))
        return Examples(
            rows[surest[:typical]],
            rows[smallest(self.margins[rows], doubtful if len(self.sizes) > 1 else 0)],
            rows[smallest(-scores, outliers)],
        )

    def rows_of(self, X: Any) -> Rows:
        """`X` as rows that the model takes, if it has one for each label."""
        if features := table_features(self.model) or pretrained_features(self.model):
            with suppress(InputError):  # other columns are the user's own embedding
                X = features._input_rows(features._raw(X, is_new=True))
        rows = as_rows(X, allow_nan=True)
        check_length(rows, self.labels)
        return rows

    @property
    def has_texts(self) -> bool:
        """Whether the model reads free text."""
        return "prose" in getattr(steps(self.model)[0], "feature_types_in_", ()) and bool(
            pretrained_features(self.model)
        )

    def embedded_sample(self, rows: Rows, most: int) -> tuple[Array, Array]:
        """The numbers of at most `most` of `rows`, and those rows as `embedded` gives them."""
        kept = self.kept_sample if self._is_input(rows) else None
        if kept and len(kept[0]) >= min(most, len(rows)):
            return kept[0][:most], kept[1][:most]
        numbers = drawn(np.arange(len(rows)), most, rows.width)
        return numbers, self.embedded(rows, numbers)

    def embedded(self, rows: Rows, numbers: Array) -> Array:
        """The `rows` with these ascending numbers, as the model clustered them.

        Rows of another width than the fitted ones are the user's own embedding, and stay so.
        """
        if not self._is_input(rows):
            return rows.subset(numbers).flat().collect("map")
        if (known := self.from_graph(numbers)) is not None:
            return known
        if (kept := self.kept_sample) and np.isin(numbers, kept[0]).all():
            order = np.argsort(kept[0])
            return kept[1][order[kept[0].searchsorted(numbers, sorter=order)]]
        (*maps, last), rows = steps(self.model), rows.subset(numbers)
        if self.has_texts and not maps:
            return np.asarray(last.embedded_rows(rows).collect("map"))
        values = (maps.pop(0).transform_rows(rows) if self.has_texts else rows).collect("map")
        for step in maps:
            values = np.asarray(step.transform(_without_gaps(values, step)))
        fitted = as_rows(_without_gaps(values, last), allow_nan=True).reshape(last.sample_shape_)
        return np.asarray(last.embedded_rows(fitted).collect("map"))

    def from_graph(self, numbers: Array) -> Array | None:
        """As `embedded`, without the samples, if the fit's graph holds all these rows."""
        if self._graph is None or ((positions := self._graph.positions_of(numbers)) < 0).any():
            return None
        table: Array = self._graph.cells.table[positions]
        return table

    @cached_property
    def _graph(self) -> SampleGraph | None:
        last = final_step(self.model)
        return None if self.is_prediction else getattr(last, "graph_", None)

    def needs_network(self, rows: Rows) -> bool:
        """Whether it takes a pretrained network to embed `rows`."""
        if self._graph is not None and self._graph.numbers is None:
            return False
        return self._is_input(rows) and pretrained_features(self.model) is not None

    def _is_input(self, rows: Rows) -> bool:
        """Whether `rows` are like the fitted ones, and are not points in a plane already."""
        first = steps(self.model)[0]
        has_words = bool({"text", "prose"} & {*getattr(first, "feature_types_in_", ())})
        return rows.width == first.n_features_in_ and (rows.width > 2 or has_words)

    @property
    def kept_sample(self) -> tuple[Array, Array] | None:
        """The sample of these very rows that a fit with a pretrained network kept, if any."""
        last = final_step(self.model)
        is_fit = np.array_equal(self.labels, last.labels_)
        return getattr(last, "embedded_sample_", None) if is_fit else None

    def scaled(self, values: Array, names: Array | None) -> tuple[Array, Array | None]:
        """`values` after the model's first steps that scale or fill columns, and their `names`."""
        table = table_features(self.model)
        # Columns of one unit, such as a spectrum, say most as they are.
        is_mixed = table and set(table.kinds_.values()) != {"vector"}
        if table and is_mixed and values.shape[1] == table.n_features_in_:
            shown = slice(len(table.encoding_.numbers.columns) or None)  # levels have no order
            return table.transform(values)[:, shown], table.get_feature_names_out()[shown]
        for step in steps(self.model)[:-1]:
            if not type(step).__name__.endswith(("Scaler", "Imputer")):
                break
            values = np.asarray(step.transform(values))
        return values, names


def smallest(values: Array, count: int) -> Array:
    """The places of the `count` smallest values, the smallest first."""
    return np.argsort(values, kind="stable")[:count]


def drawn(numbers: Array, most: int, width: int) -> Array:
    """At most `most` of `numbers`, or fewer if the rows are wide: at random, but always alike."""
    count = min(len(numbers), most, max(3, MOST_VALUES // width))
    return np.sort(np.random.default_rng(0).choice(numbers, count, replace=False))


def _without_gaps(values: Array, step: Any) -> Array:
    """A prediction may have gaps that the fit had not."""
    if get_tags(step).input_tags.allow_nan or not np.isnan(values).any():
        return values
    return np.asarray(MeanImputer().fit_transform(values))
