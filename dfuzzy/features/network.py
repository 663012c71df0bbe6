"""Find, load and run a pretrained image network. PyTorch is imported only when one is used."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError, request_fault
from dfuzzy.features.device import find_device, running_on
from dfuzzy.features.preprocessing import Step, split_processor
from dfuzzy.features.replay import Replay

PACKAGES = ("torch", "transformers")

_WEIGHTS = "model*.safetensors"
_FILES = ("config.json", "*processor_config.json", _WEIGHTS, "model.safetensors.index.json")
_loading = threading.Lock()


@dataclass(frozen=True)
class Network:
    """One exact version of a model. It travels as two names, and each process loads it once."""

    name: str
    """A name on the Hugging Face Hub, or the full path of a folder."""
    revision: str
    """A commit on the Hub, or the SHA-256 of the folder's files."""
    device: str = "auto"
    """Where it is to run, in the words of `check_device`."""

    @classmethod
    def find(cls, model: str, revision: str | None) -> "Network":
        """Look up what a name, with a branch or tag, or a folder stands for right now."""
        _check_installed()
        folder = Path(model).expanduser()
        if not folder.is_absolute() and not folder.is_dir():
            return cls(model, _download(model, revision).name)
        found = cls(str(folder.resolve()), _digest(folder))
        if revision not in (None, found.revision):
            raise InputError(f"the model in {model} has revision {found.revision}, not {revision}")
        return found

    def place(self) -> str:
        """The device on which this process runs it."""
        _check_installed()
        return find_device(self.device)

    def __call__(self, images: Array) -> Array:
        """One row of features for each image of RGB bytes."""
        device = self.place()
        with _loading:
            steps = _load(self.name, self.revision, device)
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # Dask owns the cores, and a threaded sum has no fixed order
        try:
            with _loading:
                prepare, run = steps(images.shape[1:])
            pixels = prepare(images)
            with running_on(device), torch.inference_mode():
                features: Array = run(pixels).numpy()
        finally:
            torch.set_num_threads(threads)
        return features.copy()  # a view would keep every token of the batch alive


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


def _check_installed() -> None:
    if not all(map(find_spec, PACKAGES)):
        raise InputError(
            'a pretrained network, which colour photos need, is not installed: run pip install ".'
            '[photos]" in dfuzzy\'s checkout, or go by edges alone with `features="gradient"`'
        )


def _digest(folder: Path) -> str:
    if not folder.is_dir():
        raise FileNotFoundError(f"the model folder {folder} does not exist")
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _download(name: str, revision: str | None) -> Path:
    """The local copy of a model on the Hub. The folder is named after its commit."""
    from huggingface_hub import is_offline_mode, snapshot_download

    fetch = partial(snapshot_download, name, revision=revision, allow_patterns=list(_FILES))
    try:
        with _quiet():
            return Path(fetch())
    except Exception as error:  # the Hub's two HTTP clients raise errors of many types
        fault, reason = request_fault(error, "the Hugging Face Hub"), _first_line(error)
        is_wrong = isinstance(fault or error, ValueError | FileNotFoundError | PermissionError)
    if is_wrong or is_offline_mode():
        raise InputError(
            f"{name} is not a folder, and could not be fetched from the Hugging Face Hub: {reason}"
        )
    with suppress(OSError):
        return Path(fetch(local_files_only=True))
    raise ConnectionError(f"could not fetch {name}: {fault or reason}")


@lru_cache(maxsize=4)
def _load(name: str, revision: str, device: str) -> Callable[..., tuple[Step, Step]]:
    """The function that gives this model's `_steps` for a shape of image."""
    from safetensors import SafetensorError
    from transformers import AutoImageProcessor, AutoModel

    folder = Path(name)
    if not folder.is_absolute():
        folder = _download(name, revision)
    elif _digest(folder) != revision:
        raise InputError(f"the model in {folder} has changed since the fit")
    if not any(folder.glob(_WEIGHTS)):
        raise InputError(f"{name} has no safetensors weights, and no others are safe")
    safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        with _quiet():
            processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **safely)
            model, report = AutoModel.from_pretrained(
                folder,
                use_safetensors=True,
                use_kernels=False,  # or it may fetch compiled code from the Hub, and run it
                dtype="float32",
                output_loading_info=True,
                **safely,
            )
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise InputError(f"cannot use {name} on images: {_first_line(error)}") from None
    # What a file lacks is filled with random numbers. ViT classifiers lack the pooling layer.
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if "pooler" not in key]:
        raise InputError(f"the weights of {name} lack {needed[0]}")
    with running_on(device):
        forward = partial(_features, model.eval().to(device), pooled=not missing)
    return lru_cache(maxsize=2)(partial(_steps, processor, forward, device))


def _steps(processor: Any, forward: Step, device: str, shape: tuple[int, ...]) -> tuple[Step, Step]:
    """From images to a tensor, which is work for the CPU, and from that to features."""
    start, finish = split_processor(processor, shape)

    def run(pixels: Any) -> Any:
        return forward(finish(pixels))

    return start, run if device == "cpu" else Replay(run, device)


def _features(model: Any, pixels: Any, pooled: bool) -> Any:
    # A model of text and images, such as CLIP, has a method for the images alone.
    output = getattr(model, "get_image_features", model)(pixel_values=pixels)
    if pooled and output.get("pooler_output") is not None:
        return output.pooler_output.flatten(1)
    hidden = output.last_hidden_state
    return hidden[:, 0] if hidden.ndim == 3 else hidden.flatten(2).mean(2)


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep the bars and load reports of Transformers and the Hub out of our own progress."""
    from huggingface_hub import logging as hub_logging
    from transformers.utils import logging

    hub_level = hub_logging.get_verbosity()
    hub_logging.set_verbosity_error()
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        hub_logging.set_verbosity(hub_level)
        if bars:
            logging.enable_progress_bar()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
