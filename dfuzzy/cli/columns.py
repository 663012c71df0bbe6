"""The columns that ``export`` adds on request: duplicates, features and the map."""

from functools import cache

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, Samples
from dfuzzy.errors import InputError
from dfuzzy.pipeline import final_step, steps
from dfuzzy.plot.answer import Answer
from dfuzzy.report.reopening import reopen
from dfuzzy.results.export import MoreColumns
from dfuzzy.results.result import Result, group_numbers
from dfuzzy.solvers.layout import map_points


def more_columns(source: str, duplicates: bool, features: bool, places: bool) -> MoreColumns:
    """They come from the graph if that holds the rows, and else from the input."""
    answer = Answer.of(result := Result.open(source))
    n_rows, last = len(answer.labels), final_step(answer.model)
    if duplicates and (result.attributes["kind"] != "fit" or not hasattr(last, "duplicates")):
        raise InputError("--duplicates needs the graph that a fit of the default method keeps")

    @cache
    def samples() -> Rows:
        return answer.rows_of(input_of(result, answer))

    def embed(rows: Array) -> Array:
        known = answer.from_graph(rows)
        return answer.embedded(samples(), rows) if known is None else known

    @cache
    def whole_columns() -> dict[str, Array]:
        columns: dict[str, Array] = {}
        if duplicates:
            columns["duplicate_group"] = np.ma.masked_less(
                group_numbers(last.duplicates(), n_rows), 0
            )
        if places:
            width = steps(answer.model)[0].n_features_in_
            points = map_points(embed, answer.labels, np.arange(n_rows), width)
            columns |= {"map_x": points[:, 0], "map_y": points[:, 1]}
        return columns

    def columns_of(rows: Array) -> dict[str, Array]:
        columns = {name: values[rows] for name, values in whole_columns().items()}
        if features:
            columns |= {f"feature_{at}": values for at, values in enumerate(embed(rows).T)}
        return columns

    return columns_of


def input_of(result: Result, answer: Answer) -> Samples:
    """The samples that `result` was made from, if they are still as they were."""
    try:
        ids = result.arrays["ids"].read() if "ids" in result.arrays else None
        return reopen(answer, result.attributes, ids)
    except (InputError, FileNotFoundError) as error:
        raise InputError(f"rows that no graph holds need the input, but {error}") from None
