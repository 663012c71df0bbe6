"""The free text of a table: its rows come as objects, and each text adds a group of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.blocks.coding import Coder
from dfuzzy.features.pretrained import PretrainedFeatures


def text_network(model: Any) -> PretrainedFeatures:
    """The fitted features that the parameter ``text_model`` stands for."""
    network = clone(model) if isinstance(model, PretrainedFeatures) else PretrainedFeatures(model)
    fitted: PretrainedFeatures = network.fit(["A text."])
    return fitted


def texts_at(rows: Rows, *places: int) -> Rows:
    """Only these columns."""
    return rows.map(np.take, list(places), 1, row_shape=len(places))


def coded(rows: Rows, places: Sequence[int]) -> Rows:
    """The rows as numbers, with the texts at `places` coded as other words are."""
    return rows.map(_coded, places, dtype=float) if rows.dtype == object else rows


def with_vectors(block: Array, gapped: Sequence[int], *vectors: Array) -> Array:
    """Coded rows and then their texts' `vectors`, with NaN for gaps in the `gapped` columns."""
    parts = list(vectors)
    for number, at in enumerate(gapped):
        parts[number] = np.where(np.isnan(block[:, at, None]), np.float32(np.nan), parts[number])
    return np.hstack([block, *parts]) if parts else block


def _coded(block: Array, places: Sequence[int]) -> Array:
    import pyarrow as pa

    block = block.copy()
    for at in places:
        block[:, at] = Coder("text").code(pa.array(block[:, at], pa.string()), "").ravel()
    return block.astype(float)
