"""What goes in front of a method: features, a scaler and what fills gaps."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, Samples, as_rows
from dfuzzy.blocks.tables import as_table
from dfuzzy.errors import InputError, MissingValueError
from dfuzzy.features import (
    ColumnScaler,
    GradientFeatures,
    MeanImputer,
    PretrainedFeatures,
    RowScaler,
    TableFeatures,
)
from dfuzzy.features.choice import image_features
from dfuzzy.features.gradient import are_images
from dfuzzy.kernels.numbers import column_totals
from dfuzzy.parameters import is_auto

_IMAGE_MAPS = (GradientFeatures, PretrainedFeatures)

_T = TypeVar("_T")


class ClusteringPipeline(Pipeline):  # type: ignore[misc]
    """A `Pipeline` that shows its last step's answer, so that it can stand in for a clusterer."""

    def __getattr__(self, name: str) -> Any:
        is_fitted = name.endswith("_") and not name.startswith("_") and not hasattr(Pipeline, name)
        if is_fitted or name in ("labels_at", "renumber", "suggest", "duplicates"):
            return getattr(final_step(self), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def outlier_score(self, X: Any) -> Any:
        """The last step's ``outlier_score`` of `X`, after the steps before it."""
        return final_step(self).outlier_score(prepared(self, X))

    def new_groups(self, X: Any) -> Any:
        """The last step's ``new_groups`` of `X`, after the steps before it."""
        return final_step(self).new_groups(prepared(self, X))

    def similar(self, sample: int | str, n: int = 10, *, X: Any = None) -> Any:
        """The last step's ``similar``."""
        return final_step(self).similar(sample, n, X=None if X is None else prepared(self, X))

    def refine(self, *, X: Any = None, **edits: Any) -> Any:
        """The same steps, of which the last has these edits. See `FuzzyGraphClustering.refine`."""
        better = final_step(self).refine(X=None if X is None else prepared(self, X), **edits)
        return _ending_in(self, better)


def _ending_in(model: Any, last: Any) -> Any:
    if not isinstance(model, Pipeline):
        return last
    twin, (*front, (name, step)) = copy(model), model.steps
    twin.steps = [*front, (name, _ending_in(step, last))]
    return twin


class Fit(NamedTuple):
    """A fitted model, the scaling that it got, and the count and handling of missing values."""

    model: Any
    scale: str
    missing: dict[str, Any] | None


def fit_pipeline(
    method: Any,
    samples: Samples,
    scale: str = "auto",
    kinds: Mapping[Any, str] | None = None,
    features: str | None = None,
    network: str | None = None,
) -> Fit:
    """Fit `method` behind `TableFeatures`, or for plain numbers behind the scaler `scale` names.

    `features` may be "auto", which describes images as the graph method does, "table" or "none".
    A map with another name is part of `method` already. `network` names the pretrained model.
    """
    if network and features in (None, "auto") and are_images(samples.shape):
        method = behind(PretrainedFeatures(), method)
    elif features == "auto" and are_images(samples.shape) and not hasattr(method, "features"):
        method = behind(image_features(as_rows(samples)), method)
    first = getattr(steps(method)[0], "features", steps(method)[0])
    maps_images = isinstance(first, _IMAGE_MAPS)
    takes_table = is_auto(getattr(method, "features", "auto")) and features != "none"
    is_table = len(samples.shape) == 2 and takes_table and not maps_images
    if features == "table" and not is_table:
        raise InputError(f"table features need rows and columns; got shape {samples.shape}")
    if kinds and not is_table:
        raise InputError("`kinds` describes the columns of a table, for its automatic features")
    if network and isinstance(first, PretrainedFeatures):
        first.set_params(model=network)
    elif network and not (is_table and samples.raw and samples.raw.words is not None):
        raise InputError(
            "`network` describes images or texts, with automatic or pretrained features"
        )
    if is_table and (scale == "auto" or kinds or samples.raw is not None or features == "table"):
        return _fit_table(
            method, samples, TableFeatures(kinds, scale=scale, text_model=network or "auto")
        )
    scale, missing = "none" if scale == "auto" else scale, None
    scaler = RowScaler() if scale == "rows" else ColumnScaler(scale)
    front = [] if scale == "none" else [("scale", scaler)]
    if maps_images:
        return Fit(as_predictor(_after_image_map(front, method).fit(samples)), scale, None)
    plain = _with_features(method, "none") if is_table else method
    # A method's first pass finds NaN, so complete data is not read an extra time to look for it.
    try:
        model = _chained(front, plain).fit(samples)
    except MissingValueError:
        if is_table:
            return _fit_table(method, samples, TableFeatures(kinds, scale=scale))
        model = _chained([*front, ("fill", MeanImputer())], method).fit(samples)
        missing = {"count": model["fill"].n_missing_, "handling": "column means"}
    if getattr(final_step(model), "has_missing_", False):
        missing = {"count": _count_missing(model, samples), "handling": "partial distances"}
    # Plain arrays and images are spared the pass for the means.
    is_named = len(samples.shape) == 2 and (samples.placement or samples.feature_names)
    means = MeanImputer().fit(samples).means_ if is_named and not _takes_gaps(model) else None
    return Fit(as_predictor(model, means), scale, missing)


def _fit_table(method: Any, samples: Samples, features: TableFeatures) -> Fit:
    scale = features.scale
    if hasattr(method, "features"):
        is_plain = not features.kinds and is_auto(scale) and is_auto(features.text_model)
        model = _with_features(method, "auto" if is_plain else features)
    else:
        model = _chained([("table", features.set_params(fill=not _takes_gaps(method)))], method)
    table = table_features(model.fit(samples))
    counted = getattr(table, "n_missing_", None)  # by the graph method's first pass
    missing = _table_gaps(model, samples, counted) if table and table.has_missing_ else None
    return Fit(as_predictor(model), "table" if scale == "auto" else scale, missing)


def table_features(model: Any) -> TableFeatures | None:
    """The `TableFeatures` with which a fitted `model` begins, if it does."""
    first = getattr(steps(model)[0], "features_", steps(model)[0])
    return first if isinstance(first, TableFeatures) else None


def pretrained_features(model: Any) -> PretrainedFeatures | None:
    """The features of a fitted `model` that run a network on images or texts, if any do."""
    maps = (getattr(step, "features_", step) for step in steps(model))
    parts = (getattr(each, "network_", each) for each in maps)
    return next((part for part in parts if isinstance(part, PretrainedFeatures)), None)


def as_predictor(model: Any, column_means: Any = None) -> Any:
    """A fitted `model` as one that stands in for its clusterer, and fills gaps with these means."""
    if column_means is not None and not _takes_gaps(model):
        steps(model)[0].column_means_ = np.asarray(column_means)
    if type(model) is Pipeline:
        model.__class__ = ClusteringPipeline
    return model


def predict_into(
    write: Callable[[Rows, list[Array] | None], _T], model: Any, samples: Samples
) -> tuple[_T, dict[str, Any] | None]:
    """What `write` makes of the ``scored_rows`` and any new groups, and what was done about gaps.

    As in a fit, only samples that prove to have gaps are read again, to count and fill them.
    """
    fills, last = hasattr(steps(model)[0], "column_means_"), final_step(model)

    def scored(X: Any) -> tuple[Rows, list[Array] | None]:
        if hasattr(last, "graph_"):
            found: tuple[Rows, list[Array]] = last.scored_rows_and_groups(prepared(model, X))
            return found
        return last.scored_rows(prepared(model, X)), None

    table = table_features(model)
    if reader := table or pretrained_features(model):
        reader.note_new_blanks(samples)
    complete: Any = as_rows(samples) if fills else samples
    if table:
        complete = (raw := as_table(samples))._replace(data=as_rows(raw))
    try:
        return write(*scored(complete)), None
    except MissingValueError:
        if not (fills or table):
            raise InputError(
                "the input has missing values, and the result holds no column means to fill them "
                "with, as one made from a table would; fill them, or leave out their rows"
            ) from None
    written = write(*scored(samples))
    if table:
        return written, _table_gaps(model, samples)
    return written, {"count": _count_missing(model, samples), "handling": "fitted means"}


def steps(model: Any) -> list[Any]:
    """The estimators in `model`, in order: itself, or the steps of a pipeline."""
    if not isinstance(model, Pipeline):
        return [model]
    used = [step for _, step in model.steps if step not in (None, "passthrough")]
    return [inner for step in used for inner in steps(step)]


def final_step(model: Any) -> Any:
    """The estimator that gives the answer of `model`."""
    return steps(model)[-1]


def cluster_names(model: Any) -> list[str] | None:
    """Each cluster's name, or "" for one that has none. None if no cluster is named."""
    names: list[str] = getattr(final_step(model), "names_", [])
    return names if any(names) else None


def behind(features: Any, method: Any) -> Any:
    """`method` with a feature map in front. The graph method holds a map of images itself."""
    if hasattr(method, "features") and isinstance(features, _IMAGE_MAPS):
        return _with_features(method, features)
    return _chained([("map", features)], _with_features(method, "none"))


def _after_image_map(inserted: list[tuple[str, Any]], method: Any) -> Any:
    """A scaler flattens images, so it scales their features."""
    if isinstance(method, Pipeline):
        return Pipeline([method.steps[0], *inserted, *method.steps[1:]])
    if not inserted:
        return method
    return _chained([("map", method.features), *inserted], _with_features(method, "none"))


def _with_features(method: Any, features: Any) -> Any:
    return clone(method).set_params(features=features) if hasattr(method, "features") else method


def _chained(front: list[tuple[str, Any]], method: Any) -> Any:
    later = method.steps if isinstance(method, Pipeline) else [("cluster", method)]
    return Pipeline([*front, *later]) if front else method


def _takes_gaps(model: Any) -> bool:
    """Whether every step that a missing value would reach accepts it."""
    for step in steps(model):
        if isinstance(step, MeanImputer) or (isinstance(step, TableFeatures) and step.fill):
            return True
        if not get_tags(step).input_tags.allow_nan:
            return False
    return True


def _table_gaps(model: Any, samples: Samples, count: int | None = None) -> dict[str, Any] | None:
    handling = "similar rows" if getattr(steps(model)[0], "fill", True) else "partial distances"
    count = _count_missing(model, samples) if count is None else count
    return {"count": count, "handling": handling} if count else None


def _count_missing(model: Any, samples: Samples) -> int:
    """The gaps in the columns that `model` uses."""
    table = table_features(model)
    rows = as_rows(table._raw(samples, is_new=True) if table else samples, allow_nan=True).flat()
    gaps = len(rows) - rows.reduce(column_totals, name="count-gaps")[1]
    return int(gaps[np.unique(table.owners) if table else ...].sum())


def prepared(model: Any, X: Any) -> Any:
    """`X` as the last step of `model` gets it."""
    for step in steps(model)[:-1]:
        X = step.transform(X)
    return X
