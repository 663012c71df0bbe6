"""Some rows of a table as the user wrote them: numbers in their units, and words spelled out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, as_rows
from dfuzzy.blocks.coding import Coder
from dfuzzy.blocks.inputs import RawTable, rows_in
from dfuzzy.blocks.tables import as_table
from dfuzzy.pipeline import steps, table_features

_KINDS = {"text": "category", "prose": "text", "vector": "number"}
_FITTED_KINDS = {
    "category": "category",
    "text": "text",
    "identifier": "identifier",
    "classes": "identifier",  # known classes only ever score a result
}


class Cells(NamedTuple):
    """Some rows of some columns."""

    names: list[str]
    kinds: list[str]
    """Each is "number", "date", "category", "text" or "identifier"."""
    values: Array
    """Dates are seconds, words are codes, and gaps are NaN."""
    words: dict[int, Array]
    """The strings of each column that has them."""


class Table(NamedTuple):
    """A table of which nothing has been read, with its columns taken as a model took them."""

    rows: Rows
    """Of objects, if any column has words."""
    names: list[str]
    kinds: list[str]
    types: tuple[str, ...]
    """As in `RawTable.kinds`."""
    fill_values: Array

    @classmethod
    def of(cls, model: Any, X: Any) -> "Table | None":
        """`X`, which may have other columns than the fitted ones. None if it holds images."""
        raw = as_table(X, getattr(steps(model)[0], "feature_coders_", None))
        if not isinstance(raw, RawTable):
            return None
        rows = as_rows(raw, allow_nan=True) if raw.words is None else rows_in(raw.words)
        titles: Sequence[str | int] = raw.names or range(1, rows.width + 1)
        kinds = [_KINDS.get(kind, kind) for kind in raw.kinds]
        fill_values, features = np.full(rows.width, np.nan), table_features(model)
        if features and (raw.names or rows.width == features.n_features_in_):
            fills = dict(zip(features.kinds_, features.fill_values_, strict=False))
            fill_values = np.array([fills.get(title, np.nan) for title in titles])
            fitted = (features.kinds_.get(title, "") for title in titles)
            kinds = list(map(_FITTED_KINDS.get, fitted, kinds))
        unnamed = ["text"] if kinds == ["text"] else [f"column {title}" for title in titles]
        return cls(rows, list(raw.names or unnamed), kinds, raw.kinds, fill_values)

    def read(self, numbers: Array, columns: Sequence[int] | None = None) -> Cells:
        """The rows with these ascending numbers, in one pass."""
        rows = self.rows if columns is None else _only(self.rows, columns)
        block = rows.subset(numbers).collect("read-cells")
        columns = range(rows.width) if columns is None else columns
        words = {}
        for at, column in enumerate(columns):
            if self.types[column] in ("text", "prose") and block.dtype == object:
                words[at] = block[:, at].copy()
                block[:, at] = _codes(words[at])
        values = block.astype(float if block.dtype == object else rows.float_dtype, copy=False)
        if not np.isnan(fills := self.fill_values[list(columns)]).all():
            values[values == fills] = np.nan
        for at, column in enumerate(columns):
            if self.types[column] == "category" and not (values[:, at] > 1).any():
                truths = [values[:, at] == 0, values[:, at] == 1]
                words[at] = np.select(truths, ["false", "true"], "").astype(object)
        names, kinds = ([listed[at] for at in columns] for listed in (self.names, self.kinds))
        return Cells(names, kinds, values, words)


def _only(rows: Rows, columns: Sequence[int]) -> Rows:
    return rows.map(np.take, list(columns), 1, row_shape=len(columns))


def _codes(words: Array) -> Array:
    import pyarrow as pa

    return Coder("text").code(pa.array(words, pa.string()), "").ravel()
