"""The description as a frame for Python, and as lines for summaries."""

from __future__ import annotations

from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.description.cells import Table
from dfuzzy.description.sample import MOST_ROWS, Sample
from dfuzzy.description.traits import find_drivers, find_traits
from dfuzzy.description.wording import brief, condition, phrase
from dfuzzy.errors import InputError
from dfuzzy.parameters import check_integer
from dfuzzy.pipeline import cluster_names, final_step

if TYPE_CHECKING:
    import pandas as pd

TOP = 8
_MOST_DRIVERS = 5
MOST_LINES = 200
_FIGURES = ("share", "rest_share", "strength", "median", "rest_median")
_COLUMNS = ("cluster", "name", "column", "kind", "condition", *_FIGURES, "text")


def describe(
    model: Any, X: Any, *, top: int = TOP, level: int | None = None, max_samples: int = MOST_ROWS
) -> pd.DataFrame:
    """What sets each cluster apart from the rest, in the units and words of `X`.

    Parameters
    ----------
    model : estimator
        A fitted clusterer or pipeline.
    X : table, Samples or list of str
        A row for each fitted one, in the same order, in memory or lazy. It may have columns that
        were not clustered, such as what is known of some images.
    top : int, default=8
        The most traits for each cluster. It gets as many keywords again.
    level : int, optional
        Describe the clusters of ``labels_at(level)``.
    max_samples : int, default=20_000
        The most rows that are read. They are drawn so that every cluster has some, and are
        fewer if the table is very wide.

    Returns
    -------
    DataFrame
        A row for each trait, by cluster and with the strongest first. A cluster that nothing sets
        apart has none. ``attrs`` has ``n_samples``, the rows that were read, and ``drivers``.

        - ``cluster``, and its ``name`` if any cluster has one.
        - ``column``, and ``kind``: "higher", "lower", "between", "level", "missing" or "keyword".
        - ``condition``, such as ``> 0``, ``= basic`` or a word; and the ``share`` of the cluster
          and the ``rest_share`` that meet it. Their difference is the ``strength``.
        - ``median`` and ``rest_median``, for numbers, and for dates as seconds from 1970.
        - ``text``: the trait in words.

    Examples
    --------
    >>> import pandas as pd
    >>> from dfuzzy import KMeans
    >>> pets = pd.DataFrame({"kg": [4, 5, 3, 30, 34], "says": ["mew"] * 3 + ["woof"] * 2})
    >>> describe(KMeans(2).fit(pets[["kg"]]), pets).query("cluster == 1").text.tolist()
    ['kg 32 (rest 4)', 'says = woof in 100% (rest 0%)']
    """
    import pandas as pd

    top, most = check_integer("top", top), check_integer("max_samples", max_samples, minimum=2)
    labels, names = _labels(model, level)
    if (table := Table.of(model, X)) is None:
        raise InputError(
            "images have no columns to describe; see dfuzzy.plot.gallery, or pass a table of "
            "what is known about them"
        )
    sample = Sample.draw(table, labels, most)
    cells, labels = sample.cells, labels[sample.numbers]
    traits = find_traits(sample, labels, top)
    rows = [
        (
            *(trait.cluster, names and names[trait.cluster], cells.names[trait.column]),
            *(trait.kind, condition(trait, cells)),
            *(getattr(trait, figure) for figure in _FIGURES),
            phrase(trait, cells),
        )
        for trait in traits
    ]
    frame = pd.DataFrame(rows, columns=_COLUMNS).drop(columns=[] if names else ["name"])
    frame.attrs = {"n_samples": len(labels), "drivers": find_drivers(traits, sample, labels)}
    return frame


def summarise(sample: Sample, labels: Array) -> dict[str, Any]:
    """As plain JSON, a line on each cluster of all rows' `labels`, and the columns that matter."""
    own = labels[sample.numbers]
    traits = find_traits(sample, own, TOP)
    lines = [""] * min(int(labels.max()) + 1, MOST_LINES)
    for cluster, found in groupby(traits, lambda trait: trait.cluster):
        if cluster < len(lines):
            lines[cluster] = brief(list(found), sample.cells)
    drivers = islice(find_drivers(traits, sample, own).items(), _MOST_DRIVERS)
    return {
        "description": {"n_samples": len(own), "clusters": lines},
        "drivers": {name: round(strength, 4) for name, strength in drivers},
    }


def summarise_fit(model: Any, X: Any) -> dict[str, Any]:
    """`summarise` the clusters of a model of `X`. Images, and a lone cluster, give nothing."""
    labels = final_step(model).labels_
    if not labels.any() or (table := Table.of(model, X)) is None:
        return {}
    with progress.stage("describing"):
        return summarise(Sample.draw(table, labels), labels)


def _labels(model: Any, level: int | None) -> tuple[Array, list[str] | None]:
    last = final_step(model)
    if not hasattr(last, "labels_"):
        raise InputError(f"expected a fitted clusterer; got {type(last).__name__}")
    if level is None or level == getattr(last, "n_clusters_", None):
        return np.asarray(last.labels_), cluster_names(model)
    if not hasattr(last, "labels_at"):
        raise InputError(f"{type(last).__name__} has no levels; got level={level}")
    if (labels := np.asarray(last.labels_at(level))).min() < 0:
        raise InputError(f"this model is too old to have every row's cluster at level {level}")
    return labels, None
