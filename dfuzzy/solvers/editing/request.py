"""What a user asks of `refine`, checked."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

from dfuzzy._types import Array
from dfuzzy.errors import InputError

MOST_NAME_LENGTH = 200


class Request(NamedTuple):
    """Clusters by their numbers, and examples by their row numbers."""

    split: list[int]
    merge: list[list[int]]
    names: dict[int, str]
    examples: dict[int, str]

    @classmethod
    def of(
        cls, split: Any, merge: Any, names: Any, examples: Any, count: int, rows: "RowNames"
    ) -> "Request":
        """For a model with `count` clusters of these `rows`."""

        def number(cluster: Any) -> int:
            if not (_is_whole(cluster) and 0 <= cluster < count):
                raise InputError(f"there is no cluster {cluster!r}; they are 0 to {count - 1}")
            return int(cluster)

        groups = [_listed("merge", group, "[[1, 4]]") for group in _listed("merge", merge)]
        groups = [sorted(set(map(number, group))) for group in groups]
        if any(len(group) < 2 for group in groups):
            raise InputError("each group to merge needs two different clusters or more")
        halved = sorted(set(map(number, _listed("split", split, "[3]"))))
        if both := set(halved).intersection(set().union(*groups)):
            raise InputError(f"cluster {min(both)} cannot be both merged and split in one step")
        pairs = _pairs("examples", examples, "{17: 'rose'}")
        labels: dict[int, str] = {}
        for (key, label), row in zip(pairs, rows.numbers([key for key, _ in pairs]), strict=True):
            if not (name := _name(label)):
                raise InputError(f"the example {key!r} has no label")
            if labels.setdefault(row, name) != name:
                raise InputError(f"row {row} is labelled both {labels[row]!r} and {name!r}")
        named = {number(key): _name(name) for key, name in _pairs("names", names, "{0: 'daisy'}")}
        if not (halved or groups or named or labels):
            raise InputError("there is nothing to do: give a split, a merge, a name or an example")
        return cls(halved, _disjoint(groups), named, labels)


class RowNames(NamedTuple):
    """How many rows a fit had, and their ids if it had those."""

    count: int  # type: ignore[assignment]
    ids: Array | None

    def numbers(self, keys: list[Any]) -> list[int]:
        """The rows that `keys` mean: an integer is a row number, and text is an id."""
        found: dict[str, list[int]] = {}
        if self.ids is not None and (wanted := {key for key in keys if isinstance(key, str)}):
            for row, name in enumerate(map(str, self.ids.tolist())):
                if name in wanted:
                    found.setdefault(name, []).append(row)

        def number(key: Any) -> int:
            if self.ids is None and isinstance(key, str) and key.isdecimal():  # as `export` has it
                key = int(key)
            if _is_whole(key) and 0 <= key < self.count:
                return int(key)
            if not isinstance(key, str) or self.ids is None:
                raise InputError(f"there is no row {key!r}; they are 0 to {self.count - 1}")
            if len(rows := found.get(key, [])) != 1:
                raise InputError(f"{len(rows) or 'no'} samples have the id {key!r}")
            return rows[0]

        return list(map(number, keys))


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _listed(parameter: str, values: Any, example: str = "[[1, 4]]") -> list[Any]:
    if values is not None and (isinstance(values, str) or not isinstance(values, Iterable)):
        raise InputError(f"{parameter} must be a list such as {example}; got {values!r} in it")
    return [] if values is None else list(values)


def _pairs(parameter: str, values: Any, example: str) -> list[tuple[Any, Any]]:
    if values is not None and not (isinstance(values, Mapping) or hasattr(values, "items")):
        raise InputError(f"{parameter} must be a dict such as {example}")
    return [] if values is None else list(values.items())


def _name(label: Any) -> str:
    """A name is one line. A missing one is empty."""
    if label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>", "NaT")):
        return ""
    name = re.sub(r"[\s\x00-\x1f\x7f]+", " ", unicodedata.normalize("NFC", str(label))).strip()
    if len(name) > MOST_NAME_LENGTH:
        raise InputError(f"a name has at most {MOST_NAME_LENGTH} characters; got {name[:40]!r}...")
    return name.encode(errors="replace").decode()


def _disjoint(groups: list[list[int]]) -> list[list[int]]:
    """Groups that share a cluster are one."""
    joined: list[set[int]] = []
    for group in map(set, groups):
        touched = [other for other in joined if other & group]
        joined = [other for other in joined if not other & group] + [group.union(*touched)]
    return [sorted(group) for group in joined]
