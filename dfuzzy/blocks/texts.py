"""Free text: how a column of it is told from other words, and how its cells travel as strings."""

import re
from typing import Any

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError

_WORD = r"\s\pL"  # after the first
_PLAIN_WORD = r"\s[\p{Ll}\p{Lo}][\pL\pM]"  # names and addresses have capitals
_UNSPACED_LETTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS_A_WORD = 2
_PHRASE_WORDS, _PLAIN_WORDS, _SENTENCE_WORDS, _LONG_WORDS = 2, 3, 7, 12
_TEXT_NAME = re.compile(
    r"(.*[\W_])?(text|sentence|title|headline|subject|body|content|abstract|summary|description"
    r"|comment|review|message|question|query|utterance|tweet)s?",
    re.I,
)
_FILE_NAME = re.compile(r"\S+\.(jpe?g|png|tiff?|txt|csv|npy|parquet)", re.I)
_JUDGED_ITEMS = 1000


def is_prose(cells: Any, title: str = "", is_alone: bool = False) -> bool:
    """Whether an Arrow array of text holds sentences, and not levels, names or addresses.

    Phrases will do in a table's only column, or under a title such as "comment".
    """
    import pyarrow.compute as pc

    if not len(cells := cells.filter(pc.match_substring_regex(cells, r"\S"))):
        return False
    words, plain, unspaced = (
        pc.mean(pc.count_substring_regex(cells, pattern)).as_py()
        for pattern in (_WORD, _PLAIN_WORD, _UNSPACED_LETTER)
    )
    words += 1 + unspaced / _LETTERS_A_WORD
    if 2 * len(cells.unique()) <= len(cells):
        return bool(words >= _LONG_WORDS)
    is_likely = is_alone or is_text_name(title)
    return bool(plain >= _PLAIN_WORDS or words >= (_PHRASE_WORDS if is_likely else _SENTENCE_WORDS))


def is_text_name(title: str) -> bool:
    """Whether `title` is a usual one for a column of free text."""
    return bool(_TEXT_NAME.fullmatch(title))


def listed_texts(X: Any) -> Array | None:
    """A list, series or array of strings as one column of them, or None for anything else."""
    is_array = (
        hasattr(X, "dtype") and X.dtype.kind in "OTU" and getattr(X, "shape", ())[1:] in [(), (1,)]
    )
    if not (is_array or isinstance(X, list | tuple)) or not len(X):
        return None
    items = np.asarray(X, object).ravel().tolist() if is_array else X
    strings = [item for item in items[:: len(items) // _JUDGED_ITEMS + 1] if not _is_gap(item)]
    if not strings or not all(isinstance(item, str) for item in strings):
        return None
    if all(map(_FILE_NAME.fullmatch, strings)):
        raise InputError("X holds the names of files; give it dfuzzy.open_samples(X) to read them")
    return np.array(["" if _is_gap(item) else str(item) for item in items], object)[:, None]


def are_blank(texts: Array) -> Array:
    """Which of these strings hold nothing but spaces."""
    return np.array([not text.strip() for text in texts.flat], bool).reshape(texts.shape)


def _is_gap(item: Any) -> bool:
    return item is None or (not isinstance(item, str) and str(item) in ("nan", "<NA>"))
