"""The default method: clusters that follow a neighbour graph."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster
from sklearn.utils.validation import check_is_fitted

from dfuzzy import progress
from dfuzzy._types import Array, RandomState
from dfuzzy.base import BlockTransformer
from dfuzzy.blocks import Broadcast, Rows, as_rows, block_bounds, fetch, hold, hold_part
from dfuzzy.blocks.inputs import RawTable
from dfuzzy.blocks.lasting import mapped_lazily
from dfuzzy.blocks.tables import table_rows
from dfuzzy.cluster.counting import MOST_CLUSTERS, weigh_counts
from dfuzzy.cluster.kept_graph import GraphKeeper
from dfuzzy.errors import InputError
from dfuzzy.features.choice import (
    choose_features,
    is_network,
    network_rows,
    taken_input,
    text_neighbors,
    whitening,
)
from dfuzzy.features.table import TableFeatures
from dfuzzy.kernels.kmeans import draw_rows
from dfuzzy.neighbors.duplicates import snapped
from dfuzzy.neighbors.far_rows import Gathered, rare_groups
from dfuzzy.neighbors.index import hold_index
from dfuzzy.neighbors.linking import Linked, Linker
from dfuzzy.parameters import (
    check_choice,
    check_cluster_count,
    check_integer,
    is_auto,
    resolve_seed,
    with_parameters,
)
from dfuzzy.solvers import constants
from dfuzzy.solvers.borders import class_borders, find_classes, graph_borders
from dfuzzy.solvers.fitted import Fitted, place, place_fitted
from dfuzzy.solvers.graphcut.levels import best_levels
from dfuzzy.solvers.graphcut.search import search_partition
from dfuzzy.solvers.mixture.choice import has_classes
from dfuzzy.solvers.mixture.classes import LatentClasses
from dfuzzy.solvers.mixture.gaussians import Mixture
from dfuzzy.solvers.outcome import best_counts
from dfuzzy.solvers.reduce.distinct import fillable_count
from dfuzzy.solvers.reduce.drawing import draw_samples
from dfuzzy.solvers.reduce.table import (
    Hints,
    cluster_metric,
    in_metric,
    measure_reduced,
    reduced_table,
)
from dfuzzy.solvers.rivals import fit_rivals, judge
from dfuzzy.solvers.votes import VotedModel


@with_parameters
class FuzzyGraphClustering(GraphKeeper):
    """Find clusters of any shape by merging small pieces along a neighbour graph.

    Samples become features, which are reduced to their principal components, and each row is
    linked to its nearest neighbours. The rows are cut into many small pieces, which are grouped
    so as to cut the graph least. A mixture draws the borders instead if a table has categories, if
    Gaussians describe the data, or if k-means does as well. Rival fits to other samples then vote
    on how sure each row is.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of clusters, at most 2,000. Data with fewer distinct rows gets one for each.
        "auto" finds it, and gives 1 for a cloud without groups.
    features : "auto", "gradient", "pretrained", "none" or a dfuzzy transformer, default="auto"
        What describes a sample. "auto" is "pretrained" for colour images, which needs the
        ``photos`` extra, and for grey textures and scenes; "gradient" for other grey images; and
        `TableFeatures` for a list of strings and for tables, which may then hold words, texts,
        dates, lists and gaps. "none" takes the numbers as they are.
    n_components : int, default=64
        Wider rows are reduced to this many principal components, partly whitened if the rows are
        gradient features.
    n_neighbors : int or "auto", default="auto"
        The neighbours of each row. "auto" is 10 (100 in one column, up to 64 for texts), or fewer
        for small clusters.
    n_init : int, default=6
        The number of independent starts.
    max_fit_samples : int, default=1_000_000
        The most rows that the graph holds, drawn uniformly. The others are then predicted, but up
        to 100 rows of each rare group among them join the graph.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the sample, the search cells and the starts.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster.
    memberships_ : array of shape (n, n_clusters_)
        Rows that sum to 1. The largest estimates the chance that the row would stay with its
        cluster under other samples, features and methods.
        NumPy up to 256 MB, and a lazy Dask array beyond that.
    outlier_scores_ : array of shape (n,)
        How strange each row is, by its distance to its neighbours (under a mixture, to its
        Gaussian) and by what the principal components leave out of it. See `outlier_score`.
    n_clusters_ : int
        The number of clusters.
    stability_ : ndarray of shape (n_clusters_,) or None
        The same for a cluster: its overlap with its match in the rival fits. None for one cluster.
    levels_ : list of int
        Up to five counts that suit the data, coarse to fine, with `n_clusters_` among them. If the
        count was given, only that. See `labels_at`.
    count_evidence_ : dict
        With "auto", the evidence for each count. Higher is better, and one cluster has 0.
    runners_up_ : list of int
        With "auto", the next best counts.
    linkage_ : ndarray of shape (n_pieces - 1, 4)
        How the pieces nest, as SciPy's linkage matrix. See `labels_at`.
    pieces_ : array of shape (n,)
        Each row's leaf in `linkage_`. It is lazy if `outlier_scores_` is: beyond 256 MB of those.
    n_fit_samples_ : int
        The rows that were drawn for the graph, or joined it.
    n_neighbors_ : int
        The neighbours of each row.
    features_ : transformer or None
        The fitted feature map.
    mixture_ : Mixture, LatentClasses or None
        The mixture in the reduced space, if one draws the borders.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, moon = make_moons(400, noise=0.05, random_state=0)
    >>> labels = FuzzyGraphClustering(random_state=0).fit_predict(X)
    >>> len(set(zip(moon, labels)))
    2
    """

    n_clusters: int | str = "auto"
    _: KW_ONLY
    features: Any = "auto"
    n_components: int = 64
    n_neighbors: int | str = "auto"
    n_init: int = 6
    max_fit_samples: int = 1_000_000
    random_state: RandomState = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        features = getattr(self, "features_", self.features)
        takes_tables = is_auto(features) or isinstance(features, TableFeatures)
        tags.input_tags.allow_nan, tags.input_tags.sparse = takes_tables, True
        return tags

    def _raw(self, X: Any, is_new: bool = False) -> Any:
        return taken_input(self.features_ if is_new else self.features, X, is_new)

    def _input_rows(self, X: Any) -> Rows:
        # Only a table may have gaps.
        return table_rows(X) if isinstance(X, RawTable) else as_rows(X)

    def _fit(self, rows: Rows) -> None:
        count = self._check_parameters(rows)
        seed = resolve_seed(self.random_state)
        self.features_ = choose_features(self.features, rows)
        described, changes = network_rows(self.features_, self._with_columns(rows))
        gathered, residuals = self._reduce(rows, described, changes, count or 1, seed)
        table, numbers, places, apart = gathered
        del gathered
        self.n_fit_samples_, repeats = len(places), np.bincount(places)
        self.n_clusters_ = (
            fillable_count(count, len(repeats))
            if count
            else self._count(table, repeats, apart, seed)
        )
        linker = self._linker(len(repeats), self.n_clusters_, seed)
        self.n_neighbors_ = linker.n_neighbors
        self.stability_: Array | None = None
        if len(repeats) == 1:
            fitted = hold(Fitted.of_one_row, hold_index(table, 1, seed), name="model")
            self.linkage_ = np.empty((0, 4))
        else:
            table = self._learn_metric(table, repeats, linker)
            with progress.stage("neighbours"):
                linked = linker.link(table, repeats, self.n_clusters_)
            del table  # the workers need the room
            fitted = self._partition(linked, repeats, apart, seed)
            del linked

        has_all_rows = len(residuals) == len(rows)
        with progress.stage("memberships"):
            if not has_all_rows:
                fitted = hold(Fitted.sketched, fitted, seed, name="model")
            self.model_: VotedModel
            self.model_, graph, _ = fitted.value
            self.graph_ = graph.holding(places, numbers, len(rows))
        evidence = getattr(self, "count_evidence_", {})
        self.levels_ = best_levels(evidence, self.n_clusters_, self.linkage_, self.model_.centers)
        if has_all_rows:
            width = self.n_clusters_ + 2
            bounds = block_bounds((len(rows), max(width, self.reduction_.width)))
            settings = Rows.of(residuals, bounds), fitted
            placed = Rows.of(self.graph_.positions, bounds).map(
                place_fitted, *settings, row_shape=width, dtype=residuals.dtype
            )
        else:
            model = hold_part(fitted, "model")
            fitted.release()  # Dask would count the table twice, and spill it
            placed = self._placed(described or self._described(rows), model)
            del model
        del fitted
        self.pieces_: Any
        self.piece_sizes_ = self._assign(
            rows,
            known=placed,
            extras={"pieces_": np.int16},
            measure=lambda rows: self._placed(self._described(rows), self.model_),
        )["pieces_"]

    def _placed(self, described: Rows, model: VotedModel | Broadcast) -> Rows:
        """Each row's memberships, piece and distance."""
        reduced = self._reduced_features(described)
        return measure_reduced(reduced, self.n_clusters_ + 1, place, model)

    def _reduced_features(self, described: Rows) -> Rows:
        reduced = super()._reduced_features(described)
        # Another device rounds a network's features otherwise. Format 1 has no graph.
        if is_network(self.features_) and hasattr(self, "graph_"):
            return reduced.map(snapped, self.graph_.cells)
        return reduced

    def _check_parameters(self, rows: Rows) -> int | None:
        """The count of clusters, or None if it is to be found."""
        count = None
        if not is_auto(self.n_clusters):
            count = check_cluster_count(self.n_clusters, rows.shape)
            if count > MOST_CLUSTERS:
                raise InputError(
                    f"n_clusters must be at most {MOST_CLUSTERS} for the graph method; "
                    f"got {count}. FuzzyCMeans has no such limit"
                )
        if not isinstance(self.features, BlockTransformer):
            check_choice("features", self.features, ["auto", "gradient", "pretrained", "none"])
        if not is_auto(self.n_neighbors):
            check_integer("n_neighbors", self.n_neighbors)
        check_integer("n_components", self.n_components)
        check_integer("n_init", self.n_init)
        check_integer("max_fit_samples", self.max_fit_samples, minimum=count or 1)
        return count

    def _reduce(
        self, rows: Rows, features: Rows | None, changes: Array | None, fewest: int, seed: int
    ) -> tuple[Gathered, Array]:
        """Fit the features and the reduction. Gives the drawn rows' residuals too."""
        rows, is_described = features or rows, features is not None
        with progress.stage("reading"):
            draw = draw_samples(rows, self.max_fit_samples, fewest, seed)
            if self.features_ is not None and not is_described:
                self.features_.fit(self._with_columns(draw.training.rows))
        if isinstance(self.features_, TableFeatures) and not is_described:
            self.features_.widen(draw.gaps)

        def described(rows: Rows) -> Rows:
            return rows if is_described else self._described(rows)

        hints = Hints(whitening(self.features_), getattr(self.features_, "noise_", None), changes)
        drawn, training = described(draw.drawn.rows), described(draw.training.rows)
        self.reduction_, table, places, residuals = reduced_table(
            drawn, self.n_components, seed, training, hints
        )
        if self._n_numbers is not None:  # among categories, a rare level is no far group
            return Gathered(table, draw.drawn.numbers, places, []), residuals

        def reduced(rows: Rows) -> Rows:
            return self.reduction_.table_rows(described(rows))

        return rare_groups(table, places, draw, reduced, rows, seed), residuals

    def _with_columns(self, rows: Rows) -> Rows | RawTable:
        takes_columns = isinstance(self.features_, TableFeatures) or rows.dtype == object
        if not takes_columns or len(rows.shape) > 2:
            return rows
        types = getattr(self, "feature_types_in_", ["number"] * rows.width)
        names, coders = (
            getattr(self, name, None) for name in ("feature_names_in_", "feature_coders_")
        )
        return RawTable(rows, None if names is None else tuple(names), tuple(types), coders)

    @property
    def _n_numbers(self) -> int | None:
        """For a table that latent classes suit, how many features are numbers and not levels."""
        if not isinstance(self.features_, TableFeatures):
            return None
        n_numbers, n_categories = (len(part.columns) for part in self.features_.encoding_[:2])
        return n_numbers if n_categories and n_numbers <= constants.MOST_CLASS_NUMBERS else None

    def _linker(self, n_rows: int, count: int | None, seed: int) -> Linker:
        if is_auto(self.n_neighbors):
            most = (
                constants.NEIGHBORS if self.reduction_.width > 1 else constants.NEIGHBORS_ON_A_LINE
            )
            # Before the count is known, as for the fewest groups there can be.
            wanted = np.clip(n_rows // (3 * (count or 2)), constants.FEWEST_ROWS - 1, most)
            wanted = max(wanted, text_neighbors(self.features_, n_rows, count))
        else:
            wanted = self.n_neighbors
        return Linker(min(int(wanted), n_rows - 1), self._n_numbers is not None, seed)

    def _count(self, table: Broadcast, repeats: Array, apart: list[Array], seed: int) -> int:
        has_groups = None
        with progress.stage("counting"):
            if (n_numbers := self._n_numbers) is not None and len(repeats) > 1:
                settings = repeats, self.reduction_, n_numbers, seed
                has_groups = fetch(has_classes, table, *settings, name="test-classes")
            linker = self._linker(len(repeats), None, seed)
            self.count_evidence_ = weigh_counts(table, repeats, apart, linker, has_groups)
        count, self.runners_up_ = best_counts(self.count_evidence_)
        return count

    def _learn_metric(self, table: Broadcast, repeats: Array, linker: Linker) -> Broadcast:
        """A table of numbers in the `cluster_metric` of a quick clustering of some of its rows."""
        features, count, width = self.features_, self.n_clusters_, self.reduction_.width
        if not (isinstance(features, TableFeatures) and is_auto(features.scale)):
            return table
        n_rows = min(len(repeats), constants.PILOT_ROWS)
        has_enough = n_rows >= constants.ROWS_PER_PARAMETER * width + constants.NEIGHBORS * count
        # Points in space are meant as they are, and principal components gain nothing.
        suits = width > constants.MOST_SPACE_COLUMNS and self.reduction_.components is None
        if count == 1 or not (suits and has_enough) or len(features.encoding_.levels.columns):
            return table
        with progress.stage("metric"):
            some = draw_rows(np.arange(len(repeats)), n_rows, np.random.default_rng(linker.seed))
            sample = hold(np.take, table, some, 0, name="take-rows")
            linked = linker.link(sample, repeats[some], count)
            cells, nodes = linked.cells, linked.nodes
            pilot = search_partition(cells, nodes, [], self.n_init, linker.seed)
            metric = cluster_metric(nodes.value.table(cells.value), pilot.value.labels)
            self.reduction_ = self.reduction_._replace(metric=metric)
            return hold(in_metric, table, metric, name="reduced-table")

    def _partition(
        self, linked: Linked, repeats: Array, apart: list[Array], seed: int
    ) -> Broadcast:
        """Find the clusters and how sure they are. Gives the `Fitted` model, on the workers."""
        (rows, _, nodes, is_coded), cells, count = linked, linked.cells, self.n_clusters_
        with progress.stage("clustering"):
            classes = None
            if (n_numbers := self._n_numbers) is not None:
                settings = count, repeats, self.reduction_, n_numbers, self.n_init, seed
                classes = fetch(find_classes, cells, *settings, name="latent-classes")
            if classes:
                borders = hold(class_borders, cells, nodes, classes, seed, name="draw-borders")
            else:
                search = search_partition(cells, nodes, linked.nodes_of(apart), self.n_init, seed)
                found = rows.cells, cells, nodes, search, is_coded, seed
                borders = hold(graph_borders, *found, name="draw-borders")
        with progress.stage("confidence"):
            rivals = fit_rivals(cells, nodes, borders, self.n_neighbors_, seed) if count > 1 else []
            shares, self.stability_, self.linkage_ = fetch(judge, borders, rivals, name="vote")
            return hold(Fitted.of, linked.kept(), borders, shares, self.n_neighbors_, name="model")

    @property
    def mixture_(self) -> Mixture | LatentClasses | None:
        """The mixture in the reduced space, if one draws the borders."""
        borders = getattr(self.model_, "borders", self.model_)  # format 1 has no votes
        return borders if isinstance(borders, Mixture | LatentClasses) else None

    def labels_at(self, n_clusters: int) -> Any:
        """The fitted rows' labels at another count, from `linkage_` and without a new fit.

        Clusters are numbered by size, except at the fitted count, which gives `labels_`. The
        clusters of any two counts nest, and those of `levels_` suit the data best. The labels at
        another count are lazy if `pieces_` is.
        """
        check_is_fitted(self)
        count, n_leaves = check_integer("n_clusters", n_clusters), len(self.linkage_) + 1
        if count == self.n_clusters_:
            return self.labels_.copy()
        if count > n_leaves:
            raise InputError(f"n_clusters must be at most the {n_leaves} pieces; got {count}")
        groups = fcluster(self.linkage_, count, "maxclust") - 1
        if not isinstance(self.pieces_, np.ndarray):
            sizes = np.bincount(groups[: len(self.piece_sizes_)], self.piece_sizes_, count)
            return mapped_lazily(self.pieces_, _look_up, _ranks(sizes)[groups], dtype=np.int32)
        known = self.pieces_ >= 0  # format 1 has no piece for rows beyond `max_fit_samples`
        labels = np.full(len(known), -1, np.int32)
        labels[known] = groups[self.pieces_[known]]
        if count < self.n_clusters_ and not known.all():
            parents = np.zeros(self.n_clusters_, np.int32)
            parents[self.labels_[known]] = labels[known]
            labels, known = parents[self.labels_], np.ones_like(known)
        labels[known] = _ranks(np.bincount(labels[known], minlength=count))[labels[known]]
        return labels

    def _described(self, rows: Rows) -> Rows:
        return rows if self.features_ is None else self.features_.transform_rows(rows)

    def _refined_from(self, earlier: Self) -> None:
        others = {*earlier.levels_} - {earlier.n_clusters_}
        self.levels_ = sorted(others | {self.n_clusters_})
        # No rival fit has voted on a cluster that was merged or divided.
        sources = [cluster for own in self.sources_ for cluster in own]
        is_same = len(sources) == self.n_clusters_ == earlier.n_clusters_
        votes = earlier.stability_
        self.stability_ = votes[sources] if is_same and votes is not None else None

    def _renumber(self, order: Array) -> None:
        super()._renumber(order)
        if self.stability_ is not None:
            self.stability_ = self.stability_[order]


def _ranks(sizes: Array) -> Array:
    return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)


def _look_up(pieces: Array, labels: Array) -> Array:
    return labels.take(pieces)
