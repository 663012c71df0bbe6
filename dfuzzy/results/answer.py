"""A clustering as pictures and tables need it, and the choice of the few samples that they show."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.assignment import cluster_sizes
from dfuzzy.blocks import Rows, as_rows
from dfuzzy.blocks.chunks import read_rows
from dfuzzy.blocks.inputs import as_unchecked_rows
from dfuzzy.blocks.memory import most_rows
from dfuzzy.errors import InputError
from dfuzzy.kernels.kmeans import draw_rows
from dfuzzy.parameters import check_row_count
from dfuzzy.pipeline import cluster_names, final_step, pretrained_features, steps, table_features
from dfuzzy.results.result import Ranking, Result, ranked
from dfuzzy.solvers.sample_graph import SampleGraph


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
    scores: Any
    """The outlier scores, which may be lazy."""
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
        return cls(source, last.labels_, as_unchecked_rows(last.memberships_), last.outlier_scores_)

    @cached_property
    def outlier_scores(self) -> Array:
        """Each row's outlier score."""
        return np.asarray(self.scores)

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each cluster."""
        return cluster_sizes(self.labels, self.memberships.width)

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
        check_row_count(len(rows), self.labels)
        return rows

    @property
    def has_texts(self) -> bool:
        """Whether the model reads free text."""
        return "prose" in getattr(steps(self.model)[0], "feature_types_in_", ()) and bool(
            pretrained_features(self.model)
        )

    @property
    def graph(self) -> SampleGraph | None:
        """The graph of these very samples, if their fit kept one."""
        return None if self.is_prediction else getattr(final_step(self.model), "graph_", None)

    @property
    def fingerprint(self) -> str:
        """What tells this clustering from any other."""
        return sha256(np.ascontiguousarray(self.labels, np.int32).data).hexdigest()[:32]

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


def drawn(numbers: Array, most: int, width: int = 1) -> Array:
    """At most `most` of `numbers`, or fewer if the rows are wide: at random, but always alike."""
    return np.sort(draw_rows(numbers, min(most, most_rows(width)), np.random.default_rng(0)))
