"""Find a pretrained model, on the Hugging Face Hub or in a folder, and load it safely."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from dfuzzy.errors import InputError, request_fault

_WEIGHTS = "model*.safetensors"
MODEL_FILES = ("config.json", _WEIGHTS, "model.safetensors.index.json")
SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


def find_model(model: str, revision: str | None, files: Sequence[str]) -> tuple[str, str]:
    """The full name and exact revision that a name or a folder stands for right now."""
    folder = Path(model).expanduser()
    if not folder.is_absolute() and not folder.is_dir():
        return model, _download(model, revision, files).name
    if revision not in (None, digest := _digest(folder, files)):
        raise InputError(f"the model in {model} has revision {digest}, not {revision}")
    return str(folder.resolve()), digest


def model_folder(name: str, revision: str, files: Sequence[str]) -> Path:
    """Where this machine has what `find_model` found."""
    folder = Path(name)
    if not folder.is_absolute():
        folder = _download(name, revision, files)
    elif _digest(folder, files) != revision:
        raise InputError(f"the model in {folder} has changed since the fit")
    if not any(folder.glob(_WEIGHTS)):
        raise InputError(f"{name} has no safetensors weights, and no others are safe")
    return folder


def load_model(name: str, folder: Path) -> tuple[Any, bool]:
    """The model in float32, and whether its pooling layer can be used."""
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(
        folder,
        use_safetensors=True,
        use_kernels=False,  # or it may fetch compiled code from the Hub, and run it
        dtype="float32",
        output_loading_info=True,
        **SAFELY,
    )
    # What a file lacks is filled with random numbers. ViT classifiers lack the pooling layer.
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if "pooler" not in key]:
        raise InputError(f"the weights of {name} lack {needed[0]}")
    return model.eval(), not missing


@contextmanager
def trying(name: str, samples: str) -> Iterator[None]:
    """Say in one line why a model cannot be loaded for this kind of `samples`, or run on them."""
    from safetensors import SafetensorError

    faults = OSError, ValueError, TypeError, AttributeError, ImportError, RuntimeError
    try:
        with _quiet():
            yield
    except InputError:
        raise
    except (*faults, SafetensorError) as error:
        raise InputError(f"cannot use {name} on {samples}: {_first_line(error)}") from None


def _digest(folder: Path, files: Sequence[str]) -> str:
    if not folder.is_dir():
        raise FileNotFoundError(f"the model folder {folder} does not exist")
    digest = hashlib.sha256()
    for path in sorted(path for pattern in files for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _download(name: str, revision: str | None, files: Sequence[str]) -> Path:
    """The local copy of a model on the Hub. The folder is named after its commit."""
    from huggingface_hub import is_offline_mode, snapshot_download

    fetch = partial(snapshot_download, name, revision=revision, allow_patterns=list(files))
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
