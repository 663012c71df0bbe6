"""Learn a table's encoding from a sample: kinds, then scales, then relevance, then gaps."""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.solvers import constants
from dfuzzy.solvers.tables.encoding import Encoding, Levels, Numbers, with_gaps
from dfuzzy.solvers.tables.gaps import fit_filling
from dfuzzy.solvers.tables.kinds import KINDS, Columns, Group, group_numbers, mark_rare_words
from dfuzzy.solvers.tables.statistics import Spread, are_related, binned, is_clumped

_AXES = 3  # of a group, through which other columns can be related to it
_PROBED_COLUMNS = 64
_TEXT_DEVIATION = 1.0  # less than other groups get, as a text has dozens of axes nearly as long


def fit_encoding(
    sample: Array, columns: Columns, fixed: Array | None, rng: np.random.Generator
) -> tuple[Encoding, Array]:
    """The encoding of a table, and each column's kind. The rows of `sample` are in random order.

    `fixed` has each column's offset and divisor, if the user chose how numbers are scaled.
    """
    kinds, is_given, parts = columns.first_kinds(sample), columns.is_given, []
    if fixed is not None and len(plain := columns.numbers(sample)):
        offsets, divisors = fixed[:, plain]
        parts.append(_unscaled(plain)._replace(centers=offsets, factors=1 / divisors))
        kinds[plain] = "fixed"
    sample = _without_fill_rows(sample, kinds)
    spread = Spread.of(sample)
    kinds[(spread.distinct < 2) & np.isin(kinds, ["category", "date"])] = "constant"
    mark_rare_words(sample, kinds, is_given)
    found = group_numbers(sample, spread, kinds, columns.names)
    groups = [_scale_together(sample, spread, group) for group in found]
    alone = _scale_alone(sample, spread, kinds, is_given)

    head = sample[: constants.RELATED_ROWS]
    unrelated = _unrelated(head, spread, kinds, groups, alone, parts) & ~is_given
    kinds[unrelated], kinds[kinds == "fixed"] = "unrelated", "measurement"
    alone = Numbers(*(field[~unrelated[alone.columns]] for field in alone))
    groups = [group for group in groups if not unrelated[group.columns].all()]
    levels = _levels(sample, np.flatnonzero(kinds == "category"))
    if len(parts) + len(groups) + len(alone.columns) + len(levels.columns) > 1:
        groups = [_weighed(head, group, kinds[group.columns[0]] == "text") for group in groups]
    numbers = Numbers(*map(np.concatenate, zip(alone, *parts, *groups, strict=True)))
    order = np.argsort(numbers.columns)
    numbers = Numbers(*(field[order] for field in numbers))
    if not np.isin(kinds, KINDS[:-1]).any():
        if "constant" not in kinds:
            raise InputError("every column is like an id; say what one is with `kinds`")
        numbers = _unscaled(np.flatnonzero(kinds == "constant")[:1])._replace(factors=np.zeros(1))
    features = with_gaps(np.ascontiguousarray(head), numbers, levels, "f8")[0]
    is_one_unit = not (len(levels.columns) or numbers.knees.any() or np.ptp(numbers.factors))
    keeps_units = is_one_unit and not parts and bool(numbers.factors.all())
    prototypes, ties = fit_filling(features, len(numbers.columns), rng)
    return Encoding(numbers, levels, prototypes, ties, keeps_units), kinds


def _without_fill_rows(sample: Array, kinds: Array) -> Array:
    """Leave out the few rows that are extreme in most columns, as a row of -9999 is."""
    numbers = np.flatnonzero(np.isin(kinds, ["number", "vector"]))
    values = sample[:, numbers[:: len(numbers) // _PROBED_COLUMNS + 1]]
    spread = Spread.of(values)
    n_extreme = np.count_nonzero(np.abs(values - spread.centers) > spread.fences, axis=1)
    is_kept = 2 * n_extreme <= np.count_nonzero(spread.fences) + 1
    return sample if is_kept.all() else np.asfortranarray(sample[is_kept])


def _features(sample: Array, numbers: Numbers) -> Array:
    no_levels = _levels(sample, numbers.columns[:0])
    return with_gaps(np.ascontiguousarray(sample), numbers, no_levels, "f8")[0]


def _unscaled(columns: Array, knees: Array | float = 0.0, depth: float = 0.0) -> Numbers:
    """The numbers of `columns` with nothing done yet but their logarithms."""
    zeros = np.zeros(len(columns))
    return Numbers(columns, zeros + knees, zeros + depth, zeros, zeros + 1, zeros + np.inf)


def _knee(values: Array) -> float:
    """A small one of the positive `values`, from which on they count by their logarithms."""
    positive = values[values > 0]
    return float(np.quantile(positive, constants.KNEE_QUANTILE)) if len(positive) else 0.0


def _scale_together(sample: Array, spread: Spread, group: Group) -> Numbers:
    """One factor for all columns, which gives them a mean variance of 1."""
    numbers = _unscaled(group.columns)
    spread = Spread(*(field[group.columns] for field in spread))
    if group.are_counts and (values := sample[:, group.columns]).any():
        depths = np.nansum(values, axis=1, where=values > 0)
        numbers = _unscaled(group.columns, _knee(values), float(np.median(depths[depths > 0])))
        spread = Spread.of(np.asfortranarray(_features(sample, numbers)))
    deviations = spread.deviations
    factors = np.full(len(deviations), 1 / (deviations.max() or 1))
    if not group.is_balanced:  # Pareto scaling: halfway to giving each column the same say
        factors /= np.sqrt(
            factors * np.maximum(deviations, np.median(deviations) / constants.UNIT_LEAP)
        )
    factors /= np.sqrt(np.mean(np.square(deviations * factors))) or 1
    fences = np.maximum(spread.fences * factors, constants.FENCE)
    return numbers._replace(centers=spread.centers, factors=factors, fences=fences)


def _scale_alone(sample: Array, spread: Spread, kinds: Array, is_given: Array) -> Numbers:
    """A robust z-score for each other column of numbers, after the logarithm of a skewed amount."""
    columns = np.flatnonzero(np.isin(kinds, ["measurement", "amount", "date"]))
    for at in columns[(kinds[columns] == "measurement") & ~is_given[columns]]:
        if spread.skews[at] > constants.SKEW_OF_AMOUNTS and np.mean(sample[:, at] < 0) < 0.01:
            kinds[at] = "amount"
    knees = [_knee(sample[:, at]) if kinds[at] == "amount" else 0.0 for at in columns]
    numbers = _unscaled(columns, np.array(knees))
    spread = Spread.of(_features(sample, numbers))
    factors = 1 / np.where(spread.deviations > 0, spread.deviations, np.inf)
    return numbers._replace(centers=spread.centers, factors=factors, fences=spread.fences * factors)


def _leading_axes(sample: Array, group: Numbers) -> Array:
    """The sample along the first principal axes of a group, roughly."""
    features = np.nan_to_num(_features(sample, group))
    features -= features.mean(axis=0)
    axes = np.random.default_rng(0).normal(size=(features.shape[1], 2 * _AXES))
    for _ in range(3):
        axes = np.linalg.qr(features.T @ (features @ axes)).Q
    left, lengths, _ = np.linalg.svd(features @ axes, full_matrices=False)
    coordinates: Array = (left * lengths)[:, :_AXES]
    return coordinates


def _weighed(sample: Array, group: Numbers, is_text: bool) -> Numbers:
    """Beside other columns, a group counts no more along any axis than a few of those."""
    deviation = _leading_axes(sample, group)[:, 0].std()
    most = _TEXT_DEVIATION if is_text else constants.GROUP_DEVIATION
    weight = most / max(deviation, most)
    return group._replace(factors=weight * group.factors, fences=weight * group.fences)


def _unrelated(
    sample: Array,
    spread: Spread,
    kinds: Array,
    groups: list[Numbers],
    alone: Numbers,
    fixed: list[Numbers],
) -> Array:
    """Which columns are tied to no other and show no clumps, in a table that has more to go by.

    A group is judged as a whole, by its leading axes. The `fixed` columns always stay.
    """
    unrelated = np.zeros(len(kinds), bool)
    columns = np.concatenate([alone.columns, np.flatnonzero(kinds == "category")])
    can_tell = (
        len(sample) >= constants.FEWEST_RELATED_ROWS and len(columns) + len(groups + fixed) > 1
    )
    if len(columns) > constants.MOST_RELATED_COLUMNS or not can_tell:
        return unrelated
    axes = [_leading_axes(sample, group) for group in groups + fixed]
    bins = [binned(sample[:, at], kinds[at] == "category") for at in columns]
    bins += [binned(axis, False) for group_axes in axes for axis in group_axes.T]
    ends = np.cumsum([len(columns), *(group_axes.shape[1] for group_axes in axes)])
    is_related, *related_axes = np.split(are_related(np.column_stack(bins)), ends[:-1])
    unrelated[columns] = ~is_related
    for values, at in zip(_features(sample, alone).T, alone.columns, strict=True):
        is_continuous = spread.distinct[at] > min(constants.MOST_LEVELS, len(sample) / 2)
        unrelated[at] &= not (is_continuous and is_clumped(values))
    for group, group_axes, is_tied in zip(groups, axes, related_axes, strict=False):
        # The first axis of pure noise has this deviation, by the law of Marchenko and Pastur.
        chance = 1 + np.sqrt(len(group.columns) / len(sample))
        has_axis = group_axes[:, 0].std() > constants.LEADING_AXIS * chance
        unrelated[group.columns] = not (is_tied.any() or has_axis or is_clumped(group_axes[:, 0]))
    judged = np.concatenate([columns, *(group.columns for group in groups)])
    return unrelated & bool(fixed or not unrelated[judged].all())


def _levels(sample: Array, columns: Array) -> Levels:
    """The commonest values of each category."""
    found = [np.empty(0)]
    for values in sample[:, columns].T:
        levels, firsts, _, sizes = np.unique_all(values[values == values])
        # Not by their codes, so that the spelling of a level changes nothing.
        found.append(levels[np.lexsort((firsts, -sizes))[: constants.MOST_LEVELS]])
    return Levels(columns, np.cumsum(list(map(len, found))), np.concatenate(found))
