"""Results and models, to and from Zarr. docs/result-format.md describes the format."""

import uuid
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import zarr

from dfuzzy import base, progress
from dfuzzy._types import Array
from dfuzzy._version import __version__
from dfuzzy.assignment import largest
from dfuzzy.blocks import Rows
from dfuzzy.blocks.chunks import read_rows
from dfuzzy.blocks.inputs import rows_in
from dfuzzy.errors import InputError
from dfuzzy.pipeline import as_predictor, final_step
from dfuzzy.results.arrays import DIMENSIONS, Tally, write_arrays
from dfuzzy.results.models import STORED_CLASSES, describe, findings, fit_times, migrate
from dfuzzy.results.output import FORMAT, FORMAT_VERSION, Output, check_apart
from dfuzzy.storage import urls
from dfuzzy.storage.store import DamagedError, StoredArray, open_store, write_group
from dfuzzy.storage.tree import read_tree, write_tree

_ANSWER = ("labels", "memberships", "outlier_scores")
_PROVENANCE = ("inputs", "truth", "reading", "placement", "decimal", "levels", "notes", "skipped")
_FILE_LISTS = ("inputs", "truth", "model_inputs")
_PACKAGES = ("dask", "numba", "numpy", "scikit-learn", "scipy", "zarr")


def save(model: Any, url: urls.Url, *, overwrite: bool = False, ids: Any = None) -> None:
    """Store a fitted model, with its labels, memberships, outlier scores and levels, in Zarr.

    If saving fails or is killed, a result that was there before is kept.

    Parameters
    ----------
    model : estimator
        A fitted dfuzzy estimator, or a `Pipeline` of them. The standard and min-max scalers of
        scikit-learn and dask-ml, and dask-ml's ``KMeans``, can be stored too.
    url : str or path
        A local path or an fsspec URL.
    overwrite : bool
        Whether to replace a dfuzzy result at `url`. Nothing else is ever replaced.
    ids : array-like of shape (n,), optional
        A name for each fitted row. By default, those of the `Samples` or frame that was fitted.
    """
    write_result(url, model, overwrite=overwrite, ids=ids)


def load(url: urls.Url) -> Any:
    """Read the model that `save` or the command line stored. Nothing is unpickled.

    Beyond 256 MB, each value for the rows but ``labels_`` is a lazy Dask array, which reads from
    `url`. A `Pipeline` comes back with the ``labels_`` and ``memberships_`` of its last step.
    A model that the command fitted to a table fills missing values as ``dfuzzy predict`` does.

    Raises
    ------
    InputError
        If the result is unfinished, damaged or of a newer format.
    """
    return Result.open(url).model()


def write_result(
    url: urls.Url,
    model: Any,
    predicted: Rows | None = None,
    new_groups: list[Array] | None = None,
    *,
    overwrite: bool = False,
    ids: Any = None,
    attributes: Mapping[str, Any] | None = None,
) -> Tally:
    """Write `model` with its own answer, or with ``scored_rows`` and `new_groups` of other data."""
    if not hasattr(model, "get_params"):
        raise InputError(f"expected a fitted estimator to save; got a {type(model).__name__}")
    last = final_step(model)
    if not any(name.endswith("_") for name in vars(last)):
        raise InputError(f"this {type(last).__name__} is not fitted, so there is nothing to save")
    fitted = predicted is None
    answer = {name: getattr(last, f"{name}_", None) for name in _ANSWER}
    own = {name: values for name, values in answer.items() if fitted and values is not None}
    arrays = _own_arrays(last, own) if predicted is None else _predicted_arrays(predicted)
    if predicted is not None and new_groups is not None:
        attributes = {**(attributes or {}), "new_groups": list(map(len, new_groups))}
        if new_groups:
            arrays["new_group"] = group_numbers(new_groups, len(predicted))
    seen = vars(last) if own else {}
    ids, provenance = seen.get("ids_") if ids is None else ids, seen.get("provenance_", {})
    check_apart(url, named_files(provenance))
    if ids is not None:
        answers = own.values() if predicted is None else [predicted]
        arrays["ids"] = checked_ids(ids, list(map(len, answers)))

    with Output(url).drafting(overwrite) as draft:
        with progress.stage_times() as times, progress.stage("save" if fitted else "predict"):
            members: dict[str, Any] = {}
            write_tree(f"{draft}/model", model, STORED_CLASSES, own, members.__setitem__)
            inside = {f"model/{at.rpartition('/')[2]}": values for at, values in members.items()}
            tally = write_arrays(draft, inside | arrays)
        record = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "id": uuid.uuid4().hex,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "location": urls.shown(urls.absolute(url)),
            "kind": "fit" if fitted else "prediction",
            "arrays": sorted(arrays),
            **describe(model),
            **(findings(model) if fitted else {}),
            "stage_times": (fit_times(model) if fitted else {}) | times,
            "versions": {"dfuzzy": __version__} | {name: version(name) for name in _PACKAGES},
            **provenance,
            **(attributes or {}),
            "complete": True,
        }
        write_group(draft, record)
        with warnings.catch_warnings():
            # xarray warns without consolidated metadata, and Zarr warns that it is an extension.
            warnings.filterwarnings("ignore", "Consolidated metadata|Object at .claim")
            zarr.consolidate_metadata(open_store(draft, "r+"))
    return tally


@dataclass(frozen=True)
class Result:
    """A finished result, opened for reading."""

    name: str
    url: str
    attributes: dict[str, Any]
    arrays: dict[str, StoredArray]

    @classmethod
    def open(cls, url: urls.Url) -> Self:
        """Open the result at `url`, or say why there is none."""
        output = Output(url)
        group, attributes = output.finished()
        listed = attributes.get("arrays")
        if not isinstance(listed, list):
            raise DamagedError(group, "it does not list its arrays")
        arrays = {
            name: StoredArray.open(f"{group}/{name}") for name in DIMENSIONS if name in listed
        }
        if len({array.shape[0] for name, array in arrays.items() if name != "level"}) > 1:
            raise DamagedError(group, "its arrays differ in length")
        columns = arrays["levels"].shape[1:] if "levels" in arrays else None
        if columns != (arrays["level"].shape if "level" in arrays else None):
            raise DamagedError(group, "its levels do not match their counts")
        result = cls(output.name, group, attributes, arrays)
        result._check_unchanged()
        return result

    @property
    def sources(self) -> list[urls.Url]:
        """This result and all that it was made from, which nothing made from it may replace."""
        files, written_at = named_files(self.attributes), self.attributes.get("location", self.name)
        # They may have been moved or mounted elsewhere along with the result.
        moved = [urls.moved(name, written_at, self.name) for name in files]
        return [self.name, *files, *filter(None, moved)]

    @property
    def memberships(self) -> StoredArray:
        """The stored memberships."""
        if "memberships" not in self.arrays:
            raise InputError(f"{self.name} holds a model that gives no memberships")
        return self.arrays["memberships"]

    @property
    def names(self) -> list[str]:
        """Each cluster's name or "", if any has one; and else an empty list."""
        return list(map(str, self.attributes.get("names", [])))

    def ids(self) -> Array | None:
        """The names of the rows, if they have any."""
        return self.arrays["ids"].read() if "ids" in self.arrays else None

    def ids_of(self, groups: list[Array]) -> list[list[Any]]:
        """The names of the rows of each group, or their numbers. Only their chunks are read."""
        if not groups or "ids" not in self.arrays:
            return [rows.tolist() for rows in groups]
        ids, wanted, names = self.arrays["ids"], np.concatenate(groups), dict[int, Any]()
        for start, stop in pairwise(ids.chunk_bounds):
            if len(own := wanted[(start <= wanted) & (wanted < stop)]):
                names |= zip(own, ids.read(start, stop)[own - start].tolist(), strict=True)
        return [[names[row] for row in rows] for rows in groups]

    def new_groups(self) -> list[Array]:
        """The rows of each new group that a prediction found."""
        if "new_group" not in self.arrays:
            return []
        numbers = self.arrays["new_group"].read()
        return [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]

    def level_counts(self) -> list[int]:
        """The count of clusters at each level, coarse to fine. The chosen count is among them."""
        if "level" not in self.arrays:
            return [self.memberships.shape[1]]
        return list(map(int, self.arrays["level"].read()))

    def other_levels(self) -> dict[int, int]:
        """For each count but the chosen one, its column in the array ``levels``."""
        chosen = self.memberships.shape[1]
        return {count: at for at, count in enumerate(self.level_counts()) if count != chosen}

    def model(self) -> Any:
        """The fitted model."""
        own: dict[str, Any] = {}
        if self.attributes.get("kind") == "fit":
            for name in set(_ANSWER) & set(self.arrays):
                stored = self.arrays[name]
                own[name] = stored.read() if name == "labels" else _opened(stored)
        migration = partial(migrate, self.attributes["format_version"])
        model = read_tree(f"{self.url}/model", STORED_CLASSES, own, migration, _opened)
        if own and "ids" in self.arrays:
            final_step(model).ids_ = self.arrays["ids"].read()
        if own and "inputs" in self.attributes:
            final_step(model).provenance_ = {
                k: v for k, v in self.attributes.items() if k in _PROVENANCE
            }
        self._check_unchanged()
        return as_predictor(model, self.attributes.get("column_means"))

    def chunks(self, *names: str) -> Iterator[list[Array]]:
        """Read the named arrays in this process, a bounded number of rows at a time."""
        for start, stop in pairwise(self.memberships.chunk_bounds):
            yield [self.arrays[name].read(start, stop) for name in names]

    def largest_memberships(self) -> Array:
        """Each row's membership of its own cluster."""
        return np.concatenate([chunk.max(axis=1) for (chunk,) in self.chunks("memberships")])

    def _check_unchanged(self) -> None:
        if Output(self.url).finished()[1].get("id") != self.attributes.get("id"):
            raise InputError(f"{self.name} has been replaced since it was opened")


def _own_arrays(clusterer: Any, own: dict[str, Any]) -> dict[str, Any]:
    """The arrays of a fit. Tasks find the labels of lazy memberships, so that none are sent."""
    arrays, counts = dict(own), getattr(clusterer, "levels_", ()) if own else ()
    if not isinstance(own.get("memberships", np.empty(0)), np.ndarray):
        arrays["labels"] = rows_in(own["memberships"]).map(largest, row_shape=(), dtype=np.int32)
    if len(counts) < 2:
        return arrays
    others = (clusterer.labels_at(count) for count in counts if count != clusterer.n_clusters_)
    at, first = counts.index(clusterer.n_clusters_), next(others)
    if isinstance(first, np.ndarray):
        levels: Any = np.empty((len(first), len(counts)), np.int32)
        for column, labels in enumerate(chain([first], others)):
            levels[:, column + (column >= at)] = labels
        levels[:, at] = own["labels"]
    else:
        chosen = rows_in(arrays["labels"])
        columns = [rows_in(labels).reblock(chosen.bounds) for labels in (first, *others)]
        levels = chosen.map(_levels, at, *columns, row_shape=len(counts))
    return arrays | {"levels": levels, "level": np.array(counts, np.int32)}


def _levels(chosen: Array, at: int, *others: Array) -> Array:
    return np.column_stack([*others[:at], chosen, *others[at:]])


def _predicted_arrays(scored: Rows) -> dict[str, Any]:
    count, scored = scored.width - 1, scored.regular()
    memberships = scored.map(_columns, slice(count), scored.dtype, row_shape=count)
    return {
        "labels": memberships.map(largest, row_shape=(), dtype=np.int32),
        "memberships": memberships,
        "outlier_scores": scored.map(_columns, count, np.float32, row_shape=(), dtype=np.float32),
    }


def _columns(scored: Array, columns: int | slice, dtype: Any) -> Array:
    return np.ascontiguousarray(scored[:, columns], dtype)


def group_numbers(groups: list[Array], n_rows: int) -> Array:
    """For each row the number of the group that lists it, or -1."""
    numbers = np.full(n_rows, -1, np.int32)
    for number, rows in enumerate(groups):
        numbers[rows] = number
    return numbers


def _opened(stored: StoredArray) -> Any:
    """The values, lazily if they are large."""
    if base.stays_lazy(stored.shape[0], stored.nbytes):
        return read_rows(stored).to_dask("read-result")
    return stored.read()


class Ranking(NamedTuple):
    """Each row's largest membership, and its second choice."""

    membership: Array
    runner_up: Array
    runner_up_membership: Array


def ranked(memberships: Array) -> Ranking:
    """The two largest of each row's memberships. With one cluster, the second is 0."""
    rows, labels = np.arange(len(memberships)), memberships.argmax(axis=1)
    others = memberships.copy()
    others[rows, labels] = -1
    runner_up = others.argmax(axis=1).astype(np.int32)
    return Ranking(memberships[rows, labels], runner_up, others[rows, runner_up].clip(min=0))


def named_files(attributes: Mapping[str, Any]) -> list[str]:
    """The files and folders that a result with these attributes was made from."""
    named = [name for key in _FILE_LISTS for name in attributes.get(key, [])]
    named += [attributes["model_source"]] if "model_source" in attributes else []
    return [name for name in named if not name.startswith("dataset:")]


def checked_ids(ids: Any, lengths: list[int]) -> Array:
    """`ids` as numbers or text, if there are as many as the first of `lengths`."""
    names = np.asarray(ids)
    if not lengths:
        raise InputError("ids name the rows of a clustering, but this model has no labels")
    if names.shape != (lengths[0],):
        raise InputError(f"ids must name each of the {lengths[0]} rows; got shape {names.shape}")
    if names.dtype.kind == "S":
        return np.strings.decode(names)
    return names if names.dtype.kind in "iufT" else names.astype(np.dtypes.StringDType())
