"""What the default method can do after its fit, from the graph that it keeps."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows, block_bounds, single_threaded_blas
from dfuzzy.blocks.inputs import rows_in
from dfuzzy.blocks.tasks import cache_budget
from dfuzzy.cluster.reduced import ReducedClusterer
from dfuzzy.errors import InputError
from dfuzzy.kernels.cells import one_cell
from dfuzzy.kernels.search import query
from dfuzzy.neighbors.duplicates import copy_groups
from dfuzzy.neighbors.novelty import drawn_rows, new_groups
from dfuzzy.parameters import check_integer, check_row_count
from dfuzzy.solvers.editing.dividing import Editor, Labelled
from dfuzzy.solvers.editing.edit import Made, edited_memberships
from dfuzzy.solvers.editing.request import Request
from dfuzzy.solvers.editing.suggesting import central_positions
from dfuzzy.solvers.sample_graph import SampleGraph


class GraphKeeper(ReducedClusterer):
    """A clusterer that keeps its graph.

    Attributes
    ----------
    graph_ : SampleGraph
        The reduced rows of the fit and their neighbours.
    """

    graph_: SampleGraph
    n_neighbors_: int

    def similar(self, sample: int | str, n: int = 10, *, X: Any = None) -> Array:
        """The row numbers of the `n` fitted samples nearest to one of them, nearest first.

        `sample` is a row number or an id. The others are among those that the graph holds, and a
        sample beyond it needs the input `X`.
        """
        graph, n = self._graph("find similar samples"), check_integer("n", n)
        row = np.array(self._row_names().numbers([sample]))
        table = graph.cells.table
        near = query(self._reduced_samples(row, X), one_cell(table), min(n + 1, len(table)))[1][0]
        ranks = np.full(len(table), len(table))
        ranks[near] = np.arange(len(near))
        held = np.flatnonzero((ranks[graph.positions] < len(near)) & (graph.rows != row))
        nearest: Array = graph.rows[held[np.argsort(ranks[graph.positions[held]], kind="stable")]]
        return nearest[:n]

    def duplicates(self) -> list[Array]:
        """The row numbers of each group of copies and near-copies, the largest group first.

        Near-copies lie far closer together than their neighbours would by chance, in the features.
        Only the samples that the graph holds are compared, and a warning says if that is not all.
        """
        graph = self._graph("find duplicates")
        if graph.numbers is not None:
            progress.logger.warning(
                "only the %s samples in the graph were compared; raise `max_fit_samples` for all",
                f"{len(graph.numbers):,}",
            )
        return copy_groups(graph, len(self.sample_shape_) > 1)

    def suggest(self, n: int = 100) -> Array:
        """The row numbers of the `n` samples most worth labelling for `refine`, the best first.

        Each is the middle of a region that has no example yet. All are samples of the graph.
        """
        graph, n = self._graph("suggest samples"), check_integer("n", n)
        labelled = np.setdiff1d(graph.positions_of(self.example_rows_), -1)
        firsts = graph.first_rows()
        with single_threaded_blas():
            rows: Array = firsts[central_positions(graph, self.labels_[firsts], labelled, n)]
        return rows

    def new_groups(self, X: Any) -> list[Array]:
        """The row numbers in `X` of each group unlike anything fitted, the largest first.

        Such a group has at least 20 samples, which are far more like each other than like the
        fitted ones. The list is empty if there is none.
        """
        self._graph("tell new groups")
        rows = self._new_rows(X)
        with progress.stage("new groups"):
            return self._new_groups(rows, self._reduced(rows).cache(), None)

    def scored_rows_and_groups(self, X: Any) -> tuple[Rows, list[Array]]:
        """`scored_rows` and `new_groups`. They share one pass over `X`, if what it gives fits."""
        rows = self._new_rows(X)
        with progress.stage("predict"):
            reduced = self._reduced(rows).cache()
            scored = self._scored(self._edited(reduced))
            if reduced.resident and reduced.nbytes + scored.nbytes <= cache_budget():
                scored = scored.cache("predict")
        with progress.stage("new groups"):
            return scored, self._new_groups(rows, reduced, scored if scored.resident else None)

    def _new_groups(self, rows: Rows, reduced: Rows, scored: Rows | None) -> list[Array]:
        drawn = drawn_rows(rows, self.graph_)
        sample = reduced.subset(drawn) if reduced.resident else self._reduced(rows.subset(drawn))
        sample = sample.cache()
        scored = self._scored(self._edited(sample)) if scored is None else scored.subset(drawn)
        table, scores = sample.collect("new-rows"), scored.collect("new-scores")
        return new_groups(reduced, table, scores, self.graph_, self.labels_)

    def _graph(self, task: str) -> SampleGraph:
        check_is_fitted(self)
        if not hasattr(self, "graph_"):
            raise InputError(
                f"this model was stored by dfuzzy 0.1, which kept no graph, so it cannot {task}; "
                "it takes names and merges. Cluster the data again for more"
            )
        return self.graph_

    def _fitted_input(self, X: Any) -> Rows:
        if X is None:
            raise InputError(
                f"the graph holds {len(self.graph_.positions):,} of the {len(self.labels_):,} "
                "samples, and those beyond `max_fit_samples` need the input; pass it as X"
            )
        rows = self._new_rows(X)
        check_row_count(len(rows), self.labels_)
        return rows

    def _reduced_samples(self, numbers: Array, X: Any) -> Array:
        def reduce(beyond: Array) -> Array:
            rows = self._described(self._fitted_input(X).subset(beyond))
            return self.reduction_.table_rows(rows).collect("examples")

        return self.graph_.reduced(numbers, reduce)

    def _make_edits(self, request: Request, names: list[str], X: Any) -> Made:
        if not (request.split or request.examples):
            return super()._make_edits(request, names, X)
        graph = self._graph("split a cluster or follow examples")
        rows = None if graph.numbers is None else self._fitted_input(X)
        editor = Editor(graph, self.labels_[graph.first_rows()], names, self.n_neighbors_)
        if request.split or request.merge or len(set(filter(None, names))) < sum(map(bool, names)):
            editor.split_and_merge(request.split, request.merge)
        if request.examples:
            numbers = np.array([*request.examples])
            numbers = np.append(numbers, np.setdiff1d(self.example_rows_, numbers))
            places = graph.positions_of(numbers), self.labels_[numbers]
            table = self._reduced_samples(numbers, X)
            editor.follow(Labelled(numbers, table, *places), [*request.examples.values()])
        before, count = rows_in(self.memberships_), len(editor.names)
        bounds = block_bounds((len(before), max(self.reduction_.width, before.width, count)))
        settings: tuple[Rows, Array | None]
        if rows is None:
            settings = Rows.of(graph.positions, bounds), graph.cells.table
        else:
            settings = self.reduction_.table_rows(self._described(rows)).reblock(bounds), None
        after = before.reblock(bounds).map(
            edited_memberships, editor.edits, *settings, row_shape=count + 1
        )
        return Made(editor.edits, editor.names, after)
