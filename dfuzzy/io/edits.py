"""Read a user's corrections: the file that the report downloads, or a table of labels."""

import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.io.labels import table_of_labels, text_in
from dfuzzy.io.options import listing
from dfuzzy.io.source import Source
from dfuzzy.io.tables.samples import column_texts
from dfuzzy.storage.urls import Url

_FORMAT, _VERSION = "dfuzzy-edits", 1
_ROW_NUMBER = re.compile(r"(\d+)(?:[.,]0)?")  # pandas writes 12.0, and 12.000 may be thousands
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # as `export` and `suggest` write it


class Edits(NamedTuple):
    """The arguments of ``refine``, and what a file says of the clustering that they are for."""

    split: list[int]
    merge: list[list[int]]
    names: dict[int, str]
    examples: dict[int | str, str]
    fingerprint: str | None = None
    n_samples: int | None = None


def read_edits(url: Url, ids: Array | None = None) -> Edits:
    """The edits in JSON, or the examples in a table with a ``label`` and a ``row`` or ``id``.

    A row whose id is not the one in `ids` was numbered for other data, so it goes by its id.
    """
    source = Source.find(url)
    if source.name.lower().endswith(".json") or source.head.startswith(b"{"):
        edits = _downloaded(source)
    else:
        edits = Edits([], [], {}, _examples(source, ids))
    _warn_of_slips([*edits.names.values(), *edits.examples.values()], source)
    return edits


def _downloaded(source: Source) -> Edits:
    text = text_in(source)
    try:
        found = json.loads(text)
        if not isinstance(found, dict):
            raise ValueError("it is not one object in braces")
        if found["format"] != _FORMAT or found["version"] != _VERSION:
            raise ValueError(f"it is not version {_VERSION} of the format {_FORMAT}")
        if unknown := sorted({*found} - {"format", "version", *Edits._fields}):
            raise ValueError(f"it has the unknown key {unknown[0]!r}")
        examples = [(each["row"], each["label"]) for each in _part(found, "examples", list)]
        return Edits(
            _part(found, "split", list),
            _part(found, "merge", list),
            {int(cluster): name for cluster, name in _part(found, "names", dict).items()},
            _labelled(examples, source),
            found.get("fingerprint"),
            found.get("n_samples"),
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{source.name} is no file of edits from the report: {fault}") from None


def _part(found: dict[str, Any], key: str, kind: type) -> Any:
    if not isinstance(part := found.get(key, kind()), kind):
        raise ValueError(f"its {key} must be in {'brackets' if kind is list else 'braces'}")
    return part


def _examples(source: Source, ids: Array | None) -> dict[int | str, str]:
    # Every cell is taken as it is written, so the decimal mark need not be asked for.
    table = table_of_labels(source, "label", None, {"decimal": "."})
    titles = [title.strip().lower() for title in table.header or ()]
    used: list[str] = [title for title in ("label", "row", "id") if title in titles]
    if used[:1] != ["label"] or len(used) < 2 or max(map(titles.count, used)) > 1:
        found = f"; it has {listing(list(table.header))}" if table.header else ""
        raise InputError(f"{source.name} needs one column label, and one named row or id{found}")
    cells = column_texts(table, list(map(titles.index, used))) if table.chunks else {}
    columns = (texts.fill_null("").to_pylist() for texts in cells.values())
    lines = (dict(zip(used, map(str, line), strict=True)) for line in zip(*columns, strict=True))
    pairs = [
        (_sample(line, ids, source), label) for line in lines if (label := line["label"].strip())
    ]
    if not pairs:
        raise InputError(f"no label is filled in in {source.name}")
    return _labelled(pairs, source)


def _sample(line: dict[str, str], ids: Array | None, source: Source) -> int | str:
    """The row number or the id by which a line of the table names its sample."""
    name = _FORMULA_GUARD.sub("", line.get("id", ""))
    if name and not line.get("row", "").strip():
        return name
    if not (number := _ROW_NUMBER.fullmatch(line.get("row", "").strip())):
        raise InputError(
            f"{source.name} needs a plain row number or an id for the label {line['label']!r}; "
            f"got {line.get('row', '')!r}"
        )
    row = int(number[1])
    if ids is None or not name:
        return row
    # A spreadsheet drops the zeros before a number.
    is_same = row < len(ids) and str(ids[row]).strip().lstrip("0") == name.strip().lstrip("0")
    return row if is_same else name


def _labelled(pairs: list[tuple[Any, str]], source: Source) -> dict[int | str, str]:
    examples: dict[int | str, str] = {}
    for sample, label in pairs:
        if examples.setdefault(sample, label) != label:
            raise InputError(
                f"{source.name} labels {sample!r} both {examples[sample]!r} and {label!r}"
            )
    return examples


def _warn_of_slips(labels: Iterable[Any], source: Source) -> None:
    """Letter case may well be meant, as for the classes a and A, so such labels stay apart."""
    firsts: dict[str, str] = {}
    for label in dict.fromkeys(unicodedata.normalize("NFC", str(each)) for each in labels):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if (first := firsts.setdefault(plain, label)) != label:
            progress.logger.warning(
                "%r and %r in %s look alike, but name two clusters", first, label, source.name
            )
