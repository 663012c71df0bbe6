"""Thumbnails as files, and plots as elements of a page."""

import warnings
import zlib
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from dfuzzy import plot
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.markup import Html, image, tag
from dfuzzy.pipeline import final_step
from dfuzzy.plot.samples import small_images, thumbnails
from dfuzzy.results.answer import Answer

_SIDE = 96
_LOSSLESS_SIDE = 32
_MOST_BYTES = 2**27  # of pixels in memory
_DOTS_PER_INCH = 130
# Run lengths alone make a small PNG no larger, in under half the time.
_SAVING: dict[str, dict[str, Any]] = {
    "png": {"compress_type": zlib.Z_RLE},
    "webp": {"quality": 75, "method": 2},
}


def most_thumbnails(rows: Rows) -> int:
    """How many thumbnails of these images can be made at once."""
    return _MOST_BYTES // small_images(rows, _SIDE).row_bytes


def thumbnail_files(rows: Rows, numbers: Array) -> tuple[dict[str, object], list[str]]:
    """The form of the thumbnails of these images, and each one's file in base 64."""
    small = thumbnails(rows, numbers, _SIDE)
    height, width, *colours = small[numbers[0]].shape
    kind = "png" if max(height, width) <= _LOSSLESS_SIDE and not colours else "webp"
    files = []
    for number in numbers.tolist():
        Image.fromarray(small.pop(number)).save(file := BytesIO(), kind, **_SAVING[kind])
        files.append(b64encode(file.getvalue()).decode())
    return {"kind": kind, "width": width, "height": height}, files


def figures(answer: Answer) -> list[Html]:
    """How the clusters overlap, and each plot of the fit that the model has the attributes for."""
    plots: list[tuple[str, Callable[..., Axes], str]] = [
        ("count_evidence_", plot.count_evidence, "The evidence for each number of clusters."),
        ("linkage_", plot.merge_tree, "How the clusters nest, and how they would split further."),
        ("denser_distance_", plot.decision_graph, "Density peaks. Centres are high on both axes."),
        ("objective_history_", plot.convergence, "The objective after each iteration."),
    ]
    overlap = "Overlap. A dark cell marks two clusters that are hard to tell apart."
    return [
        *([_figure(partial(plot.overlap, answer), overlap)] if len(answer.sizes) > 1 else []),
        *(
            _figure(partial(draw, answer.model), caption)
            for name, draw, caption in plots
            if (kept := getattr(final_step(answer.model), name, None)) is not None and len(kept)
        ),
    ]


def _figure(draw: Callable[..., object], caption: str) -> Html:
    figure, file = Figure((5.4, 4), layout="constrained"), BytesIO()
    draw(ax=figure.add_subplot())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        figure.savefig(file, format="webp", dpi=_DOTS_PER_INCH, pil_kwargs={"quality": 75})
    return tag("figure", image(file.getvalue(), "webp", alt=caption), tag("figcaption", caption))
