"""The columns that ``export`` adds on request: duplicates, features and the map."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.pipeline import final_step
from dfuzzy.results.answer import Answer
from dfuzzy.results.export import MoreColumns
from dfuzzy.results.reopening import input_beyond_graph
from dfuzzy.results.result import Result, group_numbers
from dfuzzy.results.space import Space, in_steps


def more_columns(source: str, duplicates: bool, features: bool, places: bool) -> MoreColumns:
    """They come from the graph if that holds the rows, and else from the input."""
    answer = Answer.of(result := Result.open(source))
    if duplicates and answer.graph is None:
        raise InputError("--duplicates needs the graph that a fit of the default method keeps")
    X = input_beyond_graph(result, answer) if features or places else None
    space = Space(answer, None if X is None else answer.rows_of(X))
    layout = cache(space.layout)

    @cache
    def copies() -> Array:
        groups = final_step(answer.model).duplicates()
        return np.ma.masked_less(group_numbers(groups, len(answer.labels)), 0)

    def columns_of(rows: Array) -> Iterator[dict[str, Array]]:
        for part in in_steps(rows, space.step):
            columns = {"duplicate_group": copies()[part]} if duplicates else {}
            values = space.embedded(part) if features or places else np.empty((len(part), 0))
            if places:
                columns["map_x"], columns["map_y"] = layout().place(values).T
            if features:
                columns |= {f"feature_{at}": column for at, column in enumerate(values.T)}
            yield columns

    return columns_of
