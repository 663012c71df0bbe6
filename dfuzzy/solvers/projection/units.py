"""Random hidden units, and the linear projections that are learned on top of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.numbers import directions, tiles
from dfuzzy.solvers.reduce.pca import project_block

ACTIVATIONS = ("sigmoid", "sine", "gaussian")
WEIGHTS = ("normal", "uniform", "positive")


class Units(NamedTuple):
    """A hidden layer: ``activation(x @ weights + biases)``."""

    weights: Array
    biases: Array
    activation: str


class Projection(NamedTuple):
    """The map ``([carried, hidden] - mean) @ axes``, where the previous map's output is carried."""

    units: Units | None
    """None stands for the columns of the table itself."""
    mean: Array
    axes: Array


def draw_units(
    shape: tuple[int, int], weights: str, activation: str, spread: float, rng: np.random.Generator
) -> Units:
    """Draw ``shape[1]`` units for centred rows whose root-mean-square length is `spread`.

    "positive" weights ignore `spread`: they are meant for uncentred values from 0 to 1.
    """
    count, spread = shape[1], spread or 1.0
    if weights == "normal":
        return Units(rng.normal(0, 2, shape) / spread, rng.normal(0, 1, count), activation)
    if weights == "uniform":
        return Units(rng.uniform(-1, 1, shape) / spread, rng.uniform(-1, 1, count), activation)
    return Units(rng.uniform(0, 1, shape), rng.uniform(0.5, 1, count), activation)


def draw_orthonormal_units(
    shape: tuple[int, int], spread: float, rng: np.random.Generator
) -> Units:
    """Sigmoid units whose weights are orthonormal along their shorter side, over `spread`."""
    left, _, right = np.linalg.svd(rng.standard_normal(shape), full_matrices=False)
    biases = rng.standard_normal(shape[1])
    return Units(left @ right / spread, biases / np.linalg.norm(biases), "sigmoid")


def hidden_rows(table: Array, units: Units | None) -> Array:
    """The float64 activations of each row, as a new array."""
    if units is None:
        return table.astype(np.float64)
    return _activate(table @ units.weights, units)


def centered_hidden_rows(block: Array, mean: Array, units: Units, dtype: str) -> Array:
    """The activations of ``block - mean``, computed in `dtype`."""
    return _activate(project_block(block, mean, units.weights.T.astype(dtype)), units)


def apply_projection(table: Array, carried: Array, projection: Projection) -> Array:
    """One projection's float64 output, without ever holding all the activations."""
    units, mean, axes = projection
    split = carried.shape[1]
    output: Array = (carried - mean[:split]) @ axes[:split]
    for tile in tiles(len(table), len(mean)):
        hidden = hidden_rows(table[tile], units)
        hidden -= mean[split:]
        output[tile] += hidden @ axes[split:]
    return output


def apply_projections(table: Array, projections: Sequence[Projection], normalize: bool) -> Array:
    """The output of the last of a chain of projections, in the type of `table`."""
    output = np.empty((len(table), 0))
    for projection in projections:
        output = apply_projection(table, output, projection)
    return (directions(output) if normalize else output).astype(table.dtype, copy=False)


def decoder_sums(block: Array, mean: Array, units: Units) -> tuple[Array, Array]:
    """With H the activations of the centred rows X, the float64 ``H.T @ H`` and ``H.T @ X``."""
    width, count = units.weights.shape
    gram, cross = np.zeros((count, count)), np.zeros((count, width))
    for tile in tiles(len(block), max(width, count)):
        centered = block[tile] - mean
        hidden = hidden_rows(centered, units)
        gram += hidden.T @ hidden
        cross += hidden.T @ centered
    return gram, cross


def _activate(values: Array, units: Units) -> Array:
    """Overwrite the weighted sums `values` with their activations."""
    values += units.biases.astype(values.dtype)
    if units.activation == "sine":
        np.sin(values, out=values)
        return values
    # An overflow gives the right limit, which is 0. SciPy's expit is several times slower.
    with np.errstate(over="ignore"):
        if units.activation == "gaussian":
            np.square(values, out=values)
        np.exp(np.negative(values, out=values), out=values)
    if units.activation == "sigmoid":
        values += 1
        np.reciprocal(values, out=values)
    return values
