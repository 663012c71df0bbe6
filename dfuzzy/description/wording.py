"""Traits and cells in words."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

from dfuzzy._names import shortened
from dfuzzy.description.cells import Cells
from dfuzzy.description.traits import Trait

_LONGEST = 40
_DIGITS = range(3, 16)
_BRIEF_TRAITS, _BRIEF_WORDS = 3, 8


def phrase(trait: Trait, cells: Cells) -> str:
    """Such as ``age 61 (rest 35)`` for medians, or ``plan = basic in 90% (rest 12%)``."""
    name, kind = shortened(cells.names[trait.column], _LONGEST), cells.kinds[trait.column]
    shares = f"in {trait.share:.0%} (rest {trait.rest_share:.0%})"
    medians = trait.median, trait.rest_median
    # The medians of a column that is mostly 0, or of a cluster in the middle, say little.
    if trait.kind in ("higher", "lower") and abs(medians[0] - medians[1]) > 0 and all(medians):
        return "{} {} (rest {})".format(name, *written(medians, kind))
    if trait.kind == "missing":
        return f"{name} missing {shares}"
    if trait.kind == "keyword":
        return f'"{shortened(trait.value, _LONGEST)}" {shares}'
    return f"{name} {condition(trait, cells)} {shares}"


def condition(trait: Trait, cells: Cells) -> str:
    """What the rows that are counted in a trait's shares have in its column."""
    kind = cells.kinds[trait.column]
    if trait.kind in ("missing", "keyword"):
        return "missing" if trait.value is None else str(trait.value)
    if trait.kind == "level":
        level = trait.value if isinstance(trait.value, str) else f"{trait.value:.15g}"
        return f"= {shortened(level.strip(), _LONGEST)}"
    values = cells.values[:, trait.column]
    if trait.kind == "between":
        low, high = written([values[values > trait.above].min(), trait.up_to], kind)
        return f"= {low}" if low == high else f"{low} to {high}"
    bound = trait.above if trait.kind == "higher" else trait.up_to
    # The next value shows how many digits matter.
    text = written([bound, values[values > bound].min()], kind, most_digits=6)[0]
    return f"> {text}" if trait.kind == "higher" else f"<= {text}"


def brief(traits: Sequence[Trait], cells: Cells) -> str:
    """One line on one cluster."""
    parts = [phrase(trait, cells) for trait in traits if trait.kind != "keyword"][:_BRIEF_TRAITS]
    words = [shortened(trait.value, _LONGEST) for trait in traits if trait.kind == "keyword"]
    return "; ".join(parts + [", ".join(words[:_BRIEF_WORDS])] * bool(words))


def written(values: Sequence[float], kind: str, most_digits: int = 15) -> list[str]:
    """Numbers or dates, with just enough digits to tell them apart.

    >>> written([1000.123, 1000.178, 0.5], "number"), written([0, 1e9], "date")
    (['1,000.1', '1,000.2', '0.5'], ['1970-01-01', '2001-09-09'])
    """
    forms: Sequence[int] = (10, 16, 19) if kind == "date" else _DIGITS[: most_digits - 2]
    for form in forms:
        texts = [(date if kind == "date" else number)(value, form) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def number(value: float, digits: int) -> str:
    """`value` to so many significant digits, or to its units if it has more."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def date(seconds: float, length: int) -> str:
    """The first characters of the time at these `seconds` from 1970."""
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=float(seconds))).isoformat(" ")[:length]
    except OverflowError:
        return number(seconds, _DIGITS[0])
