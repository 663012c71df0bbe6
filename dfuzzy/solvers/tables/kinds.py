"""Tell what kind each column of a table is, from its type, its name and a sample of its values."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dfuzzy._names import item_names, list_name
from dfuzzy._types import Array
from dfuzzy.solvers import constants
from dfuzzy.solvers.tables.statistics import Spread, are_counts, is_balanced, unit_runs

NUMBER_KINDS = ("measurement", "amount", "count", "vector", "date")
KINDS = (*NUMBER_KINDS, "category", "text", "identifier")
"""What a user can say that a column is."""
_AT_FIRST = {"text": "category", "prose": "category"}

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|idx|index|row|row.?(names?|num(ber)?|n[or]\.?)|n[or]\.?|#"
    r"|unnamed: 0)"
    r"|.*[a-z]I[dD]"
)
CLASS_NAME = re.compile(r"class|labels?|target", re.I)
_CODE_NAME = re.compile(r"(.*[\W_])?((zip|post(al)?|bar).?code|zip|plz|ean|isbn|uuid|phone)", re.I)
_AXIS_NAME = re.compile(
    r"[a-z]?|.*\d|(.*[\W_])?([xyz]|lat(itude)?|lon(g|gitude)?|lng|(east|north)ing)([\W_].*)?", re.I
)


class Group(NamedTuple):
    """Columns of one unit, which are scaled together."""

    columns: Array
    are_counts: bool = False
    is_balanced: bool = True


class Columns(NamedTuple):
    """What is known of a table's columns before their values are seen."""

    names: Sequence[str]
    kinds: Array
    """One of `KINDS`, or "number" where only the values can tell."""
    is_given: Array

    @classmethod
    def of(cls, names: Array | None, types: Sequence[str], given: Mapping[int, str]) -> "Columns":
        """The columns that a `RawTable` has as these `types`, with a user's corrections."""
        kinds = np.array([_AT_FIRST.get(kind, kind) for kind in types], object)
        kinds[list(given)] = list(given.values())
        titles = [""] * len(kinds) if names is None else list(names)
        return cls(titles, kinds, np.isin(np.arange(len(kinds)), list(given)))

    def with_texts(self, places: list[int], width: int) -> "Columns":
        """These, once those at `places` have given way to `width` numbers each, at the end."""
        kinds = np.append(self.kinds, ["text"] * width * len(places))
        kinds[places] = "identifier"
        added = [name for at in places for name in item_names(f"text {at}", width)]
        return Columns([*self.names, *added], kinds, np.append(self.is_given, [True] * len(added)))

    def first_kinds(self, sample: Array) -> Array:
        """The kinds, with the columns marked whose names say that they measure nothing."""
        kinds = self.kinds.copy()
        for at in np.flatnonzero(np.isin(kinds, ["number", "category"]) & ~self.is_given).tolist():
            name, values = self.names[at], sample[:, at]
            is_class, is_id = CLASS_NAME.fullmatch(name), ID_NAME.fullmatch(name)
            if is_id and "id" not in name.lower():  # NO is a gas too, and many an index measures
                is_id = is_id if 2 * len(np.unique(values)) > len(values) else None
            is_named = is_class or is_id or _CODE_NAME.fullmatch(name)
            if is_named and not (values % 1 > 0).any():
                kinds[at] = "classes" if is_class else "identifier"
        return kinds

    def numbers(self, sample: Array) -> Array:
        """The columns of plain numbers, which a scaling that the user chose applies to."""
        return np.flatnonzero(
            np.isin(self.first_kinds(sample), ["number", "measurement", "vector"])
        )


def mark_rare_words(sample: Array, kinds: Array, is_given: Array) -> None:
    """Words that seldom repeat are identifiers, or free text."""
    for column in np.flatnonzero((kinds == "category") & ~is_given):
        values = sample[:, column]
        sizes = np.sort(np.unique_counts(values[values == values]).counts)[::-1]
        if 2 * sizes[sizes > 1][: constants.MOST_LEVELS].sum() < sizes.sum():
            kinds[column] = "identifier"


def group_numbers(sample: Array, spread: Spread, kinds: Array, names: Sequence[str]) -> list[Group]:
    """Give every "number" its kind, and return the groups of columns that have one unit."""
    lists: dict[str, list[int]] = {}
    for at in np.flatnonzero(np.isin(kinds, ["vector", "text"])).tolist():
        stem = list_name(names[at])
        lists.setdefault("" if stem == names[at] else stem, []).append(at)
    groups = [Group(np.array(columns)) for columns in lists.values()]
    if (kinds == "count").any():
        groups.append(Group(np.flatnonzero(kinds == "count"), are_counts=True))

    numbers = np.flatnonzero(kinds == "number")
    _mark_serials_and_codes(sample, spread, kinds, numbers, names)
    measured = numbers[kinds[numbers] == "measurement"]
    n_alone = np.count_nonzero(np.isin(kinds, ["measurement", "category"]))
    # Points in a plane or in space may lie along a long, thin strip.
    leap = constants.UNIT_LEAP_IN_SPACE if _are_axes(measured, names) else constants.UNIT_LEAP
    for run in unit_runs(spread.deviations[measured], leap):
        columns, is_wide = measured[run], len(run) >= constants.WIDE_COLUMNS
        # Among a few columns of many units, some lie close by chance.
        if not is_wide and len(run) <= max(1, constants.GROUP_FRACTION * n_alone):
            continue
        if len(run) <= constants.MOST_SPACE_COLUMNS and not _are_axes(columns, names):
            continue
        is_counts = are_counts(sample[:, columns], spread.skews[columns])
        is_even = is_balanced(spread.deviations[columns])
        if is_counts or is_wide or is_even:
            if len(run) >= constants.FEWEST_PIXELS:
                columns = np.union1d(columns, _faint_columns(sample, kinds, numbers, columns))
            kinds[columns] = "count" if is_counts else "vector"
            groups.append(Group(columns, is_counts, is_counts or is_even))
    return groups


def _are_axes(columns: Array, names: Sequence[str]) -> bool:
    """Whether the columns may give points in space: they are few, and named like axes or not."""
    is_few = len(columns) <= constants.MOST_SPACE_COLUMNS
    return is_few and all(_AXIS_NAME.fullmatch(names[at]) for at in columns)


def _mark_serials_and_codes(
    sample: Array, spread: Spread, kinds: Array, numbers: Array, names: Sequence[str]
) -> None:
    distinct = spread.distinct[numbers]
    kinds[numbers] = np.where(distinct > 1, "measurement", "constant")
    # A few columns of numbers alone are points in space, however they were rounded.
    n_used = np.count_nonzero(np.isin(kinds, KINDS[:-1]))
    is_space = n_used == np.count_nonzero(distinct > 1) and _are_axes(numbers[distinct > 1], names)
    if not is_space and len(numbers) <= constants.MOST_CODED_COLUMNS:
        is_code = (distinct > 1) & (distinct <= min(constants.MOST_CODES, len(sample) // 4))
        kinds[numbers[is_code]] = "category"
    if len(numbers) > 2 and len(sample) > constants.MOST_LEVELS:
        for column in numbers[distinct == len(sample)]:
            steps = np.diff(np.sort(sample[:, column]))
            if np.median(steps) == 1 and not (steps % 1).any():
                kinds[column] = "identifier"


def _faint_columns(sample: Array, kinds: Array, numbers: Array, group: Array) -> Array:
    """The columns that rest at the lowest value of a `group`, as the borders of images do."""
    others = numbers[np.isin(kinds[numbers], ["category", "measurement", "constant"])]
    values, inside = sample[:, others], sample[:, group]
    is_at_rest = np.mean(values > np.nanmin(inside), axis=0) < 0.1
    is_within = ~((values > np.nanmax(inside)) | (values < np.nanmin(inside))).any(axis=0)
    faint: Array = others[is_at_rest & is_within & (values == values).any(axis=0)]
    return faint
