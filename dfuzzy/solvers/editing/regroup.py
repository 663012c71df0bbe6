"""Put the parts of clusters together by name, and number the clusters that result."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError


class Part(NamedTuple):
    """All or some of a cluster."""

    cluster: int
    fraction: float
    name: str


class Regrouped(NamedTuple):
    """The new clusters."""

    targets: Array
    """Each part's cluster."""
    shares: Array
    """See `Edit.shares`."""
    names: list[str]


def renamed(
    names: Sequence[str], given: Mapping[int, str], merge: list[list[int]], sizes: Array
) -> list[str]:
    """Each cluster's name. A union takes the one `given`, or else that of its largest part."""
    names = [given.get(cluster, name) for cluster, name in enumerate(names)]
    for group in merge:
        if len(chosen := {given[cluster] for cluster in group if cluster in given}) > 1:
            raise InputError(f"clusters {group} are merged, but get the names {sorted(chosen)}")
        by_size = (names[cluster] for cluster in sorted(group, key=lambda at: -sizes[at]))
        name = chosen.pop() if chosen else next(filter(None, by_size), "")
        for cluster in group:
            names[cluster] = name
    return names


def regroup(parts: Sequence[Part], merge: Sequence[Sequence[int]] = ()) -> Regrouped:
    """Join the `parts` that share a name or a group in `merge`. They come in their clusters' order.

    A cluster's number stays with its largest part, and a union takes the lowest. The highest
    numbers then move into those that are free.
    """
    count, leaders = parts[-1].cluster + 1, {at: group[0] for group in merge for at in group}
    keys: list[Hashable] = [
        name or ((leaders[cluster],) if cluster in leaders else at)
        for at, (cluster, _, name) in enumerate(parts)
    ]
    by_size = sorted(range(len(parts)), key=lambda at: (parts[at].cluster, -parts[at].fraction))
    largest = {parts[at].cluster: at for at in reversed(by_size)}
    numbers = {keys[at]: cluster for cluster, at in largest.items()}
    fresh = [key for key in dict.fromkeys(keys) if key not in numbers]
    numbers |= {key: count + at for at, key in enumerate(fresh)}
    free = sorted(set(range(len(numbers))) - set(numbers.values()))
    beyond = sorted(
        (key for key in numbers if numbers[key] >= len(numbers)), key=numbers.__getitem__
    )
    numbers |= dict(zip(beyond, free, strict=True))

    targets = np.array([numbers[key] for key in keys], np.int32)
    shares, names = np.zeros((count, len(numbers))), [""] * len(numbers)
    for (cluster, fraction, name), target in zip(parts, targets, strict=True):
        shares[cluster, target] += fraction
        names[target] = name
    return Regrouped(targets, shares / shares.sum(axis=1, keepdims=True), names)
