"""Split lines of text into cells, and find from the first lines how a file is to be split."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mode
from typing import NamedTuple, TypeVar

from dfuzzy.blocks.cells import is_number, is_word
from dfuzzy.blocks.texts import is_text_name
from dfuzzy.errors import InputError
from dfuzzy.io.tables.table import TOP_ROWS, check_width

_DELIMITERS = "\t;|, "
_FEWEST_TOP_ROWS = 8
_TOP_CELLS = 50_000
_TITLE_ROWS = 10
_QUOTED_LINE = re.compile(r'(?m)^"((?:[^"\n]|"")*+)"$')
_PARTED = re.compile(r"[,;|\t](?! [^\W\d])")  # unlike "Weight, kg"
_SENTENCE = re.compile(r"[^\W\d]([ \xa0][^\s\d,;|]+){3}|[\u0e00-\u0e7f\u3040-\u9fff]{10}")
_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+)+\W*")
_FENCE = r"```\w*\s*$"
_NO_DELIMITER, _NO_QUOTE = "\x1e", "\x1f"
_TELLING_ROWS = 30  # among so many long fractions, one nearly always starts with 0

_Item = TypeVar("_Item")


class Hints(NamedTuple):
    """What the user, or an earlier table, says about the form of this one."""

    header: bool | None
    delimiter: str | None
    decimal: str | None
    names: Sequence[str]
    """Of the earlier columns."""
    usual_decimal: str | None = None
    """The earlier decimal mark, which counts only where this table does not show its own."""


class Row(NamedTuple):
    line: int
    """Where it begins, from 1."""
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """How lines are split into cells. A space as the delimiter means runs of spaces and tabs."""

    delimiter: str = ","
    quote: str = '"'
    escape: str | None = None
    comment: str = rf"# (?!\d+ *[,;|\t])|##|#$|{_FENCE}"
    """How a comment starts. A cell such as ``# 12`` may be an id."""
    rewrite: Callable[[str], str] = str
    """Turns whole lines into plain delimited ones."""

    def rows(self, text: str, name: str, first_line: int = 1) -> Iterator[Row]:
        """The rows of `text` that are neither empty nor comments."""
        is_comment = re.compile(rf"\s*(?:{self.comment})").match
        lines: Iterator[str] = map(self.rewrite, io.StringIO(text))
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        line, last = first_line, ""

        def uncommented() -> Iterator[str]:
            nonlocal last
            for number, last in enumerate(lines, first_line):
                yield "" if number == line and is_comment(last) else last  # not within a cell

        reader = csv.reader(
            uncommented(),
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        try:
            for record in reader:
                cells = list(map(str.strip, record))
                if first_line + reader.line_num > line + 1 and self._swallowed_rows(cells):
                    raise InputError(f"{name} has an unclosed quote on line {line}")
                if any(cells) or (self == _TEXTS and last.rstrip() == '""'):
                    yield Row(line, cells)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{name} cannot be read from line {line}: {error}") from None

    def top(self, text: str, name: str) -> list[Row]:
        """As many of the first rows as it takes to judge a table."""
        rows: list[Row] = []
        n_cells = 0
        for row in islice(self.rows(text, name), TOP_ROWS):
            check_width(len(row.cells), name)
            rows.append(row)
            n_cells += len(row.cells)
            if n_cells > _TOP_CELLS and len(rows) >= _FEWEST_TOP_ROWS:
                break
        return rows

    def comments(self, text: str, first_line: int) -> Iterator[Row]:
        """The cells that follow the ``#`` of each line that starts with one."""
        for number, line in enumerate(text.split("\n") if "#" in text else (), first_line):
            if mark := re.match(r"\s*#+ *", line):
                with suppress(InputError):
                    yield from self.rows(line[mark.end() :], "a comment", number)

    def _swallowed_rows(self, cells: list[str]) -> bool:
        """Whether a cell of several lines holds what looks like further rows."""
        later = [line for cell in cells for line in cell.split("\n")[1:] if line.strip()]
        split = (line.split(self.delimiter) for line in later)
        n_like_rows = sum(
            len(parts) >= max(len(cells), 2) and 2 * sum(map(is_number, parts)) >= len(parts)
            for parts in split
        )
        return n_like_rows > sum(map(is_sentence, later))  # a document may have such a line


_TEXTS = Dialect(_NO_DELIMITER, comment=_FENCE)
"""One column of texts, in which no tab, comma or # means anything."""
_LINES = replace(_TEXTS, quote=_NO_QUOTE)
"""The same, where no quote does either."""


def find_dialect(text: str, name: str, hints: Hints) -> Dialect:
    """The way of splitting `text` that gives the most rows of one length that hold numbers."""
    top, delimiter = text[: 2**20], hints.delimiter
    lines = [line for line in map(str.strip, top.splitlines()[:TOP_ROWS]) if line]
    quoted = re.search(r"""(?m)(?:^|[,;\t])'[^'\n]*'(?:$|[,;\t])""", top) and '"' not in top
    marks = [mark for mark in _DELIMITERS if mark in top or (mark == " " and "\t" in top)]
    if hints.decimal == "," and '"' not in top:
        marks = [mark for mark in marks if mark != ","]
    dialects = [Dialect(mark, "'" if quoted else '"') for mark in delimiter or marks]
    inner = _QUOTED_LINE.findall("\n".join(lines))
    if 2 * len(inner) > len(lines) and (delimiter or any(map(_has_cells, inner))):
        dialects += [replace(dialect, rewrite=_unquoted) for dialect in dialects]
    single_column = Dialect("\t")
    lone = _TEXTS if re.search('(?m)^"', text) and _is_well_quoted(_TEXTS, text) else _LINES
    if not delimiter and _holds_prose(lone, text, name):
        if "\t" in marks and not _is_well_quoted(single_column, text):  # as corpora often are
            dialects[0] = replace(single_column, quote=_NO_QUOTE)
        if (
            is_text_name(lines[0]) and " " not in lines[0]
        ):  # so spaces part no columns, though all lines be alike
            dialects = [one for one in dialects if one.delimiter != " "]
        parting = [one for one in dialects if _parts_rows(one, text, name)]
        if not parting and (is_sentence(lines[0]) or not _has_cells(lines[0])):
            return lone
        dialects = parting or [one for one in dialects if one.delimiter != " "]
        if len(parting) == 1:
            return parting[0]
    dialects = dialects if delimiter else [single_column, *dialects]
    best = max(dialects, key=lambda dialect: _merit(dialect, text, name))
    # Among words, spaces may cut a number out of "18 to 24", which is no sign of a table.
    if not delimiter and (best.delimiter == " " or not _merit(best, text, name)[0]):
        widths = {one: _width_of_words(one, text, name) for one in dialects if one.delimiter != " "}
        if widths[widest := max(widths, key=widths.__getitem__)] > 1:
            return widest
    if delimiter or best not in (single_column, Dialect(",")) or "\t" in "".join(lines):
        return best
    if "," not in marks or not any(line.count(",") == 1 and is_number(line) for line in lines):
        return best
    return single_column if _is_one_column(lines, name, hints) else Dialect(",")


def is_sentence(line: str) -> bool:
    """Whether `line` has a run of several words with only spaces between them."""
    return bool(_SENTENCE.search(line))


def _holds_prose(lone: Dialect, text: str, name: str) -> bool:
    """Whether most rows at the top have a sentence in them, or are a phrase."""
    rows = [" ".join(cells) for cells in _top_cells(lone, text, name)]
    return 2 * sum(bool(is_sentence(row) or _WORDS.fullmatch(row)) for row in rows) > len(rows)


def _parts_rows(dialect: Dialect, text: str, name: str) -> bool:
    """Whether it cuts rows more evenly than the punctuation of sentences would."""
    if not (body := below_titles(_top_cells(dialect, text, name))):
        return False
    full, least = of_usual_width(body), 1 if dialect.delimiter == " " else 3 / 4
    return len(full[0]) > 1 and len(full) >= least * len(body)


def _is_well_quoted(dialect: Dialect, text: str) -> bool:
    """Whether each cell that begins with a quote ends with one."""
    cell = rf'(?:"(?:[^"]++|"")*+" *+|[^"{dialect.delimiter}\n][^{dialect.delimiter}\n]*+)?+'
    return '"' not in text or bool(
        re.fullmatch(rf"(?:{cell}(?:[{dialect.delimiter}\n]|\Z))*+", text)
    )


def _unquoted(text: str) -> str:
    """Undo the quotes of a spreadsheet that held each line in one cell."""
    return _QUOTED_LINE.sub(lambda line: line[1].replace('""', '"'), text)


def _has_cells(line: str) -> bool:
    return is_word(line) and bool(_PARTED.search(re.sub('"[^"]*"', "", line)))


def _is_one_column(lines: list[str], name: str, hints: Hints) -> bool:
    """Whether lines such as ``1,5`` each hold one number rather than two.

    A header of one name shows that they do, and so does a later line without a comma. If nothing
    shows it, only whole numbers of varying widths are clearly two columns.
    """
    is_named = is_word(lines[0]) and not lines[0].startswith("#")
    has_header = is_named and not re.match('[^"].*,', lines[0])
    # Below a lone name, "<0,5" is a fault of that column. Without one, "01,5" is no number.
    rest = [line for line in lines if not (has_header and re.fullmatch("[^,]*,[0-9]+", line))]
    if any("," in line and (_has_cells(line) or re.match("0[0-9]", line)) for line in rest):
        return False
    first, *later = values = [line for line in lines if not is_word(line)]
    wholes, fractions = zip(*re.findall(r"(.*?),([0-9]+)", "\n".join(values)), strict=True)
    has_bare = any("," not in line for line in later)
    widths = set(map(len, fractions))
    if hints.decimal == "." or any(re.search(r",.*[.,]", line) for line in values):  # thousands?
        return widths == {3} and (has_bare or has_header)
    is_padded = any(re.match("0[0-9]", cell) for cell in fractions)
    if hints.decimal or "-0" in wholes or (has_bare and has_header):
        return True
    if is_padded and (is_named or has_bare):
        return True
    count = int(first) if first.isdecimal() and not (has_bare or is_padded) else -1
    if count == len(later) or count > len(later) > TOP_ROWS / 2:  # of the rows that follow
        return False
    # A program writes either a fixed number of decimals, or none that ends in 0.
    is_fixed = len(widths) == 1 and len(fractions) == len(values)
    is_regular = is_fixed or not any(cell.endswith("0") for cell in fractions)
    if has_header or has_bare:
        has_row_names = not has_bare and all(at == str(n) for n, at in enumerate(wholes, 1))
        lacks_zeros = min(widths) > 1 and len(fractions) >= _TELLING_ROWS
        if is_regular and not (has_row_names or lacks_zeros):
            return True
    elif not (is_padded or (is_fixed and later) or (is_regular and "," not in first)):
        return is_regular and hints.usual_decimal == ","
    if hints.usual_decimal or len(hints.names) > 1:
        return hints.usual_decimal == "," and len(hints.names) < 2
    raise InputError(
        f"cannot tell whether the commas of {name} part columns or mark decimals; "
        'give `delimiter=","` for two columns or `decimal=","` for one'
    )


def _top_cells(dialect: Dialect, text: str, name: str) -> list[list[str]]:
    try:
        return [row.cells for row in dialect.top(text, name)]
    except InputError:  # if this is the delimiter after all, the fault is reported later
        first_lines = "\n".join(text[: 2**16].replace(dialect.quote, "").splitlines()[:100])
        return [line.split(dialect.delimiter) for line in first_lines.split("\n")]


def _merit(dialect: Dialect, text: str, name: str) -> tuple[float, bool, bool, int]:
    if not (body := below_titles(_top_cells(dialect, text, name))):
        return 0, False, False, 0
    full = of_usual_width(body)
    digits = [sum(map(len, filter(is_number, cells))) for cells in full]
    fraction, is_split = sum(map(bool, digits)) / len(body), len(full[0]) > 1
    # Commas and spaces also stand inside numbers and names, which the others seldom do.
    return fraction, is_split, is_split and dialect.delimiter not in ", ", sum(digits)


def _width_of_words(dialect: Dialect, text: str, name: str) -> int:
    """The one width of all rows, if they begin with a row of words alone; or else 0."""
    with suppress(InputError):
        rows = [row.cells for row in dialect.top(text, name)]
        if len(widths := set(map(len, below_titles(rows)))) == 1:
            first = next(cells for cells in rows if len(cells) in widths)
            return 0 if any(map(is_number, " ".join(first).split())) else len(first)
    return 0


def below_titles(rows: list[_Item]) -> list[_Item]:
    """The rows that are unlikely to be titles or a header."""
    return rows[min(len(rows) // 2, max(_TITLE_ROWS, len(rows) // 10)) :]


def of_usual_width(rows: list[list[str]]) -> list[list[str]]:
    """The rows that have the most common number of cells."""
    width = mode(map(len, rows))
    return [cells for cells in rows if len(cells) == width]
