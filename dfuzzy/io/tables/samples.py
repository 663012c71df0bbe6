"""Decide which columns of a table are the samples, their ids and their labels."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.base import compute
from dask.delayed import delayed

from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.blocks.cells import MISSING
from dfuzzy.blocks.coding import Coder, as_text, find_coder, judged_cells
from dfuzzy.blocks.inputs import Placement, RawTable
from dfuzzy.blocks.tasks import current_get
from dfuzzy.errors import InputError
from dfuzzy.io.options import Options, find_columns, find_roles, lacks_columns, listing
from dfuzzy.io.tables.reading import opaque, unread, without_infinity
from dfuzzy.io.tables.table import Batch, Chunk, Table, column_title
from dfuzzy.progress import logger
from dfuzzy.solvers.tables.kinds import CLASS_NAME, ID_NAME

_SERIAL_NAME = re.compile(r"(.*[\W_])?(code|number|num|n[or]\.?|key|sample|subject|patient)", re.I)
_PLAIN_WORD = r".*(ac|lip|pa|flu|liqu|sol|hum|gr|val|cov|rap|er?o|no|llo)id$"
_RUN_ON_ID = re.compile(rf"(?!{_PLAIN_WORD}).{{3,}}id", re.I)
"""Such as ``customerid``, but not ``lipid``."""
_MONTH_NAME = re.compile(r"month|period|date|y_?m", re.I)
_NO_NAME = r"(?is)^(\[.*\]|\(.*,.*\)|\{.*[:,].*\}|true|false)$"
_FEWEST_COUNTED_ROWS = 5
_FEWEST_SHUFFLED_ROWS = 10
_MOST_WATCHED = 8
_JUDGED_CHUNKS = 8
_MOST_CLASSES = 20
_DISTINCT_FRACTION = 0.9
_ID_MAGNITUDE = 100  # times every other value of the table


class _Reason(StrEnum):
    """Why a column is not among the numbers."""

    TEXT = "text"
    DATES = "dates"
    EMPTY = "empty"
    IDS = "like ids"
    CLASSES = "like classes"
    NOT_CHOSEN = "not chosen"
    DROPPED = "as asked"


@dataclass(frozen=True)
class _Asked:
    """The columns that a `_Survey` is about. Those `watched` are places in `numbers`."""

    numbers: list[int]
    texts: list[int]
    watched: list[int]
    judged: list[int]
    if_whole: int | None
    """One of `texts`, which is of no use once it has a fraction."""

    @property
    def standing(self) -> list[int]:
        """Those that are read as they stand."""
        return list(dict.fromkeys(self.texts + self.judged))


@dataclass(frozen=True)
class _Survey:
    """What one pass finds in some rows. The arrays have an entry for each column of numbers."""

    n_rows: int
    n_missing: Array
    is_whole: Array
    is_date: Array
    largest: Array
    first: Array
    counts_rows: Array
    """Whether each value is one more than the last."""
    counts_down: Array
    watched: list[list[Array]]
    """The whole numbers of the few columns that may hold ids or classes."""
    texts: list[list[Any]]
    """Runs of cells, `_packed`."""
    judged: dict[int, list[Any]]
    """Some cells of each column that holds no numbers, by which to tell what it does hold."""
    n_commented: int

    @classmethod
    def of(cls, batch: Batch, asked: _Asked) -> _Survey:
        cells = dict(zip(asked.standing, batch.texts, strict=True))
        values, is_missing = batch.values, np.isnan(batch.values)
        is_whole = (is_missing | (values == np.rint(values))).all(axis=0)
        largest = np.fmax.reduce(np.abs(values), axis=0, initial=0)
        is_date = (largest < 1e5) & ~(values > 0).any(axis=0)  # these rows may all have no date
        is_long = is_whole & (largest > 1e5) & (largest < 1e17)
        is_date[is_long] = _are_dates(values[:, is_long]).all(axis=0)
        useless = asked.if_whole
        if useless is not None and is_whole[asked.numbers.index(useless)]:
            useless = None
        return cls(
            len(values),
            is_missing.sum(axis=0),
            is_whole,
            is_date,
            largest,
            values[0].copy(),
            (values[1:] == values[:-1] + 1).all(axis=0),
            (values[1:] == values[:-1] - 1).all(axis=0),
            [[_narrowed(values[~is_missing[:, at] & is_whole[at], at]) for at in asked.watched]],
            [[] if at == useless else [_packed(as_text(cells[at]))] for at in asked.texts],
            {at: [judged_cells(cells[at])] for at in asked.judged},
            batch.n_commented,
        )

    def then(self, later: _Survey) -> _Survey:
        return _Survey(
            self.n_rows + later.n_rows,
            self.n_missing + later.n_missing,
            self.is_whole & later.is_whole,
            self.is_date & later.is_date,
            np.maximum(self.largest, later.largest),
            self.first,
            self.counts_rows & later.counts_rows & (later.first == self.first + self.n_rows),
            self.counts_down & later.counts_down & (later.first == self.first - self.n_rows),
            self.watched + later.watched,
            [mine + theirs for mine, theirs in zip(self.texts, later.texts, strict=True)],
            self.judged | {at: self.judged.get(at, []) + new for at, new in later.judged.items()},
            self.n_commented + later.n_commented,
        )


def _narrowed(whole: Array) -> Array:
    """Whole numbers in less room, if they and their differences fit."""
    return whole.astype(np.int16) if np.abs(whole).max(initial=0) < 2**14 else whole


def _packed(cells: Any) -> Any:
    """Text in a byte a cell, if it has few different ones."""
    coded = cells.dictionary_encode()
    is_few = len(coded.dictionary) < 2**7
    return coded.cast(pa.dictionary(pa.int8(), cells.type)) if is_few else cells


def _unpacked(runs: list[Any]) -> Any:
    return pa.chunked_array([run.cast(pa.string()) for run in runs])


def table_samples(table: Table, options: Options, known: Mapping[int, Coder]) -> Samples:
    """Check every number of `table` in one pass, and return its samples, which are read lazily.

    The `known` columns are taken as those of earlier samples were, whatever they look like here.
    """
    header, width = table.header, len(table.dtypes)
    chosen, dropped, id_at, label = find_roles(options, header, width, table.name)
    taken = {*dropped, label, id_at}
    if id_at is None and table.index not in {*taken, *chosen}:
        id_at = table.index
    taken.add(id_at)
    free = [at for at in range(width) if at not in taken]
    wanted = [
        at
        for at in chosen or table.order or free
        if at not in taken or (chosen and at == id_at and at in known)
    ]
    takes_words = not (options.get("transpose") or "image_shape" in options)
    others = {
        at
        for at in wanted
        if (known[at].kind != "number" if at in known else table.dtypes[at] is None)
        and (takes_words or not chosen)
    }
    numbers = [at for at in (wanted if chosen else free) if at not in others]
    if not (wanted if takes_words else numbers):
        raise InputError(f"{table.name} has no column of numbers left to cluster")

    # The text of each column that may turn out to name the rows is kept as the pass goes by.
    named = [at for at in free if header and ID_NAME.fullmatch(header[at])]
    named += [at for at in free if header and _RUN_ON_ID.fullmatch(header[at])]
    worded = [at for at in free if table.dtypes[at] is None and at not in chosen][:1]
    suspects = [at for at in (*named[:_MOST_WATCHED], *free[:1]) if at not in chosen]
    kept = list({at for at in (label, id_at, *worded, *suspects) if at is not None})
    if_whole = next((at for at in suspects if at in numbers and at not in (*named, *worded)), None)
    sizes, survey = _survey(table, numbers, kept, sorted(others) if takes_words else [], if_whole)
    runs = dict(zip(kept, survey.texts, strict=True))
    texts = cache(lambda at: _unpacked(runs[at]))

    reasons = {at: _Reason.TEXT for at in free if table.dtypes[at] is None and not chosen}
    notes = list(table.notes)
    if count := survey.n_commented:
        notes.append(f"skipped {count:,} row{'s' * (count > 1)} of numbers marked with #")
    if not chosen:
        unfit, doubts = _unfit_columns(table, numbers, survey)
        reasons, notes = reasons | unfit, notes + doubts
    places = [place for place, at in enumerate(numbers) if at not in reasons]
    coders = {
        at: _coder(cells, known.get(at), header[at] if header else "", len(wanted) == 1)
        for at, cells in survey.judged.items()
    }
    if id_at is None and free:
        leading = next((at for at in free if reasons.get(at) != _Reason.EMPTY), None)
        fit = [at for at in worded if at == leading]
        fit += [
            at for at in suspects if reasons.get(at) in (_Reason.TEXT, _Reason.DATES, _Reason.IDS)
        ]
        fit += [at for at in suspects if chosen and at in named]
        # pandas and R leave the title of their row names empty.
        titled = [at for at in fit if at in named or (header and not header[at])]
        prose = [at for at, coder in coders.items() if coder.kind == "prose"]
        fit = [at for at in fit if at in titled or (at not in prose and _can_name_rows(runs[at]))]
        id_at = min(fit, key=lambda at: _repeats(texts(at)), default=None)
        # Dates, or words that repeat, may name the rows and yet tell something about them.
        if id_at is not None and id_at in wanted:
            kind = coders[id_at].kind if id_at in coders else reasons[id_at]
            tells = kind in ("date", _Reason.DATES) or (id_at in coders and _repeats(texts(id_at)))
            if id_at in titled or not tells:
                wanted.remove(id_at)
    features = [numbers[place] for place in places]
    wanted = [at for at in wanted if reasons.get(at) != _Reason.EMPTY] if takes_words else features
    if all(reasons.get(at) in (_Reason.IDS, _Reason.CLASSES) for at in wanted):
        unfit_kinds = "empty" if takes_words else "empty, text, dates"
        raise InputError(
            f"every column of {table.name} is {unfit_kinds} or like an id; choose with `columns`"
        )
    kinds = {**table.kinds, **{at: "identifier" for at in wanted if reasons.get(at) == _Reason.IDS}}
    if takes_words:
        reasons = {
            at: why for at, why in reasons.items() if why not in (_Reason.TEXT, _Reason.DATES)
        }
    if absent := [at for at in sorted(table.lacking) if at in (*features, *known, label)]:
        name = table.lacking[absent[0]]
        titles = [column_title(header, at) for at in absent if table.lacking[at] == name]
        raise lacks_columns(name, titles)
    if id_at is not None and id_at in table.lacking and texts(id_at).null_count:
        logger.warning("ids are left out, because only some of the inputs have them")
        id_at = None
    if chosen:
        reasons = dict.fromkeys(sorted(set(free) - set(wanted)), _Reason.NOT_CHOSEN)
    notes += _notes(table, id_at, label, reasons | dict.fromkeys(dropped, _Reason.DROPPED))
    n_missing = int(survey.n_missing[places].sum())
    notes += [f"{n_missing:,} missing cell{'s' * (n_missing > 1)}"] if n_missing else []

    dtypes = {table.dtypes[at] or np.dtype(float) for at in features}
    dtype = np.result_type(*dtypes or [float], *[np.float32] * bool(n_missing))
    id_name = header[id_at] if header and id_at is not None else None
    samples = Samples(
        unread(table, sizes, features, dtype, {}).to_dask("read-samples"),
        None if id_at is None else _as_ids(texts(id_at), table.dtypes[id_at]),
        None if header is None else tuple(header[at] for at in features),
        None if label is None else _as_labels(texts(label), table, label),
        notes=tuple(notes),
        placement=(placement := Placement(width, tuple(features), id_at, id_name)),
    )
    if not takes_words or (wanted == features and kinds.keys().isdisjoint(wanted)):
        return samples
    # Lists that a format has opened out stay in the type that they are stored in.
    dtype = np.result_type(dtype, np.float32) if {*wanted} == {*features} else np.dtype(float)
    coders = {at: coders[at] for at in wanted if at in coders}
    origins = tuple(at for at in wanted for _ in range(coders[at].width if at in coders else 1))
    rows = without_infinity(unread(table, sizes, wanted, dtype, coders), table, origins)
    names = header and tuple(
        title
        for at in wanted
        for title in (coders[at].titles(header[at]) if at in coders else [header[at]])
    )
    types = tuple(coders[at].kind if at in coders else kinds.get(at, "number") for at in origins)
    by_title = {header[at]: coder for at, coder in coders.items()} if header else None
    forms = tuple((at, coder.form) for at, coder in coders.items() if coder.kind == "date")
    words = None
    if any(coder.has_words for coder in coders.values()):
        spelling = {at: coder.spelling() for at, coder in coders.items()}
        words = unread(table, sizes, wanted, np.dtype(object), spelling).to_dask("read-words")
    return replace(
        samples,
        raw=RawTable(rows.to_dask("read-table"), names, types, by_title, words),
        placement=placement._replace(raw_columns=origins, date_forms=forms),
    )


def _coder(cells: list[Any], before: Coder | None, title: str, is_alone: bool) -> Coder:
    """Digits in a column that its format does not count as numbers, as in ARFF, name classes."""
    coder = find_coder(cells, before, title, is_alone)
    is_digits = coder.kind == "number" and isinstance(cells[0], pa.Array)
    return Coder("category") if is_digits else coder


def _unfit_columns(
    table: Table, numbers: list[int], survey: _Survey
) -> tuple[dict[int, _Reason], list[str]]:
    """The columns of numbers that measure nothing, with reasons, and notes on doubtful ones."""
    reasons, doubts = {}, []
    watched = {
        place: np.concatenate(runs) if survey.is_whole[place] else np.empty(0)
        for place, *runs in zip(_watched(table, numbers), *survey.watched, strict=True)
    }
    for place, at in enumerate(numbers):
        name = table.header[at] if table.header else None
        counts = survey.counts_rows[place] or survey.counts_down[place]
        counts_rows = counts and survey.n_rows >= _FEWEST_COUNTED_ROWS
        # Six digits are too easily a month by chance, so they count only under a fitting name.
        least_date = 1e5 if _MONTH_NAME.search(name or "") else 1e7
        doubt = f"column {column_title(table.header, at)} is clustered, but may hold"
        if survey.n_missing[place] == survey.n_rows:
            reasons[at] = _Reason.EMPTY
        elif not survey.is_whole[place]:
            continue
        elif counts_rows or (at, name) == (0, "") or ID_NAME.fullmatch(name or ""):
            reasons[at] = _Reason.IDS
        elif CLASS_NAME.fullmatch(name or ""):
            reasons[at] = _Reason.CLASSES
        elif survey.is_date[place] and survey.largest[place] > least_date:
            reasons[at] = _Reason.DATES
        elif are_ids := _are_ids(name or "", place, watched, survey.largest):
            reasons[at] = _Reason.IDS
        elif are_ids is None:
            doubts.append(f"{doubt} ids (see `id_column`)")
        elif at == len(table.dtypes) - 1 and not name and _may_be_classes(watched[place]):
            doubts.append(f"{doubt} classes (see `label_column`)")
    return reasons, doubts


def _are_ids(name: str, place: int, watched: dict[int, Array], largest: Array) -> bool | None:
    """Whether a column of whole numbers holds ids, by its name and values. None is a doubt."""
    is_run_on, is_serial = bool(_RUN_ON_ID.fullmatch(name)), bool(_SERIAL_NAME.fullmatch(name))
    if (values := watched.get(place)) is None or not _is_distinct(values):
        return None if is_run_on else False
    if is_run_on:
        return True
    if len(largest) > 1 and _is_shuffled_count(values):
        # Ranks are such numbers too, and then other columns hold them as well.
        is_alone = place == 0 and not _is_shuffled_count(watched[len(largest) - 1])
        return is_serial or is_alone or None
    if len(largest) > 1 and place == 0 and ((np.diff(values) > 0).all() or values.min() >= 100):
        dwarfs_the_rest = bool(np.median(values) > _ID_MAGNITUDE * largest[1:].max())
        return (is_serial if name else dwarfs_the_rest) or None
    return None if is_serial else False


def _hints_at_ids(name: str) -> bool:
    return bool(_RUN_ON_ID.fullmatch(name) or _SERIAL_NAME.fullmatch(name))


def _watched(table: Table, numbers: list[int]) -> list[int]:
    """The places in `numbers` of the first and last columns, and of those named like ids."""
    names = [table.header[at] for at in numbers] if table.header else []
    named = [place for place, name in enumerate(names) if _hints_at_ids(name)]
    return sorted({0, len(numbers) - 1, *named[:_MOST_WATCHED]}) if numbers else []


def _is_distinct(values: Array) -> bool:
    return len(np.unique(values)) >= max(_DISTINCT_FRACTION * len(values), _FEWEST_COUNTED_ROWS)


def _repeats(texts: Any) -> bool:
    return bool(pc.count_distinct(texts).as_py() < _DISTINCT_FRACTION * len(texts))


def _can_name_rows(runs: list[Any]) -> bool:
    """Whether the filled cells are other than a few repeated words, booleans, lists or records."""
    n_filled, n_unfit, distinct = 0, 0, set[str]()
    for run in runs:
        filled = (cells := run.cast(pa.string())).filter(pc.not_equal(cells, ""))
        n_filled += len(filled)
        n_unfit += pc.match_substring_regex(filled, _NO_NAME).true_count
        if len(distinct) <= _MOST_CLASSES:
            distinct.update(filled.unique()[: _MOST_CLASSES + 1].to_pylist())
    are_few = len(distinct) <= _MOST_CLASSES and 2 * len(distinct) < n_filled
    return 2 * n_unfit < n_filled and not are_few


def _are_dates(values: Array) -> Array:
    """Which whole numbers read as YYYYMM, or go on with DD, HH, MM, SS and milliseconds.

    >>> _are_dates(np.array([202402, 20240229, 202402292359, 20241301, 2024022925.0])).tolist()
    [True, True, True, False, False]
    """
    whole = np.nan_to_num(values).astype(np.int64)
    n_digits = np.searchsorted(10 ** np.arange(18), whole, side="right")
    padded = whole * 10 ** (17 - n_digits)
    fits = np.isin(n_digits, (6, 8, 10, 12, 14, 17))
    fields = [(1700, 2199), (1, 12), (n_digits > 6, 31), (0, 24), (0, 59), (0, 60)]
    for at, (least, most) in enumerate(fields):
        field = padded // 10 ** (13 - 2 * at) % (100 if at else 10**4)
        fits &= (least <= field) & (field <= most)
    return np.where(whole > 0, fits | (whole == 99991231), whole > -1e5)  # marks for "no date"


def _is_shuffled_count(values: Array) -> bool:
    """Whether whole numbers are those from 0 or 1 upwards, each once, in any order."""
    if len(values) < _FEWEST_SHUFFLED_ROWS or values.min() not in (0, 1):
        return False
    return bool((np.diff(np.sort(values)) == 1).all())


def _may_be_classes(values: Array) -> bool:
    return 2 <= len(np.unique(values)) <= min(_MOST_CLASSES, len(values) // _FEWEST_COUNTED_ROWS)


def _notes(
    table: Table, id_at: int | None, label: int | None, reasons: dict[int, _Reason]
) -> list[str]:
    notes = []
    if id_at is not None:
        is_index = id_at == table.index
        where = "the row names" if is_index else f"column {column_title(table.header, id_at)}"
        notes.append(f"ids from {where}")
    if label is not None:
        notes.append(f"labels from column {column_title(table.header, label)}")
    groups: dict[_Reason, list[str]] = {}
    for at, reason in reasons.items():
        if at != id_at:
            groups.setdefault(reason, []).append(column_title(table.header, at))
    for reason, titles in groups.items():
        notes.append(f"left out column{'s' * (len(titles) > 1)} {listing(titles)} ({reason})")
    return notes


def _survey(
    table: Table,
    numbers: list[int],
    texts: list[int],
    judged: list[int],
    if_whole: int | None = None,
) -> tuple[list[int], _Survey]:
    """The number of rows in each chunk, and what all of them hold."""
    asked = _Asked(numbers, texts, _watched(table, numbers), judged, if_whole)
    # Wrapped, so that Dask does not search a long list for tasks.
    full, brief = (delayed(one, traverse=False) for one in (asked, replace(asked, judged=[])))
    step = max(1, len(table.chunks) // _JUDGED_CHUNKS)
    tasks = [
        delayed(_survey_chunk)(opaque(chunk), brief if at % step else full)
        for at, chunk in enumerate(table.chunks)
    ]
    surveys = compute(*tasks, scheduler=current_get())
    filled = [survey for survey in surveys if survey]
    if not filled:
        raise InputError(f"{table.name} holds no samples")
    whole, left = reduce(_Survey.then, filled), iter(surveys)
    if judged and not whole.judged:  # the chunks that were looked at hold no rows
        holding = [chunk for chunk, survey in zip(table.chunks, surveys, strict=True) if survey]
        found = _survey(replace(table, chunks=holding, chunk_counts=()), [], [], judged)[1]
        whole = replace(whole, judged=found.judged)
    runs = ([*filter(None, islice(left, count))] for count in table.chunk_counts)
    files = [reduce(_Survey.then, run) for run in runs if run]
    if any(file.n_rows >= _FEWEST_COUNTED_ROWS for file in files):  # each may count its own rows
        counts = [f.counts_rows | f.counts_down | (f.n_missing == f.n_rows) for f in files]
        whole = replace(whole, counts_rows=np.all(counts, axis=0))
    return [survey.n_rows if survey else 0 for survey in surveys], whole


def column_texts(table: Table, columns: list[int]) -> dict[int, Any]:
    """The cells of these columns as they stand, in Arrow arrays."""
    texts = _survey(table, [], columns, [])[1].texts if columns else []
    return dict(zip(columns, map(_unpacked, texts), strict=True))


def _survey_chunk(chunk: Chunk, asked: _Asked) -> _Survey | None:
    batches = chunk.batches(asked.numbers, asked.standing)
    surveys = [_Survey.of(batch, asked) for batch in batches if len(batch.values)]
    return reduce(_Survey.then, surveys) if surveys else None


def _as_numbers(texts: Any) -> Array | None:
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            return np.asarray(texts.cast(kind))
    return None


def _as_text(texts: Any) -> Array:
    return np.asarray(texts.fill_null("")).astype(np.dtypes.StringDType())


def _as_ids(texts: Any, dtype: np.dtype[Any] | None) -> Array:
    """Ids as they are written, which keeps leading zeros, unless they are stored as integers."""
    numbers = _as_numbers(texts) if dtype is not None and dtype.kind in "iu" else None
    return numbers if numbers is not None and numbers.dtype.kind == "i" else _as_text(texts)


def _as_labels(texts: Any, table: Table, column: int) -> Array:
    # Among words, "none" or "NA" may well be a class.
    absent = MISSING if table.dtypes[column] is not None else ["", "?"]
    is_missing = pc.is_in(pc.utf8_lower(texts.fill_null("")), pa.array(absent))
    if (row := pc.index(is_missing, True).as_py()) >= 0:
        raise InputError(
            f"column {column_title(table.header, column)} of {table.name} has a missing label "
            f"at row {row} (counting from 0)"
        )
    numbers = _as_numbers(texts)
    return _as_text(texts) if numbers is None else numbers


def column_labels(
    table: Table, key: str | None, by_name_only: bool, with_ids: bool, id_name: str | None
) -> tuple[Array, dict[str, Array]]:
    """The column `key`, or else the only one that can hold classes, and those that may be ids."""
    header, width = table.header, len(table.dtypes)
    titles = header or [str(at + 1) for at in range(width)]
    likely = find_columns(key, header, width, table.name)
    if key is None:
        likely = [at for at in range(width) if CLASS_NAME.fullmatch(titles[at])]
    if not likely and not by_name_only:
        likely = [at for at in range(width) if at != table.index]
    if with_ids and key is None and width == 2 and len(likely) != 1:
        unnamed = [at for at in (0, 1) if titles[at] != id_name]
        likely = [at for at, cells in column_texts(table, unnamed).items() if _repeats(cells)]
    if len(likely) != 1:
        offer = listing([column_title(header, at) for at in range(width)])
        raise InputError(
            f"cannot tell which column of {table.name} holds the labels; choose from {offer}"
        )
    others = [at for at in range(width) if with_ids and at not in likely]
    named = [
        at
        for at in others
        if at == table.index or titles[at] == id_name or ID_NAME.fullmatch(titles[at])
    ]
    worded = {at for at in others if table.dtypes[at] is None}
    doubtful = [at for at in others if at in worded or at == others[0] or _hints_at_ids(titles[at])]
    texts = column_texts(table, [*{*likely, *named, *doubtful[:_MOST_WATCHED]}])
    labels = _as_labels(texts.pop(likely[0]), table, likely[0])
    # Words that repeat may be ids too, but numbers that repeat are more likely measurements.
    kept = [at for at in texts if at in (*named, *worded) or not _repeats(texts[at])]
    return labels, {titles[at]: _as_text(texts[at]) for at in kept}
