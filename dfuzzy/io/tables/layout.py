"""Find the samples of a text table: among titles, header, units and footer, or as ARFF says."""

import io
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise, takewhile
from statistics import median

from dfuzzy.blocks.cells import (
    UNANSWERED,
    are_levels,
    find_decimal,
    holds_numbers,
    is_number,
    is_word,
    tally,
)
from dfuzzy.blocks.coding import are_padded
from dfuzzy.blocks.texts import is_text_name
from dfuzzy.errors import InputError
from dfuzzy.io.tables.dialect import Dialect, Hints, Row, below_titles, is_sentence, of_usual_width
from dfuzzy.io.tables.table import check_width

_FOOTER_LINES = 20
_FEWEST_COMPARED_ROWS = 4
_FAR = 3  # times the range of a column
_UNITS_LABEL = re.compile(r"\W*|\W*(units?|unit[ée]s?|einheit(en)?)\W*|[(\[].*[)\]]", re.I)
_FAILED_READING = re.compile(
    r"[<>≤≥].*|#.+[!?]|n\.?d\.?|b[dq]l|lo[dq]|err(or)?|" + "|".join(UNANSWERED), re.I
)
_SUMMARY = re.compile(
    r"((grand |overall )?(totals?|sum|means?|averages?)|avg|median|m(in|ax)imum|variance"
    r"|std|st(d|andard)?\.? ?(dev(iation)?|err(or)?))\.?:?",
    re.I,
)
_SHORT_SUMMARY = re.compile(r"(s\.?[de]|sem|cv|var|min|max|range|count|n)\.?:?", re.I)
_ARFF_NUMBERS = {"numeric", "real", "integer"}
_ARFF_WEIGHT = re.compile(r"(?m),?[ \t]?\{ *[0-9.eE+-]+ *\}[ \t]*$")
_QUOTED = re.compile(r"""(?<![^\s,])(['"])((?:\\.|(?!\1)[^\\\n])*+)\1""")
_REMARK = re.compile(r"#+(?: |$)")  # and no hashtag
_QUOTED_OR_COMMENT = re.compile(_QUOTED.pattern + r"|(?<![^\s}])%.*")


@dataclass(frozen=True)
class Layout:
    """Where the samples of a text table are."""

    dialect: Dialect
    header: tuple[str, ...] | None
    first_line: int
    numeric: tuple[bool, ...]
    """Whether each column holds numbers."""
    fewest_cells: int
    """In a row. Empty columns at the right may be left off."""
    decimal: str | None = None
    has_row_names: bool = False
    notes: tuple[str, ...] = ()
    codes: tuple[int, ...] = ()
    """The columns of numbers that have leading zeros."""

    def fits(self, cells: list[str]) -> bool:
        """Whether a row is as long as a sample."""
        return len(cells) >= self.fewest_cells and not any(cells[len(self.numeric) :])


def find_layout(text: str, name: str, dialect: Dialect, hints: Hints) -> Layout:
    """Find the header, the first sample and the columns of numbers from the top of a table."""
    if not (rows := dialect.top(text, name)):
        raise InputError(f"{name} holds no rows")
    columns = list(zip(*of_usual_width(below_titles([row.cells for row in rows])), strict=True))
    filled = [at for at, cells in enumerate(columns) if any(cells)]
    measured = [at for at in filled if holds_numbers(columns[at])]
    if not measured and len(rows) < 2:
        raise InputError(f"{name} is text, but holds no rows of numbers")
    width, used_width = len(columns), filled[-1] + 1

    def lacks_first(row: Row) -> bool:
        """R leaves out the cell above the row names."""
        return len(row.cells) + 1 == width == used_width

    def aligned(row: Row) -> list[str]:
        return _padded([""] * lacks_first(row) + row.cells, width)

    header, notes = hints.header, []
    if measured:
        top, start = _find_start(rows, list(map(aligned, rows)), measured, used_width, dialect)
    elif used_width > 1:
        top, start = _find_start_of_words(list(map(aligned, rows)), used_width)
    else:
        top, start = _find_start_of_texts([" ".join(row.cells) for row in rows], hints)
        if header is None and top < start and not is_text_name(rows[top].cells[0]):
            notes.append(_header_note(rows[top]))
    samples = [_padded(row.cells, width) for row in rows[start:]]
    has_codes = measured[:1] == filled[:1] and _leads_with_codes(_select(samples, measured))
    codes = measured.pop(0) if has_codes else None

    if header is None and hints.names and set(hints.names) <= set(rows[top].cells):
        header = True
    elif header is None and top < start:
        if _has_sample_numbers(_select([aligned(rows[top]), *samples], measured)):
            raise _header_doubt(rows[top], name, "it has both words and numbers like those below")
        header = True
    elif header is not False and top == start:
        comment = _comment_header(text, dialect, rows[top].line, used_width)
        may_head = header is None and measured
        if may_head and _heads_with_numbers(rows[top:], measured, name, not comment):
            header = True
            notes.append(_header_note(rows[top]))
        elif comment:
            rows.insert(top, comment)
            header = True
            notes.append(f"column names from the comment on line {comment.line}")

    start = max(start, top + 1) if header else top
    while header and start + 1 < len(rows) and _SUMMARY.fullmatch(rows[start].cells[0]):
        start += 1
    if start >= len(rows):
        raise InputError(f"{name} holds a header, but no samples")
    if titles := [row.line for at, row in enumerate(rows[:start]) if at != top]:
        notes.append(f"skipped {lines_phrase(titles)} above the samples")

    columns = list(zip(*(_padded(row.cells, width) for row in rows[start:]), strict=True))
    repeated = aligned(rows[top]) if header else [""] * width  # by files joined end to end
    numeric = tuple(
        at != codes
        and holds_numbers(cells)
        and not are_levels([c for c in cells if c != repeated[at]])
        for at, cells in enumerate(columns)
    )
    # In a lone column, a comma before three digits is as unclear as in a CSV file.
    delimiter = dialect.delimiter if width > 1 else ","
    numbers = compress(columns, numeric)
    decimal = hints.decimal or find_decimal(numbers, delimiter, name, hints.usual_decimal)
    notes += ["one column with decimal commas"] * (width == 1 and decimal == ",")
    names = tuple(" ".join(cell.split()) for cell in aligned(rows[top])) if header else None
    has_row_names = bool(header) and lacks_first(rows[top])
    layout = Layout(dialect, names, rows[start].line, numeric, used_width, decimal, has_row_names)
    padded = tuple(at for at, cells in enumerate(columns) if numeric[at] and are_padded(cells))
    is_device = 1 < len(padded) == sum(numeric)  # some pad every measurement
    return replace(layout, notes=tuple(notes), codes=() if is_device else padded)


def find_footer(text: str, first_line: int, name: str, layout: Layout) -> list[int]:
    """The lines of the remarks, totals and statistics at the end of `text`."""

    def may_be_footer(row: Row) -> bool:
        label, *others = row.cells
        if row.line <= layout.first_line or layout.fewest_cells == 1 or not is_word(label):
            return False
        if _SUMMARY.fullmatch(label) or _SHORT_SUMMARY.fullmatch(label):
            return True
        if not any(others):  # one word alone is more likely the id of a sample without values
            return not re.fullmatch(r"\w[^ :]*", label)
        return len(row.cells) < layout.fewest_cells and not any(map(is_number, others))

    lines = list(enumerate(text.split("\n"), first_line))[-_FOOTER_LINES:]
    in_cell = max((at for at, line in lines if line.count('"') % 2), default=0)
    lines = [(at, line) for at, line in lines if at > in_cell]  # a cell may have many lines
    upwards = (row for at, line in lines[::-1] for row in layout.dialect.rows(line, name, at))
    footer = list(takewhile(may_be_footer, upwards))[::-1]
    if len(footer) == sum(bool(line.strip()) for _, line in lines):
        return []
    # "SD" or "Max" may name a sample, unless it follows a row such as "Mean".
    while footer and _SHORT_SUMMARY.fullmatch(footer[0].cells[0]):
        if [row.cells[0].lower() for row in footer[:2]] == ["min", "max"]:
            break
        del footer[0]
    return [row.line for row in footer]


def lines_phrase(lines: Sequence[int]) -> str:
    """Such as ``line 3`` or ``lines 3 to 5``."""
    return f"line {lines[0]}" if len(lines) == 1 else f"lines {min(lines)} to {max(lines)}"


def _find_start(
    rows: list[Row], aligned: list[list[str]], measured: list[int], width: int, dialect: Dialect
) -> tuple[int, int]:
    """Where a header of words is, and the first sample. Without one, both are the sample."""
    measures = _select(aligned, measured)
    numbers, words = zip(*map(tally, measures), strict=True)
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = median(below_titles(list(numbers)))

    def is_heading(at: int) -> bool:
        fits = width - 1 <= len(rows[at].cells) and filled[at] <= len(aligned[at])
        is_wide = 2 * filled[at] > width or not aligned[at][0]
        # pandas and R leave the title empty where they number the rows of a column of words.
        is_series = width == 2 and measured == [0] and rows[at].cells[0] == ""
        return fits and is_wide and (is_series or words[at] >= max(numbers[at], 1))

    def is_units(at: int) -> bool:
        has_id = 0 not in measured and not _UNITS_LABEL.fullmatch(aligned[at][0])
        is_full = len(rows[at].cells) >= width and all(measures[at])
        if numbers[at] or (has_id and is_full) or any(map(_FAILED_READING.fullmatch, measures[at])):
            return False
        return words[at] > 0 or set(aligned[at]) <= {"", "-"}

    def may_be_sample(at: int) -> bool:
        return len(rows[at].cells) >= width and not words[at] and filled[at] >= min(width, 2)

    places = range(len(rows))
    solid = next((at for at in places if numbers[at] > max(usual / 2, words[at])), len(rows))
    if headings := list(filter(is_heading, range(solid))):
        # Of two alike, the second holds units, unless spaces have cut a title into cells.
        ranked = headings[::-1] if dialect.delimiter == " " else headings
        top = max(ranked, key=lambda at: (len({*rows[at].cells, ""}), words[at]))
        return top, next((at for at in range(top + 1, solid) if not is_units(at)), solid)
    start = next((at for at in places if at == solid or may_be_sample(at)), 0)
    return start, start


def _find_start_of_words(rows: list[list[str]], width: int) -> tuple[int, int]:
    """As `_find_start`, without numbers to go by. The words of a sample recur; titles do not."""
    top = next((at for at, cells in enumerate(rows) if 2 * sum(map(bool, cells)) > width), 0)
    columns = zip(*(cells for cells in rows[top:] if cells != rows[top]), strict=True)
    n_recurring = sum(
        bool(cell) and cell in below for cell, below in zip(rows[top], columns, strict=False)
    )
    is_sample = 2 * n_recurring > width or (n_recurring and any(map(is_sentence, rows[top])))
    return top, top + (not is_sample)


def _find_start_of_texts(cells: list[str], hints: Hints) -> tuple[int, int]:
    """As `_find_start`, for one column of words. Titles are known by the name that follows them."""
    if hints.header is False:
        return 0, 0
    top = next((at for at, cell in enumerate(cells[:-1]) if not _REMARK.match(cell)), 0)
    if any(map(is_sentence, below_titles(cells))):
        above = enumerate(cells[: len(cells) - len(below_titles(cells))])
        top = next((at for at, cell in above if is_text_name(cell) and " " not in cell), top)
    return top, top + (not (is_sentence(cells[top]) or cells[top].endswith(("?", "!"))))


def _header_note(row: Row) -> str:
    return f"line {row.line} taken as the header (`header=False` keeps it)"


def _leads_with_codes(rows: list[list[str]]) -> bool:
    """Whether the first of several columns of numbers holds distinct codes, such as 01, 02, 2A."""
    if not rows or len(rows[0]) < 2:
        return False
    columns = list(zip(*rows, strict=True))
    n_numbers, n_words = tally(columns[0])
    is_padded = (any(re.match("-?0[0-9]", cell) for cell in cells) for cells in columns)
    if not next(is_padded) or len({*filter(str.isdigit, columns[0])}) < n_numbers:
        return False
    return not all(is_padded) or n_words > 0  # some devices pad every measurement


def _comment_header(text: str, dialect: Dialect, first_line: int, width: int) -> Row | None:
    """The comment just above `first_line`, if it has a name for each column."""
    above = enumerate(text.split("\n", first_line - 1)[:-1], 1)
    written = [(line, number) for number, line in above if line.strip("#-= \t")]
    for line, cells in dialect.comments(*written[-1]) if written else ():
        if cells[0].startswith("of "):  # as in "# of rooms"
            cells[0] = f"# {cells[0]}"
        is_remark = width == 1 and " " in cells[0]
        if len(cells) == width and 2 * tally(cells)[0] < width and not is_remark:
            return Row(line, cells)
    return None


def _has_sample_numbers(rows: list[list[str]]) -> bool:
    """Whether the first row has numbers, and each is like those in its column."""
    numbered = [cells for cells in zip(*rows, strict=True) if is_number(cells[0])]
    return bool(numbered) and all(
        cells[0].isdigit() in map(str.isdigit, filter(is_number, cells[1:]))
        and not _lies_far(cells)
        for cells in numbered
    )


def _heads_with_numbers(rows: list[Row], measured: list[int], name: str, may_ask: bool) -> bool:
    """Whether the first row is a header of numbers, such as years or times."""
    if len(rows) < 3:
        return False
    top, labels = rows[0].cells, [row.cells[0] for row in rows[1:]]
    first, *others = _select((_padded(row.cells, measured[-1] + 1) for row in rows), measured)
    has_names = 0 not in measured and all(labels)
    if has_names and len(top) == len(rows[1].cells) - 1 and is_number(top[0]):
        return True
    if not top[0] and (has_names or (all(map(str.isdigit, labels)) and _steps(first[1:]))):
        return True
    if not all(map(is_number, first)):
        return False

    alone_whole = _is_whole(first) and not any(map(_is_whole, others))
    sign = 1 if _steps(first) else -1
    steps = _steps(first, sign)
    alone_ordered = not any(_steps(cells, sign) for cells in others)
    # A few numbers are often in order by chance.
    fewest_steps = 1 if steps == [1] and alone_whole else 2 if _is_whole(first) else 5
    reason = None
    if len(steps) >= fewest_steps and (alone_whole or alone_ordered):
        counts_columns = len(top) > 2 and top == list(map(str, range(len(top))))
        is_regular = len(set(steps)) == 1 or len(steps) > 8
        if (counts_columns and alone_whole) or (has_names and is_regular):
            return True
        reason = "its numbers are in order like years or times"
    elif len(others) >= _FEWEST_COMPARED_ROWS:
        is_far = all(map(_lies_far, zip(first, *others, strict=True)))
        if alone_whole and (len(measured) > 1 or is_far):
            reason = "it alone holds only whole numbers"
        elif is_far and (len(measured) > 1 or has_names):
            reason = "its numbers lie far from all those below"
    if reason and may_ask:
        raise _header_doubt(rows[0], name, reason)
    return False


def _header_doubt(row: Row, name: str, reason: str) -> InputError:
    return InputError(
        f"cannot tell whether line {row.line} of {name} is a header or a sample, as {reason}; "
        "give `header=True` or `header=False`"
    )


def _is_whole(cells: list[str]) -> bool:
    return all(cell.lstrip("-").isdigit() for cell in filter(is_number, cells))


def _lies_far(column: Sequence[str]) -> bool:
    """Whether the first number of a column is far outside the range of the others."""
    if len(values := _values(filter(is_number, column))) < 2:
        return False
    low, high = min(values[1:]), max(values[1:])
    return max(low - values[0], values[0] - high) > _FAR * (high - low)


def _steps(cells: list[str], sign: int = 1) -> list[float]:
    """The steps from each number to the next, if all rise, or fall for a `sign` of -1."""
    steps = [sign * (after - before) for before, after in pairwise(_values(cells))]
    return steps if all(step > 0 for step in steps) else []


def _values(cells: Iterable[str]) -> list[float]:
    """The numbers in `cells`, if all are plain ones."""
    try:
        return [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return []


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _select(rows: Iterable[list[str]], columns: list[int]) -> list[list[str]]:
    return [[cells[at] for at in columns] for cells in rows]


def is_arff(text: str) -> bool:
    """Whether the first line that is no comment names a relation, as in Weka's format."""
    return bool(re.match(r"(?:\s*+%.*+)*+\s*+@relation", text, re.I))


def arff_layout(text: str, name: str) -> Layout:
    """Read the declarations. A nominal column counts as text, even if its classes are digits."""
    lines = io.StringIO(text)
    attributes = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.lower().startswith("@attribute"):
            attributes.append(_attribute(line, number, name))
        elif line.lower().startswith("@data") and attributes:
            break
    else:
        raise InputError(f"{name} begins as an ARFF file, but has no @attribute and @data lines")
    check_width(len(attributes), name)
    rows = _uncommented(lines.read())
    if rows.lstrip().startswith("{"):
        raise InputError(f"{name} is sparse ARFF; save it with Weka's SparseToNonSparse filter")
    header, numeric = zip(*attributes, strict=True)
    rows, n_weights = _ARFF_WEIGHT.subn("", rows)
    dialect = Dialect("," if "," in rows else " ", "'", "\\", comment="%", rewrite=_plain_arff)
    notes = ("instance weights are not used",) if n_weights else ()
    return Layout(dialect, header, number + 1, numeric, len(header), notes=notes)


def _uncommented(rows: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda it: it[0] if it[1] else "", rows) if "%" in rows else rows


def _plain_arff(rows: str) -> str:
    """The rows without their comments and weights, and with single quotes only."""
    rows = _uncommented(rows)
    rows = _ARFF_WEIGHT.sub("", rows) if "{" in rows else rows
    return _QUOTED.sub(_single_quoted, rows) if '"' in rows else rows


def _single_quoted(cell: re.Match[str]) -> str:
    return "'" + re.sub(r"(\\.)|'", lambda mark: mark[1] or "\\'", cell[2]) + "'"


def _attribute(line: str, number: int, name: str) -> tuple[str, bool]:
    words = shlex.shlex(line.replace("{", " {"), posix=True)
    words.whitespace_split, words.commenters, words.escapedquotes = True, "", "'\""
    try:
        _, title, kind = next(words), next(words), next(words)
    except (ValueError, StopIteration):
        raise InputError(f"{name} lacks the name or type of a column on line {number}") from None
    return title, re.split(r"\W", kind)[0].lower() in _ARFF_NUMBERS
