"""Load and run a pretrained image network. PyTorch is imported only when one is used."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any, ClassVar, Self

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.features.device import find_device, has_fast_bytes, running_on
from dfuzzy.features.preprocessing import Step, resizing_steps, split_processor
from dfuzzy.features.replay import Replay
from dfuzzy.features.weights import (
    MODEL_FILES,
    SAFELY,
    find_model,
    load_model,
    model_folder,
    trying,
)

PACKAGES = ("torch", "transformers")
INSTALL = 'run pip install ".[photos]" in dfuzzy\'s checkout'

loading = threading.Lock()

_PATCH_WEIGHT = 0.7
_PROBE_SIDES = (3, 10, 40)


@dataclass(frozen=True)
class Network:
    """One exact version of a model. It travels as a few names, and each process loads it once."""

    name: str
    """A name on the Hugging Face Hub, or the full path of a folder."""
    revision: str
    """A commit on the Hub, or the SHA-256 of the folder's files."""
    device: str = "auto"
    """Where it is to run, in the words of `check_device`."""
    precision: str = "float32"
    """Or "int8", which applies on the CPUs that are fast at it."""
    image_size: int | None = None
    """The side to which whole images are scaled, in place of the model's own scaling and crop."""
    pooling: str = "model"
    """Or "layers"."""

    FILES: ClassVar[tuple[str, ...]] = (*MODEL_FILES, "*processor_config.json")
    MISSING: ClassVar[str] = (
        f"a pretrained network, which colour photos need, is not installed: {INSTALL}, "
        'or go by edges alone with `features="gradient"`'
    )

    @classmethod
    def find(cls, model: str, revision: str | None) -> Self:
        """Look up what a name, with a branch or tag, or a folder stands for right now."""
        if not is_installed():
            raise InputError(cls.MISSING)
        return cls(*find_model(model, revision, cls.FILES))

    def place(self) -> str:
        """The device on which this process runs it."""
        if not is_installed():
            raise InputError(self.MISSING)
        return find_device(self.device)

    def placed(self) -> Self:
        """As this process runs it: with its device, and the precision that suits that."""
        device = self.place()
        is_rounded = self.precision == "int8" and device == "cpu" and has_fast_bytes()
        return replace(self, device=device, precision="int8" if is_rounded else "float32")

    def prepared(self, samples: Array) -> Array:
        """Samples in the form that it is called with, and by which their features are cached."""
        return rgb_bytes(samples)

    def __call__(self, images: Array) -> Array:
        """One row of features for each image of RGB bytes."""
        placed = self.placed()  # which names a missing PyTorch
        import torch

        with one_thread():
            with loading:
                prepare, run = _load(placed)(images.shape[1:])
            pixels = prepare(images)
            with running_on(placed.device), torch.inference_mode():
                features: Array = run(pixels).numpy()
        return features.copy()  # a view would keep every token of the batch alive


def is_installed() -> bool:
    """Whether the libraries are there that run a network."""
    return all(map(find_spec, PACKAGES))


@contextmanager
def one_thread() -> Iterator[None]:
    """Dask owns the cores, and a threaded sum has no fixed order."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def rgb_bytes(images: Array) -> Array:
    """Images as red, green and blue bytes. Other numbers may run to 1, to 255, or anywhere."""
    bands = images.reshape(*images.shape[:3], -1)
    bands = bands[..., :3] if bands.shape[3] >= 3 else bands[..., :1].repeat(3, axis=3)
    if bands.dtype == np.uint8:
        return bands
    low, high = (end(bands, axis=(1, 2, 3), keepdims=True, initial=0) for end in (np.min, np.max))
    span = np.where((low < 0) | (high > 255), high - low, np.where(high > 1, 255, 1))
    scaled: Array = np.rint((bands - low) / span * 255).astype(np.uint8)
    return scaled


@lru_cache(maxsize=4)
def _load(network: Network) -> Callable[..., tuple[Step, Step]]:
    """The function that gives this model's `_steps` for a shape of image."""
    import torch
    from transformers import AutoImageProcessor

    from dfuzzy.features.eight_bits import quantize

    folder = model_folder(network.name, network.revision, network.FILES)
    with trying(network.name, "images"):
        processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **SAFELY)
        model, has_pooler = load_model(network.name, folder)
        # A model of text and images, such as CLIP, has a method for the images alone.
        see = getattr(model, "get_image_features", model.forward)
        if network.image_size and "interpolate_pos_encoding" in inspect.signature(see).parameters:
            see = partial(see, interpolate_pos_encoding=True)
        forward = partial(_own_features, see, has_pooler)
        if network.pooling == "layers":
            forward = partial(_layer_features, see, model.layernorm)
        split = partial(split_processor, processor)
        if network.image_size:
            split = partial(resizing_steps, processor, network.image_size)

        def probe() -> Any:
            """Run it on random patterns, from coarse to fine."""
            rng, pixels = np.random.default_rng(0), []
            for side in _PROBE_SIDES:
                start, finish = split((side, side, 3))
                pixels.append(finish(start(rng.integers(256, size=(1, side, side, 3), dtype="u1"))))
            return forward(torch.cat(pixels))

        if network.precision == "int8":
            quantize(model, probe)
        elif network.image_size or network.pooling != "model":  # which not every model takes
            with torch.inference_mode():
                probe()
    with running_on(network.device):
        model.to(network.device)
    return lru_cache(maxsize=2)(partial(_steps, split, forward, network.device))


def _steps(
    split: Callable[..., tuple[Step, Step]], forward: Step, device: str, shape: tuple[int, ...]
) -> tuple[Step, Step]:
    """From images to a tensor, which is work for the CPU, and from that to features."""
    start, finish = split(shape)

    def run(pixels: Any) -> Any:
        return forward(finish(pixels))

    return start, run if device == "cpu" else Replay(run, device)


def _layer_features(see: Callable[..., Any], norm: Step, pixels: Any) -> Any:
    """The first token says what is shown, and earlier patches keep more of colour and texture."""
    import torch

    output, unit = (
        see(pixel_values=pixels, output_hidden_states=True),
        torch.nn.functional.normalize,
    )
    layers = output.hidden_states
    patches = norm(layers[2 * len(layers) // 3])[:, 1:].mean(1)
    return torch.cat([unit(output.last_hidden_state[:, 0]), _PATCH_WEIGHT * unit(patches)], 1)


def _own_features(see: Callable[..., Any], has_pooler: bool, pixels: Any) -> Any:
    output = see(pixel_values=pixels)
    if has_pooler and output.get("pooler_output") is not None:
        return output.pooler_output.flatten(1)
    hidden = output.last_hidden_state
    return hidden[:, 0] if hidden.ndim == 3 else hidden.flatten(2).mean(2)
