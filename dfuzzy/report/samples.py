"""What the page's script is told of the samples: which ones, what they look like, and where."""

from itertools import chain, zip_longest
from typing import Any

import numpy as np

from dfuzzy._names import shortened
from dfuzzy._types import Array
from dfuzzy.description.cells import Table
from dfuzzy.description.traits import Trait
from dfuzzy.description.wording import date
from dfuzzy.kernels.kmeans import draw_rows
from dfuzzy.results.answer import Answer, smallest
from dfuzzy.results.space import Space, in_steps
from dfuzzy.solvers.layout import map_points
from dfuzzy.solvers.strata import draw_from_clusters

_ROWS_A_CLUSTER = 24
_EXTREME_ROWS = 120
_EXTREMES_A_CLUSTER = 8
_MOST_CLUSTERS = 500
_EMBEDDED_BY_NETWORK = 300  # about a minute of one core
_MAP_STEPS = 10_000
_MOST_COLUMNS = 24
_LONGEST_CELL, _LONGEST_TEXT = 60, 400


def choose_rows(space: Space, size: int, picked: list[Array]) -> tuple[Array, Array, Array]:
    """At most `size` rows, with which of them are drawn at random, and which are extreme.

    The random ones come first, in random order. The extremes of all rows, after those
    that were `picked`, are worth a quarter.
    """
    answer = space.answer
    doubtful = smallest(answer.margins, _EXTREME_ROWS if len(answer.sizes) > 1 else 0)
    lists = [doubtful, smallest(-answer.outlier_scores, _EXTREME_ROWS)]
    for cluster in answer.largest(_MOST_CLUSTERS):
        lists += answer.examples(cluster, *[_EXTREMES_A_CLUSTER] * 3)
    in_turn = (row for row in chain(*zip_longest(*lists)) if row is not None)
    extreme = _distinct(np.concatenate([*picked, np.fromiter(in_turn, int)]))[: size // 4]
    drawn = draw_from_clusters(answer.labels, size, _ROWS_A_CLUSTER)
    if (at_hand := space.at_hand) is not None:  # only these can be on the map
        some = draw_rows(at_hand, size - size // 2, np.random.default_rng(0))
        drawn = _distinct(np.concatenate([some, drawn]))
    drawn = drawn[np.cumsum(~np.isin(drawn, extreme)) <= size - len(extreme)]
    rows = _distinct(np.concatenate([drawn, extreme]))
    return rows, np.arange(len(rows)) < len(drawn), np.isin(rows, extreme)


def _distinct(rows: Array) -> Array:
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def figures_of(answer: Answer, rows: Array) -> dict[str, list[Any]]:
    """Each row's memberships in thousandths, its runner-up, and its outlier score."""
    membership, runner_up, second = (values[rows] for values in answer.ranking)
    scores = np.nan_to_num(answer.outlier_scores[rows]).astype(float).round(2)
    return {
        "row": rows.tolist(),
        "membership": np.rint(1000 * membership).astype(int).tolist(),
        "runnerUp": np.where(second > 0, runner_up, -1).tolist(),
        "second": np.rint(1000 * second).astype(int).tolist(),
        "outlier": scores.tolist(),
    }


def places_of(space: Space, rows: Array) -> list[list[int] | None]:
    """Where on the map each of these rows lies. A network would take too long for all of them."""
    if (at_hand := space.at_hand) is None:
        mapped, layout = np.sort(rows), space.layout()
        parts = (space.embedded(part) for part in in_steps(mapped, space.step))
        points = np.concatenate(list(map(layout.place, parts)), dtype=float)
    elif len(at_hand) or space.rows is not None:
        mapped = np.intersect1d(at_hand if len(at_hand) else rows[:_EMBEDDED_BY_NETWORK], rows)
        points = map_points(space.embedded(mapped)).astype(float)
    else:
        return [None] * len(rows)
    is_known = np.isfinite(points).all(axis=1)
    mapped, points = mapped[is_known], points[is_known]
    if len(points):
        points -= points.min(axis=0)
        # Two columns of the user's own may have two units.
        lengths = points.max(axis=0)
        lengths = lengths if lengths.max() > 4 * lengths.min() else lengths.max(keepdims=True)
        points *= _MAP_STEPS / np.where(lengths > 0, lengths, 1)
    places = dict(zip(mapped.tolist(), np.rint(points).astype(int).tolist(), strict=True))
    return [places.get(row) for row in rows.tolist()]


def shown_columns(table: Table, traits: list[Trait]) -> list[int]:
    """All columns, or of many those that set clusters apart: the best for each, then the next."""
    if len(table.names) <= _MOST_COLUMNS:
        return list(range(len(table.names)))
    of_cluster: dict[int, list[int]] = {}
    for trait in traits:
        of_cluster.setdefault(trait.cluster, []).append(trait.column)
    texts = (at for at, kind in enumerate(table.kinds) if kind == "text")
    in_turn = (at for at in chain(*zip_longest(*of_cluster.values())) if at is not None)
    return sorted([*dict.fromkeys([*texts, *in_turn, *range(_MOST_COLUMNS)])][:_MOST_COLUMNS])


def cells_of(table: Table, rows: Array, columns: list[int]) -> list[list[str]]:
    """These rows and columns, written out."""
    ordered = np.sort(rows)
    cells, written = table.read(ordered, columns), []
    for at, kind in enumerate(cells.kinds):
        values = cells.values[:, at]
        if at in cells.words:
            longest = _LONGEST_TEXT if kind == "text" else _LONGEST_CELL
            written.append([_start(text, longest) for text in cells.words[at]])
        elif kind == "date":
            length = 19 if (values % 86_400 > 0).any() else 10
            written.append([date(v, length) if v == v else "" for v in values.tolist()])
        else:
            written.append([_number(value) for value in values.tolist()])
    return [[column[at] for column in written] for at in ordered.searchsorted(rows).tolist()]


def _start(text: str, length: int) -> str:
    text = " ".join(text[: 2 * length].split())
    return shortened(text if len(text) <= length else f"{text[: length - 1]}…", length)


def _number(value: float) -> str:
    return "" if value != value else f"{value:.15g}" if value % 1 == 0 else f"{value:.6g}"
