"""The samples of a clustering in the space that they were clustered in, for maps and export."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, as_rows
from dfuzzy.blocks.memory import most_rows
from dfuzzy.features import MeanImputer
from dfuzzy.pipeline import pretrained_features, steps
from dfuzzy.results.answer import Answer
from dfuzzy.solvers.layout import ANCHORS, Layout, lay_out
from dfuzzy.solvers.sample_graph import SampleGraph
from dfuzzy.solvers.strata import draw_from_clusters

_ANCHORS_A_CLUSTER = 10


@dataclass(frozen=True, eq=False)
class Space:
    """Takes a sample from the fit's graph if that holds it, and else from the input's `rows`.

    Rows of another width than the fitted ones are the user's own embedding, and stay so.
    """

    answer: Answer
    rows: Rows | None

    @cached_property
    def _is_own(self) -> bool:
        """Whether the `rows` are unlike the fitted ones, or are points in a plane already."""
        if (rows := self.rows) is None:
            return False
        first = steps(self.answer.model)[0]
        has_words = bool({"text", "prose"} & {*getattr(first, "feature_types_in_", ())})
        return rows.width != first.n_features_in_ or (rows.width <= 2 and not has_words)

    @property
    def _graph(self) -> SampleGraph | None:
        return None if self._is_own else self.answer.graph

    @property
    def needs_network(self) -> bool:
        """Whether it takes a pretrained network to embed a sample that no graph holds."""
        return not self._is_own and pretrained_features(self.answer.model) is not None

    @property
    def at_hand(self) -> Array | None:
        """If only some samples can be embedded without a network or a lost input, their numbers."""
        if self.rows is not None and not self.needs_network:
            return None
        return np.empty(0, np.int64) if self._graph is None else self._graph.numbers

    @property
    def step(self) -> int:
        """How many embedded samples may be in memory at once."""
        if self._graph is not None:
            return most_rows(self._graph.cells.table.shape[1])
        return most_rows(self._input.width)

    def embedded(self, numbers: Array) -> Array:
        """The samples with these ascending numbers."""
        if self._graph is None:
            return self._from_input(numbers)
        return self._graph.reduced(numbers, self._from_input)

    def layout(self) -> Layout:
        """The map on which any sample can be placed. It is the same whichever are."""
        size = min(ANCHORS, self.step)
        anchors = draw_from_clusters(self.answer.labels, size, _ANCHORS_A_CLUSTER)
        return lay_out(self.embedded(np.sort(anchors)))

    @property
    def _input(self) -> Rows:
        assert self.rows is not None, "only samples that are at hand may be asked for"
        return self.rows

    def _from_input(self, numbers: Array) -> Array:
        parts = in_steps(numbers, most_rows(self._input.width))
        return np.concatenate([self._embed(self._input.subset(part)) for part in parts])

    def _embed(self, rows: Rows) -> Array:
        (*maps, last), has_texts = steps(self.answer.model), self.answer.has_texts
        if self._is_own:
            return rows.flat().collect("map")
        if has_texts and not maps:
            return np.asarray(last.embedded_rows(rows).collect("map"))
        values = (maps.pop(0).transform_rows(rows) if has_texts else rows).collect("map")
        for step in maps:
            values = np.asarray(step.transform(_without_gaps(values, step)))
        fitted = as_rows(_without_gaps(values, last), allow_nan=True).reshape(last.sample_shape_)
        return np.asarray(last.embedded_rows(fitted).collect("map"))


def in_steps(numbers: Array, step: int) -> list[Array]:
    """`numbers`, at most `step` at a time."""
    return np.split(numbers, range(step, len(numbers), step))


def _without_gaps(values: Array, step: Any) -> Array:
    """A prediction may have gaps that the fit had not."""
    if get_tags(step).input_tags.allow_nan or not np.isnan(values).any():
        return values
    return np.asarray(MeanImputer().fit_transform(values))
