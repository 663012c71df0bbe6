"""A model's own preprocessing, with as much of it as can be left to the model's device.

A processor of Transformers works image by image, mostly in Python, which a GPU would wait for.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dfuzzy._types import Array

Step = Callable[[Any], Any]


def split_processor(processor: Any, shape: tuple[int, ...]) -> tuple[Step, Step]:
    """For images of this shape, a step that gives a tensor, and one that ends on any device.

    Processors differ, so a shortcut is taken only if it gives a random image the very same values.
    """
    import torch

    def processed(images: Array, **options: bool) -> Any:
        layout = {"return_tensors": "pt", "input_data_format": "channels_last"}
        return processor(list(images), **layout, **options)["pixel_values"]

    probe = np.random.default_rng(0).integers(256, size=(1, *shape), dtype=np.uint8)
    expected, standardise = processed(probe), partial(_standardise, processor)
    shortcuts: list[tuple[Step, Step]] = [
        (torch.from_numpy, lambda pixels: standardise(_middle(pixels, *expected.shape[-2:]))),
        (partial(processed, do_rescale=False, do_normalize=False), standardise),
    ]
    for start, finish in shortcuts:
        if torch.equal(finish(start(probe)), expected):
            return start, finish
    return processed, lambda pixels: pixels


def resizing_steps(processor: Any, side: int, shape: tuple[int, ...]) -> tuple[Step, Step]:
    """As `split_processor`, but that images of any `shape` are scaled whole to this `side`."""
    import torch
    from PIL import Image

    def resized(images: Array) -> Any:
        bicubic = Image.Resampling.BICUBIC
        scaled = [Image.fromarray(image).resize((side, side), bicubic) for image in images]
        return torch.from_numpy(np.stack(list(map(np.asarray, scaled))))

    return resized, lambda pixels: _standardise(processor, _middle(pixels, side, side))


def _middle(pixels: Any, height: int, width: int) -> Any:
    """The middle of each image, with its channels first."""
    top, left = (pixels.shape[1] - height) // 2, (pixels.shape[2] - width) // 2
    return pixels[:, top : top + height, left : left + width].permute(0, 3, 1, 2).contiguous()


def _standardise(processor: Any, pixels: Any) -> Any:
    factor = processor.rescale_factor if processor.do_rescale else 1
    pixels = (pixels.double() * factor).float()  # rounded as the processor does
    if not processor.do_normalize:
        return pixels
    return (pixels - _bands(processor.image_mean, pixels)) / _bands(processor.image_std, pixels)


def _bands(values: Any, like: Any) -> Any:
    """One value a channel. They are filled in on the device, as a copy could not be recorded."""
    import torch

    return torch.cat([like.new_full((1, 1, 1), value) for value in np.ravel(values).tolist()])
