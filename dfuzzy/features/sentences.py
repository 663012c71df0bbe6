"""Load and run a pretrained sentence model, on texts of any length."""

import json
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from dfuzzy._types import Array
from dfuzzy.features.device import running_on
from dfuzzy.features.network import INSTALL, Network, loading, one_thread
from dfuzzy.features.weights import MODEL_FILES, SAFELY, load_model, model_folder, trying

_POOLING = "1_Pooling/config.json"  # as Sentence Transformers saves it
_WINDOW_TOKENS = 128  # what sentence models are mostly trained on
_MOST_WINDOWS = 8
_WINDOW_CHARACTERS = 1024  # more than a window holds
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}  # few enough for a CPU's cache
_PROBE = (
    "On Tuesday, 14 boats left the harbour; why has only one (the smallest) come back? "
    "Prices rose by 3.5% last year, and the team's new doctor says that I shouldn't worry."
)


@dataclass(frozen=True)
class TextNetwork(Network):
    """A `Network` for texts."""

    FILES: ClassVar[tuple[str, ...]] = (
        *MODEL_FILES,
        *("tokenizer*.json", "special_tokens_map.json", "vocab.txt", "vocab.json", "merges.txt"),
        _POOLING,
    )
    MISSING: ClassVar[str] = f"a pretrained network, which texts need, is not installed: {INSTALL}"

    def prepared(self, samples: Array) -> Array:
        """Texts without their layout, and with one spelling of each accent."""
        plain = [" ".join(unicodedata.normalize("NFC", text).split()) for text in samples.flat]
        return np.array(plain, object)[:, None]

    def __call__(self, texts: Array) -> Array:
        """One row for each text: the mean over windows from all its length."""
        placed = self.placed()  # which names a missing PyTorch
        with one_thread():
            with loading:
                encoder = _load(placed)
            windows = list(map(encoder.windows, texts))
            rows = encoder.embed([window for own in windows for window in own])
        counts = np.array(list(map(len, windows)))
        means: Array = np.add.reduceat(rows, np.cumsum(counts) - counts) / counts[:, None]
        return means.astype(np.float32)


class _Encoder:
    def __init__(self, model: Any, tokenizer: Any, folder: Path) -> None:
        self._model, self._tokenizer = model, tokenizer.backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        marked = self._tokenizer.encode("a")
        own = np.flatnonzero(np.equal(marked.special_tokens_mask, 0))
        self._opening, self._closing = marked.ids[: own[0]], marked.ids[own[-1] + 1 :]
        self._blank = [] if self._opening + self._closing else self._tokens(".")
        most = min(_WINDOW_TOKENS, getattr(model.config, "max_position_embeddings", np.inf) - 2)
        self._room = int(most) - len(self._opening + self._closing)
        pooling = (
            json.loads((folder / _POOLING).read_text()) if (folder / _POOLING).exists() else {}
        )
        self._takes_first = pooling.get("pooling_mode_cls_token") or "cls" in pooling.values()

    def windows(self, text: str) -> list[list[int]]:
        """The tokens of `text` in near-equal windows. A long text gives some, evenly spread."""
        if len(text) > _MOST_WINDOWS * _WINDOW_CHARACTERS:  # so that a book is not all tokenised
            starts = np.linspace(0, len(text) - _WINDOW_CHARACTERS, _MOST_WINDOWS, dtype=int)
            parts = [
                self._tokens(text[at : at + _WINDOW_CHARACTERS])[: self._room] for at in starts
            ]
        else:
            tokens = self._tokens(text)
            count = -(-len(tokens) // self._room) or 1
            bounds = np.linspace(0, len(tokens), count + 1, dtype=int)
            taken = np.linspace(0, count - 1, min(count, _MOST_WINDOWS)).round().astype(int)
            parts = [tokens[bounds[at] : bounds[at + 1]] for at in taken]
        return [self._opening + (part or self._blank) + self._closing for part in parts]

    def embed(self, windows: list[list[int]]) -> Array:
        """A row for each window. A batch has windows of one length, so none is padded."""
        by_length, found = defaultdict(list), dict[int, Array]()
        for number, window in enumerate(windows):
            by_length[len(window)].append(number)
        for length, numbers in by_length.items():
            size = max(1, _BATCH_TOKENS[self._model.device.type] // length)
            for batch in (numbers[at : at + size] for at in range(0, len(numbers), size)):
                found |= zip(batch, self.run([windows[at] for at in batch]), strict=True)
        return np.stack([found[number] for number in range(len(windows))])

    def run(self, batch: list[list[int]]) -> Array:
        import torch

        with running_on(str(self._model.device)), torch.inference_mode():
            tokens = torch.tensor(batch, device=self._model.device)
            hidden = self._model(input_ids=tokens).last_hidden_state.cpu().numpy()
        pooled: Array = hidden[:, 0].copy() if self._takes_first else hidden.mean(axis=1)
        return pooled

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)


@lru_cache(maxsize=4)
def _load(network: TextNetwork) -> _Encoder:
    from transformers import AutoTokenizer

    from dfuzzy.features.eight_bits import quantize

    folder = model_folder(network.name, network.revision, network.FILES)
    with trying(network.name, "texts"):
        model, _ = load_model(network.name, folder)
        encoder = _Encoder(model, AutoTokenizer.from_pretrained(folder, **SAFELY), folder)
        probe = encoder.windows(_PROBE)[:1]
        if network.precision == "int8":
            quantize(model, lambda: encoder.run(probe))
        else:
            encoder.run(probe)  # which a model of images fails
    with running_on(network.device):
        model.to(network.device)
    return encoder
