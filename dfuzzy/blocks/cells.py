"""What the text of a cell means: a number, a missing value or a word."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError

_DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_ABSENT = {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "none", "null", "\\n"}
_FORMULA_ERRORS = (  # in English, German, French, Spanish, Italian, Portuguese and Dutch
    "#n/a #div/0! #value! #ref! #num! #name? #null! #spill! #calc! #error! #nv #wert! #bezug! "
    "#zahl! #valeur! #nombre! #nom? #nul! #n/d #¡div/0! #¡valor! #¡ref! #¡num! #¿nombre? #¡nulo! "
    "#valore! #rif! #nome? #nullo! #valor! #núm! #nulo! #n/b #deel/0! #waarde! #verw! #getal! "
    "#naam? #leeg!"
)
MISSING = {"", "?", ".", *_DASHES, *_ABSENT, *_FORMULA_ERRORS.split()}
"""In lower case."""
UNANSWERED = {
    *("unknown", "missing", "undefined", "refused", "don't know", "no answer", "no data"),
    *(f"not {word}" for word in ("applicable", "available", "known", "recorded", "stated")),
}
"""Gaps among numbers. They do not show a column to hold numbers, as they may be levels too."""
MOST_NUMBERED_LEVELS = 12  # in a category such as 1, 2, "3+"
_FEWEST_REPEATS = 3
_MINUS = "\N{MINUS SIGN}"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_GAPS = f"{_SPACES}'\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCIES = "$€£¥"
_THOUSANDS = {".": ",", ",": "."}


def _number_pattern(decimal: str) -> str:
    whole = f"(?:[1-9][0-9]{{0,2}}(?:[{_THOUSANDS[decimal]}{_GAPS}][0-9]{{3}})+|[0-9]+)"
    fraction = r"\.[0-9]*" if decimal == "." else ",[0-9]+"
    digits = f"(?:{whole}(?:{fraction})?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    sign, before = f"[-+{_MINUS}]", f"[{_CURRENCIES}][{_SPACES}]?"
    after = f"[{_SPACES}]?[%{_CURRENCIES}]"
    signed = f"(?:{sign}?(?:{before})?|{before}{sign}){digits}(?:{after})?"
    as_in_accounts = rf"\((?:{before})?{digits}\)|{digits}-"
    # Fortran drops the letter of a long exponent. Ids and ranges lack the mark or the sign.
    fortran = f"(?:[0-9]+{fraction}|[{decimal}][0-9]+)[dD][-+]?[0-9]+|[0-9]+[dD][-+][0-9]{{2,}}"
    fortran += f"|[0-9]?[{decimal}][0-9]{{3,}}[-+][1-3][0-9]{{2}}"
    return f"{signed}|{as_in_accounts}|{sign}?(?:{fortran}|(?i:inf|infinity))"


_NUMBERS = {decimal: re.compile(_number_pattern(decimal)) for decimal in ".,"}


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with either decimal mark.

    >>> [is_number(cell) for cell in ("-1,5", "1,234.5", "15min", "NA")]
    [True, True, False, False]
    """
    return bool(_NUMBERS["."].fullmatch(cell) or _NUMBERS[","].fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether `cell` is neither a number nor missing."""
    return cell.lower() not in MISSING and not is_number(cell)


def tally(cells: Iterable[str]) -> tuple[int, int]:
    """How many of `cells` are numbers, and how many are words."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    n_numbers = sum(map(is_number, filled))
    return n_numbers, len(filled) - n_numbers


def holds_numbers(cells: Iterable[str]) -> bool:
    """Whether a column is one of numbers, in which a word is then a gap or a fault."""
    n_numbers, n_words = tally(cells)
    return n_numbers >= n_words


def are_levels(cells: Sequence[str]) -> bool:
    """Whether a few whole numbers and a word that recurs are the levels of a category.

    >>> are_levels(["1", "2", "3+"] * 3), are_levels(["1", "2", "1", "2", "oops"])
    (True, False)
    """
    if len(levels := set(cells)) > MOST_NUMBERED_LEVELS:
        return False
    recurs = any(cells.count(word) >= _FEWEST_REPEATS for word in filter(is_word, levels))
    return recurs and all(map(str.isdigit, filter(is_number, levels)))


def find_decimal(
    columns: Iterable[Sequence[str]], delimiter: str, name: str, usual: str | None
) -> str | None:
    """The decimal mark of these columns of numbers, or the `usual` one if they do not show it."""
    votes = dict.fromkeys(".,", 0)
    unclear, beside_integers = "", False
    for column in columns:
        for cell in column:
            if "." in cell or "," in cell:
                fitting = [mark for mark in ".," if _NUMBERS[mark].fullmatch(cell)]
                if len(fitting) == 1:
                    votes[fitting[0]] += 1
                elif fitting:
                    unclear = cell
        if unclear in column and not beside_integers:
            beside_integers = bool(unclear) and any(map(str.isdigit, column))
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if not unclear:
        return usual
    # Every mark has three digits after it, as one between thousands would.
    mark = "," if "," in unclear else "."
    # Such a delimiter suggests another program than wrote the earlier file.
    is_foreign = (usual, delimiter) in ((",", ","), (".", ";"))
    if usual and (usual == mark or not is_foreign):
        return usual
    if usual or mark == delimiter or (beside_integers and (mark == "," or delimiter == ";")):
        raise InputError(
            f"cannot tell whether the {mark!r} of {unclear!r} in {name} marks decimals or "
            'thousands; give `decimal="."` or `decimal=","`'
        )
    return mark


def to_numbers(cells: Any, decimal: str) -> tuple[Array, int | None]:
    """The values of an Arrow array of text, and the position of its first word if it has one."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING | UNANSWERED))
    is_valid = pc.match_substring_regex(cells, f"^(?:{_NUMBERS[decimal].pattern})$")
    first_word = pc.index(pc.or_(is_missing, is_valid), False).as_py()
    ornaments = f"[{_THOUSANDS[decimal]}{_GAPS}{_CURRENCIES}%]"
    bare = pc.replace_substring_regex(pc.if_else(is_valid, cells, "nan"), ornaments, "")
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    bare = pc.replace_substring(pc.replace_substring(bare, _MINUS, "-"), ",", ".")
    bare = pc.replace_substring_regex(bare, r"[dD]|([0-9])([-+])", r"\1e\2")
    values = np.asarray(bare.cast(pa.float64()))
    values = np.where(np.asarray(pc.ends_with(cells, "%")), values / 100, values)
    return values, None if first_word < 0 else first_word


def stray_word(name: str, place: str, column: str, cell: str, advice: str = "") -> InputError:
    """The error for a word in a column of numbers."""
    return InputError(
        f"{name} has {cell[:40]!r} {place}, column {column}, where a number should be; "
        f"correct it, or name the column with `drop` or `id_column`{advice}"
    )
