"""The samples of a clustering, found again where its input was."""

from typing import Any

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.errors import InputError
from dfuzzy.io.open import read_samples
from dfuzzy.pipeline import pretrained_features
from dfuzzy.results.answer import Answer, drawn
from dfuzzy.results.reading import fitted_schema
from dfuzzy.results.result import Result

_CHECKED_CLUSTERS = 40
_CHECKED_ROWS = 200
_LEAST_AGREEMENT = 0.8


def reopen(answer: Answer, attributes: dict[str, Any], ids: Array | None) -> Samples:
    """The samples of `answer`. Raises `InputError` or `OSError` if they have gone or changed."""
    if not (inputs := attributes.get("inputs")):
        raise InputError(
            "this model was fitted or saved from Python, from data in memory, so it names no "
            "input; give the samples to dfuzzy.report.Report"
        )
    like = fitted_schema(answer.model, attributes)
    samples = read_samples(inputs, like.options, like)
    if len(samples) != len(answer.labels):
        raise InputError(f"the input has changed: it now has {len(samples):,} samples")
    if ids is not None and not np.array_equal(np.asarray(samples.ids, "T"), ids.astype("T")):
        raise InputError("the input has changed: its samples have other names")
    # A pretrained network may have to be downloaded, and a report should not need it.
    if not pretrained_features(answer.model) and _agreement(answer, samples) < _LEAST_AGREEMENT:
        raise InputError("the input has changed: its samples no longer fall in their clusters")
    return samples


def input_of(result: Result, answer: Answer) -> Samples:
    """`reopen` the samples of a stored result."""
    return reopen(answer, result.attributes, result.ids())


def input_beyond_graph(result: Result, answer: Answer) -> Samples | None:
    """`input_of` a result, unless its graph holds every sample."""
    if answer.graph is not None and answer.graph.numbers is None:
        return None
    try:
        return input_of(result, answer)
    except (InputError, FileNotFoundError) as error:
        raise InputError(f"rows that no graph holds need the input, but {error}") from None


def _agreement(answer: Answer, samples: Samples) -> float:
    """The fraction of the clusters' most typical rows that the model still puts there."""
    clusters, rows = answer.largest(_CHECKED_CLUSTERS), answer.rows_of(samples)
    typical = np.concatenate([answer.examples(j, 16, 0, 0).typical for j in clusters])
    numbers = drawn(typical, _CHECKED_ROWS, rows.width)
    predicted = answer.model.predict(rows.subset(numbers).collect("check-input"))
    return float(np.mean(predicted == answer.labels[numbers]))
