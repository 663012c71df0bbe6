"""Declare and check parameters. Each error gives the parameter, what it may be, and what it was."""

import math
from collections.abc import Collection, Sized
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypeVar, dataclass_transform

import numpy as np

from dfuzzy.errors import InputError

_T = TypeVar("_T")


@dataclass_transform(eq_default=False)
def with_parameters(cls: type[_T]) -> type[_T]:
    """Give an estimator a constructor that stores the parameters which its body annotates."""
    dataclass(cls, repr=False, eq=False, match_args=False)
    # Dask hashes and rebuilds a dataclass from its fields alone, which would drop the fit.
    delattr(cls, "__dataclass_fields__")
    return cls


def check_integer(name: str, value: object, minimum: int = 1) -> int:
    """Return `value` as an int of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}; got {value!r}")
    return int(value)


def check_number(
    name: str, value: object, *, above: float | None = None, at_least: float | None = None
) -> float:
    """Return `value` as a finite float within the given bound."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if above is not None and not (math.isfinite(number) and number > above):
        raise InputError(f"{name} must be a number above {above:g}; got {value!r}")
    if at_least is not None and not (math.isfinite(number) and number >= at_least):
        raise InputError(f"{name} must be a number of at least {at_least:g}; got {value!r}")
    return number


def check_fraction(name: str, value: object) -> float:
    """Return `value` as a float between 0 and 1, and neither of them."""
    if (fraction := check_number(name, value, above=0)) >= 1:
        raise InputError(f"{name} must be a fraction, so below 1; got {value!r}")
    return fraction


def check_choice(name: str, value: object, choices: Collection[_T]) -> _T:
    """Return the member of `choices` that equals `value`."""
    if value is None or isinstance(value, str | bool | np.bool_):
        for choice in choices:
            if choice == value:
                return choice
    raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def is_auto(value: object) -> bool:
    """Whether a parameter, which may be an array, was left at ``"auto"``."""
    return isinstance(value, str) and value == "auto"


def check_number_or_auto(name: str, value: object, *, above: float) -> float | None:
    """As `check_number`, but None for ``"auto"``."""
    return None if is_auto(value) else check_number(name, value, above=above)


def check_cluster_count(n_clusters: object, shape: tuple[int, ...]) -> int:
    """Return `n_clusters` as a count that data of this shape can fill."""
    count = check_integer("n_clusters", n_clusters)
    if count > shape[0]:
        transposed = len(shape) == 2 and count <= shape[1]
        raise InputError(
            f"cannot make {count} clusters from {shape[0]} rows (n_samples={shape[0]})"
            + (f"; the data has {shape[1]} columns, so is it transposed?" if transposed else "")
        )
    return count


def check_row_count(n_rows: int, labels: Sized) -> None:
    """Refuse samples that cannot be those with these `labels`."""
    if n_rows != len(labels):
        raise InputError(f"X has {n_rows:,} rows, but {len(labels):,} were clustered")


def resolve_seed(random_state: object) -> int:
    """Turn a ``random_state`` into one integer, leaving NumPy's global generator alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return check_integer("random_state", random_state, minimum=0)
