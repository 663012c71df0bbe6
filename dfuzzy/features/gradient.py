"""Gradient direction features for images."""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.base import BlockTransformer
from dfuzzy.blocks import Rows
from dfuzzy.errors import InputError
from dfuzzy.parameters import check_choice, check_integer, is_auto, with_parameters
from dfuzzy.solvers.gradients import DIRECTIONS, gradient_features, grid_shape, plain_fractions

_BLOCKS_SEEN = 4
_PLAIN_FRACTION = 0.5


@with_parameters
class GradientFeatures(BlockTransformer):
    """Describe each image by how strongly its edges point each way, cell by cell.

    Each pixel's gradient is split between the two nearest of 8 directions, and pooled with
    Gaussian windows on a grid. The row holds the logarithms of those sums, at unit length, so
    brightness and contrast do not matter. A blank image gives zeros. Colour is turned to grey.

    Parameters
    ----------
    cells : int, default=7
        The cells along each side of the grid. A cell is at least two pixels wide.
    straighten : bool or "auto", default="auto"
        Whether to centre each figure and take out its slant first. "auto" does so if the images
        are figures on a plain ground, such as handwriting or product shots.

    Attributes
    ----------
    straighten_ : bool
        Whether images are straightened.

    Examples
    --------
    >>> import numpy as np
    >>> GradientFeatures().fit_transform(np.eye(28)[None]).shape
    (1, 392)
    """

    cells: int = 7
    straighten: bool | str = "auto"

    def _fit(self, rows: Rows) -> None:
        self.cells_ = check_integer("cells", self.cells)
        check_images("gradient", rows.shape)
        down, across = grid_shape(rows.shape[1], rows.shape[2], self.cells_)
        self.n_components_ = DIRECTIONS * down * across
        if is_auto(check_choice("straighten", self.straighten, ("auto", True, False))):
            plain = rows.each(plain_fractions, name="borders", only=spread_blocks(rows))
            self.straighten_ = are_figures(np.concatenate(plain))
        else:
            self.straighten_ = bool(self.straighten)

    def transform_rows(self, rows: Rows) -> Rows:
        """The features of images of the fitted shape, lazily."""
        settings = self.cells_, self.straighten_
        return rows.map(
            gradient_features, *settings, row_shape=self.n_components_, dtype=rows.float_dtype
        )


def spread_blocks(rows: Rows) -> list[int]:
    """A few blocks to judge by, as reading all once more could cost as much as the features do."""
    return sorted({*np.linspace(0, len(rows.recipes) - 1, _BLOCKS_SEEN, dtype=int).tolist()})


def are_figures(plain: Array) -> bool:
    """Whether images with these `plain_fractions` are figures on a plain ground."""
    return bool(plain.sum() > _PLAIN_FRACTION * len(plain))


def are_images(shape: tuple[int, ...]) -> bool:
    """Whether samples of this shape are grey images, or images with their colour bands last."""
    return len(shape) == 3 or (len(shape) == 4 and shape[3] <= 4)


def check_images(kind: str, shape: tuple[int, ...], others: str = "") -> None:
    """Refuse other samples, for this `kind` of features."""
    if not are_images(shape):
        raise InputError(
            f"{kind} features need images of shape (n, height, width), or with up to "
            f"4 colour bands last{others}; got shape {shape}"
        )
