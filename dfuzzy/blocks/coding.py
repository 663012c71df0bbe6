"""The cells of one column as numbers: a word is its hash, a date its seconds, a list its items.

A hash needs no dictionary, so every block is coded alone, and new rows get the same codes. Cells
come as a pandas series or as an Arrow array of text.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._names import item_names
from dfuzzy._types import Array
from dfuzzy.blocks.cells import MOST_NUMBERED_LEVELS, are_levels, holds_numbers, to_numbers
from dfuzzy.blocks.texts import is_prose
from dfuzzy.errors import InputError

JUDGED_ROWS = 1000
_ABSENT = ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"]  # "none" may be an answer
_TRUTHS = {"true": 1.0, "false": 0.0}
_DIGITS = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
_NUMBER = f"^{_DIGITS}$"
_LIST = rf"^\[\s*(({_DIGITS}|nan|null)(\s*,\s*|\s+|\]$))+\]?$"
_DATE = r"\d+[-/.]\w+[-/.]\d+|\d{4}-\d\d$|[a-z]{3}.* \d{4}"
_ISO = "ISO8601"
_READ_FRACTION = 0.9  # of dates or numbers; the rest, such as "pending", are gaps
_HASH_BITS = 52  # what a float64 holds exactly


class Coder(NamedTuple):
    """How the cells of one column become `width` numbers each."""

    kind: str
    """As in `RawTable.kinds`."""
    width: int = 1
    form: str = _ISO
    """How dates are written, or the decimal mark of numbers, if they are text."""

    def titles(self, title: str) -> list[str]:
        """The names of the numbers. Those of a list are ``title[0]`` on."""
        return item_names(title, self.width) if self.kind == "vector" else [title]

    @property
    def has_words(self) -> bool:
        """Whether the column could be read as free text."""
        return self.kind in ("text", "prose")

    def spelling(self) -> Coder:
        """The coder for `RawTable.words`, which leaves words as they are."""
        return Coder("spelled") if self.has_words else self

    def code(self, cells: Any, title: str) -> Array:
        """The codes of these cells of the column `title`. A gap is NaN."""
        if self.kind == "spelled":
            return np.asarray(as_text(cells).fill_null(""), object)
        if _is_series(cells):
            if cells.dtype.kind in "buif" and self.kind != "vector":
                return _numbers(cells)
            if _holds_times(cells):
                return _seconds(cells)
            if cells.dtype == "category":
                levels = self.code(cells.cat.categories.to_series(), title)
                levels = np.insert(levels, len(levels), np.nan, axis=0)  # a gap has the code -1
                return levels.take(np.asarray(cells.cat.codes), axis=0)
            if self.kind == "vector" and _holds_lists(cells):
                return _vectors(cells, self.width, title)
        # Each different cell is worked out once.
        distinct = as_text(cells).dictionary_encode(null_encoding="encode")
        folded = _folded(distinct.dictionary)
        codes = np.full((len(folded), self.width), np.nan)
        if len(filled := folded.drop_null()):
            codes[np.asarray(folded.is_valid())] = self._of_text(filled, title).reshape(
                -1, self.width
            )
        return codes.take(np.asarray(distinct.indices), axis=0)

    def _of_text(self, cells: Any, title: str) -> Array:
        if self.kind == "vector":
            return _written_vectors(cells, self.width, title)
        if self.kind == "date":
            return _date_codes(cells, self.form)
        if self.kind == "number":
            return to_numbers(cells, "," if self.form == "," else ".")[0]
        return _word_codes(cells)


def judged_cells(cells: Any) -> Any:
    """A copy of enough cells to judge a column by, from all its length."""
    return cells.take(np.arange(0, len(cells), max(1, len(cells) // JUDGED_ROWS)))


def find_coder(
    parts: Sequence[Any], before: Coder | None = None, title: str = "", is_alone: bool = False
) -> Coder:
    """How to code a column with these runs of cells, perhaps as one was coded `before`."""
    import pandas as pd
    import pyarrow as pa

    if before and before.kind != "date":
        return before
    if not before and all(map(_is_series, parts)):
        top = pd.concat(parts)
        if parts[0].dtype == "category":
            return Coder("text")
        if top.dtype.kind in "buif" or _holds_times(top):
            return Coder({"b": "category", "M": "date"}.get(top.dtype.kind, "number"))
        if _holds_lists(top):
            with suppress(TypeError, ValueError):  # ragged lists, or lists of words, are text
                if width := np.array(top.dropna().tolist(), float)[0].size:
                    return Coder("vector", width)
    written = pa.concat_arrays(list(map(as_text, parts)))
    if not len(cells := _folded(written).drop_null()):
        return before or Coder("text")
    coder = _date_coder(cells, before.form)[0] if before else _text_coder(cells)
    return Coder("prose") if coder.has_words and is_prose(written, title, is_alone) else coder


def coder_again(cells: Any, title: str, before: Coder | None, is_alone: bool) -> Coder:
    """How to code new cells of a frame's column, which a fit may have coded `before`."""
    if not before or before.kind != "number":
        return find_coder([cells], before, title, is_alone)
    for coder in before, Coder("number", form="." if before.form == "," else ","):
        if not np.isnan(coder.code(cells, title)).all():
            return coder
    if len(words := _folded(as_text(cells)).drop_null()):
        raise InputError(f"column {title!r} held numbers in the fit, but has {words[0].as_py()!r}")
    return before


def are_padded(cells: Sequence[str]) -> bool:
    """Whether numbers are whole and some have leading zeros, as only codes do."""
    digits = [cell for cell in cells if cell[-1:].isdigit()]
    return all(map(str.isdigit, digits)) and any(c[0] == "0" and len(c) > 1 for c in digits)


def as_text(cells: Any) -> Any:
    """The cells as an Arrow array of text."""
    import pyarrow as pa

    if _is_series(cells):
        try:
            spelled = cells.astype("string")
        except UnicodeDecodeError:  # bytes, such as a geometry or a hash
            spelled = cells.astype(object).map(_spelled, na_action="ignore").astype("string")
        cells = pa.array(spelled, pa.string(), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _spelled(cell: Any) -> Any:
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell


def _text_coder(cells: Any) -> Coder:
    import pyarrow.compute as pc

    def all_match(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())

    readings = {mark: cells.filter(np.isfinite(to_numbers(cells, mark)[0])) for mark in ".,"}
    mark, numbers = max(readings.items(), key=lambda reading: len(reading[1]))
    fewest = _READ_FRACTION * len(cells)
    is_measured = len(numbers) >= fewest and len(numbers.unique()) > MOST_NUMBERED_LEVELS
    if is_measured or (len(numbers) and _are_numbers_and_gaps(cells, mark)):
        return Coder("text") if are_padded(numbers.to_pylist()) else Coder("number", form=mark)
    if all_match("^(true|false)$"):
        return Coder("category")
    if all_match(_LIST) and len(widths := pc.list_value_length(_items(cells)).unique()) == 1:
        return Coder("vector", widths[0].as_py())
    dates = cells.filter(pc.match_substring_regex(cells, _DATE))
    if len(dates) >= fewest:
        coder, n_read = _date_coder(dates, _ISO)
        return coder if n_read >= fewest else Coder("text")
    return Coder("text")


def _are_numbers_and_gaps(cells: Any, mark: str) -> bool:
    """Whether a file's reader would take these cells as a column of numbers."""
    if to_numbers(cells, mark)[1] is not None:
        return False
    return holds_numbers(written := cells.to_pylist()) and not are_levels(written)


def _date_coder(cells: Any, usual: str) -> tuple[Coder, int]:
    """The coder that reads most of these dates, by choice the `usual` form, and how many."""
    from pandas.tseries.api import guess_datetime_format

    forms = [usual, _ISO]
    with warnings.catch_warnings(action="ignore"):  # of a day that does not come first
        for cell in (cells[0].as_py(), cells[-1].as_py()):
            # The guess needs capitals in "May" and "AM", and fails at 12 AM.
            date = re.sub("[AP]m$", lambda mark: mark[0].upper(), cell.title())
            date = date.replace(" 12:", " 11:")
            # Dots are the mark of countries that write the day first.
            for is_day_first in ("." in date[:3], True):
                form = guess_datetime_format(date, dayfirst=is_day_first) or _ISO
                forms += [form, form.replace("%B", "%b")]  # "May" is both long and short
    counts = {
        form: int(np.isfinite(_date_codes(cells, form)).sum()) for form in dict.fromkeys(forms)
    }
    best = max(counts, key=counts.__getitem__)
    return Coder("date", form=best), counts[best]


def _folded(cells: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    folded = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKD")))
    return pc.if_else(pc.is_in(folded, pa.array(_ABSENT, folded.type)), None, folded)


def _number_codes(cells: Any) -> Array:
    import pyarrow.compute as pc

    return np.array(pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, "nan").cast("f8"))


def _word_codes(cells: Any) -> Array:
    """A word that spells a number or a truth stands for it, as it would in a column of those."""
    import pandas as pd

    words, codes = np.asarray(cells, object), _number_codes(cells)
    for word, value in _TRUTHS.items():
        codes[words == word] = value
    hashes = pd.util.hash_array(words, categorize=False) >> np.uint64(64 - _HASH_BITS)
    return np.where(np.isfinite(codes), codes, hashes)  # the code "7e912" is no infinity


def _date_codes(cells: Any, form: str) -> Array:
    import pandas as pd

    written = cells.to_pandas().str.upper()
    return _seconds(pd.to_datetime(written, format=form, errors="coerce", utc=True))


def _seconds(times: Any) -> Array:
    """A series of dates as seconds since 1970, or one of durations as seconds."""
    if times.dtype.kind == "M":
        times = times if times.dt.tz is None else times.dt.tz_convert(None)
        times = times - np.datetime64(0, "s")
    return _numbers(times.dt.total_seconds())


def _numbers(series: Any) -> Array:
    values: Array = series.to_numpy(float, na_value=np.nan)
    return values


def _vectors(series: Any, width: int, title: str) -> Array:
    values, is_present = np.full((len(series), width), np.nan), series.notna().to_numpy()
    try:
        lists = np.array(series[is_present].tolist(), float)
        values[is_present] = lists.reshape(len(lists), width)
    except (TypeError, ValueError):
        raise _uneven_lists(title, width) from None
    return values


def _items(cells: Any) -> Any:
    import pyarrow.compute as pc

    bare = pc.ascii_trim(pc.replace_substring(cells, ",", " "), "[] \n\t")
    return pc.ascii_split_whitespace(bare)


def _written_vectors(cells: Any, width: int, title: str) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    items = _items(pc.replace_substring(cells, "null", "nan"))
    if pc.list_value_length(items).unique().to_pylist() == [width]:
        with suppress(pa.ArrowInvalid):
            return np.asarray(items.flatten().cast("f8"))
    raise _uneven_lists(title, width)


def _uneven_lists(title: str, width: int) -> InputError:
    return InputError(
        f"the lists in column {title!r} differ in length; each should have {width:,} numbers"
    )


def _is_series(cells: Any) -> bool:
    return hasattr(cells, "iloc")


def _holds_times(series: Any) -> bool:
    return series.dtype.kind in "mM" and not str(series.dtype).startswith(("date32", "date64"))


def _holds_lists(series: Any) -> bool:
    return any(isinstance(cell, list | tuple | np.ndarray) for cell in series.dropna().iloc[:1])
