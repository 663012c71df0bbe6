"""Cut delimited text into spans that tasks read by themselves, and turn those into values."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dfuzzy._types import Array
from dfuzzy.blocks.cells import MISSING, is_word, stray_word, tally, to_numbers
from dfuzzy.errors import InputError
from dfuzzy.io.source import Source, decode, find_encoding
from dfuzzy.io.tables.dialect import Row
from dfuzzy.io.tables.layout import Layout, find_footer, lines_phrase
from dfuzzy.io.tables.table import Batch, Table, check_width, column_title

_SPAN_BYTES = 2**23  # also the limit of one line
_SAMPLE_BYTES = 2**23  # from which the encoding is chosen
_GZIP_CHUNK_BYTES = 2**27
_GZIP_BYTES = 2**31
_UTF16_UNITS = {b"\xff\xfe": "<u2", b"\xfe\xff": ">u2"}

Block = tuple[str, int]
"""Whole lines, and the number of the first."""
_SMALL_TEXT = 2**16
_MOST_TITLES = 8  # by which a repeated header is suspected
_ERROR_VALUE = re.compile(r"#N/?[A-Z]|#\S+[!?]", re.I)  # of a formula, in any language


class _Span(NamedTuple):
    offset: int
    size: int
    first_line: int


@dataclass(frozen=True)
class Spans:
    """The lines of a file that one task reads."""

    source: Source
    encoding: str
    spans: tuple[_Span, ...]

    def __iter__(self) -> Iterator[Block]:
        if Source.find(self.source.url).size != self.source.size:
            raise InputError(f"{self.source.name} has changed since it was opened")
        with self.source.open() as file:
            for span in self.spans:
                file.seek(span.offset)
                yield self.block(file.read(span.size), span.first_line)

    def block(self, content: bytes, first_line: int) -> Block:
        """Decode one span."""
        byte_order = self.source.head[:2] if self.encoding == "utf_16" else b""
        if (text := decode(byte_order + content, self.encoding)) is None:
            fault = f"it stops being text in one encoding after line {first_line}"
            raise self.source.damaged(fault)
        return text, first_line


def scan(source: Source) -> tuple[list[Spans], str, Block] | None:
    """What each task is to read, the top of the text and its end, or None if it is not text."""
    spans: list[_Span] = []
    top = sample = b""
    for span, content, codes in _cut(source):
        spans.append(span)
        top = top or content
        if len(sample) < _SAMPLE_BYTES and not content.isascii():
            # Encodings differ only beyond ASCII. The code that follows keeps such places apart.
            is_telling = codes > 127
            sample += codes[is_telling | np.r_[False, is_telling[:-1]]].tobytes()
    if not spans or (encoding := find_encoding(sample)) is None:
        return None
    # A gzip stream is reached only from its start, so its tasks each take many spans.
    step = _GZIP_CHUNK_BYTES if source.gzipped else 1
    groups = groupby(spans, key=lambda span: span.offset // step)
    parts = [Spans(source, encoding, tuple(group)) for _, group in groups]
    return parts, parts[0].block(top, 1)[0], parts[-1].block(content, span.first_line)


def _cut(source: Source) -> Iterator[tuple[_Span, bytes, Array]]:
    """Each span with its content, as bytes and as code units. A binary file has none."""
    unit = np.dtype(_UTF16_UNITS.get(source.head[:2], "u1"))
    offset, line, content = 0, 1, b""
    with source.open() as file:
        while content := content + file.read(_SPAN_BYTES - len(content)):
            codes = np.frombuffer(content, unit, len(content) // unit.itemsize)
            if not offset and not codes.all():
                return
            if len(content) < _SPAN_BYTES:
                yield _Span(offset, len(content), line), content, codes
                return
            if not len(ends := _line_ends(codes)):
                raise InputError(
                    f"line {line} of {source.name} is over the limit of {_SPAN_BYTES >> 20} MiB"
                )
            size = int(ends[-1]) * unit.itemsize
            yield _Span(offset, size, line), content[:size], codes[: ends[-1]]
            offset, line, content = offset + size, line + len(ends), content[size:]
            if source.gzipped and offset > _GZIP_BYTES:
                raise InputError(
                    f"{source.name} expands past the limit of {_GZIP_BYTES / 2**30:g} GiB for one "
                    "compressed table; unpack it with gunzip, or save it as Parquet"
                )


def _line_ends(codes: Array) -> Array:
    """The place after each line, up to the last that does not end between quotes."""
    ends = np.flatnonzero(codes == ord("\n"))
    if not len(ends):
        ends = np.flatnonzero(codes[:-1] == ord("\r"))
    unquoted = np.flatnonzero(np.searchsorted(np.flatnonzero(codes == ord('"')), ends) % 2 == 0)
    return (ends[: unquoted[-1] + 1] if len(unquoted) else ends) + 1


def text_table(name: str, layout: Layout, parts: Sequence[Iterable[Block]], end: Block) -> Table:
    """The table whose tasks each read one of `parts`. Its footer is looked for in `end`."""
    footer = find_footer(*end, name, layout)
    chunks = [_TextChunk(name, layout, min(footer, default=None), blocks) for blocks in parts]
    dtypes = tuple(np.dtype(float) if numeric else None for numeric in layout.numeric)
    below = [f"skipped {lines_phrase(footer)} below the samples"] if footer else []
    index = 0 if layout.has_row_names else None
    kinds = dict.fromkeys(layout.codes, "text")
    return Table(name, layout.header, dtypes, chunks, index, (*layout.notes, *below), kinds=kinds)


@dataclass(frozen=True)
class _TextChunk:
    name: str
    layout: Layout
    footer_line: int | None
    blocks: Iterable[Block]

    def batches(self, numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Batch]:
        for text, first_line in self.blocks:
            marked = self._marked_samples(text, first_line)
            start = max(self.layout.first_line - first_line, 0)
            stop = self.footer_line and max(self.footer_line - first_line, 0)
            body = "\n".join(text.split("\n")[start:stop]) if start or self.footer_line else text
            batch = self._plain_batch(body, numbers, texts)
            if batch is None:
                rows = list(self._samples(body, first_line + start))
                batch = self._careful_batch(rows, numbers, texts)
                marked -= {row.line for row in rows}
            yield batch._replace(n_commented=len(marked))

    def _marked_samples(self, text: str, first_line: int) -> set[int]:
        """The numbers of the lines that start with ``#``, but otherwise look like samples."""
        found = set()
        for line, cells in self.layout.dialect.comments(text, first_line):
            n_numbers, n_words = tally(compress(cells, self.layout.numeric))
            if self.layout.fits(cells) and n_numbers and not n_words:
                found.add(line)
        return found

    def _samples(self, text: str, first_line: int) -> Iterator[Row]:
        layout, width = self.layout, len(self.layout.numeric)
        header = list(layout.header or ())
        # Files joined end to end repeat the header, but one of numbers may equal a sample.
        may_repeat = any(map(is_word, compress(header, layout.numeric)))
        may_repeat |= width > 1 and not any(layout.numeric)
        for line, cells in layout.dialect.rows(text, self.name, first_line):
            fits = layout.fits(cells)
            is_marked = cells[0].startswith("#") and not _ERROR_VALUE.fullmatch(cells[0])
            if (is_marked and (layout.numeric[0] or not fits)) or (may_repeat and cells == header):
                continue
            if not fits:
                check_width(len(cells), self.name)
                raise InputError(
                    f"{self.name} has {len(cells):,} values on line {line}, "
                    f"but {width:,} on most lines"
                )
            yield Row(line, cells + [""] * (width - len(cells)))

    def _careful_batch(
        self, rows: list[Row], numbers: Sequence[int], texts: Sequence[int]
    ) -> Batch:
        """Read numbers however they are spelled, and name the line of a cell that is none."""
        layout = self.layout
        cells = pa.array([row.cells[at] for row in rows for at in numbers], pa.string())
        values, word = to_numbers(cells, layout.decimal or ".")
        if word is not None:
            row, column = rows[word // len(numbers)], numbers[word % len(numbers)]
            may_be_header = row.line == layout.first_line and not layout.header
            advice = "; if that line is a header, give `header=True`" if may_be_header else ""
            title = column_title(layout.header, column)
            raise stray_word(self.name, f"on line {row.line}", title, row.cells[column], advice)
        columns = [pa.array([row.cells[at] for row in rows], pa.string()) for at in texts]
        return Batch(values.reshape(len(rows), len(numbers)), columns)

    def _plain_batch(self, text: str, numbers: Sequence[int], texts: Sequence[int]) -> Batch | None:
        """Read lines that need no care with Arrow, which is several times faster."""
        dialect, header = self.layout.dialect, self.layout.header
        decimal = self.layout.decimal or "."
        if len(text) <= _SMALL_TEXT or not (numbers or texts) or not dialect.delimiter.isascii():
            return None
        marks = ["#", "%", "\\", "```", f" {dialect.quote}", f"{dialect.quote} "]
        marks += ["\t", "  "] if dialect.delimiter == " " else []
        text, titles = dialect.rewrite(text), list(filter(is_word, header or ()))[:_MOST_TITLES]
        if any(mark in text for mark in marks) or (titles and all(t in text for t in titles)):
            return None
        names = list(map(str, range(len(self.layout.numeric))))
        types = {names[at]: pa.float64() for at in numbers}
        types |= {names[at]: pa.string() for at in texts}
        content = text.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=len(content) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.quote),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[*MISSING, *map(str.upper, MISSING)],
                    decimal_point=decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != content.rstrip().count(b"\n") + 1:
            return None
        values = np.empty((len(numbers), len(table)))
        for place, at in enumerate(numbers):
            column = table[names[at]]
            values[place], word = to_numbers(column, decimal) if at in texts else (column, None)
            if word is not None:
                return None
        columns = [pc.utf8_trim_whitespace(table[names[at]]).combine_chunks() for at in texts]
        may_be_empty = np.isnan(values).all(axis=0)
        for cells in columns if may_be_empty.any() else ():
            may_be_empty &= np.asarray(pc.equal(cells, ""))
        return None if may_be_empty.any() else Batch(values.T, columns)
