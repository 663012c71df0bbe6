"""What the pictures have in common: their panels, colours and text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex

from dfuzzy._names import shortened
from dfuzzy._types import Array

BLUE, RED, GREY = "#2a6fb0", "#c8412f", "#6b7280"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The settings of text in which a dollar starts no formula."""

_PAIRS = colormaps["tab20"](np.arange(20))
_PALETTE = np.concatenate([_PAIRS[::2], _PAIRS[1::2]])
N_COLOURS = len(_PALETTE)
_MOST_TICKS = 30
_LONGEST_TICK = 20


def panel(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    """`ax`, or else that of a new figure, without its top and right edges."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(clusters: Any) -> Array:
    """The RGBA colour of each cluster number. They repeat after 20."""
    found: Array = _PALETTE.take(clusters, axis=0, mode="wrap")
    return found


def hex_colour(cluster: int) -> str:
    """The colour of one cluster, as ``#rrggbb``."""
    return to_hex(tuple(colours(cluster)))


def title(cluster: int, names: list[str] | None, unnamed: str = "{}") -> str:
    """A cluster's name, or else its number in the form `unnamed`."""
    return (names and shortened(names[cluster], _LONGEST_TICK)) or unnamed.format(cluster)


def name_ticks(axis: Axis, names: Sequence[object], most: int = _MOST_TICKS) -> None:
    """Label the places 0, 1, ... with as many of `names` as fit, as plain text."""
    places = range(0, len(names), -(-len(names) // most))
    texts = [shortened(names[place], _LONGEST_TICK) for place in places]
    crowded = axis.axes.xaxis is axis and max(map(len, texts)) * len(texts) > 2 * _MOST_TICKS
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(places, texts, **PLAIN, **(slant if crowded else {}))
