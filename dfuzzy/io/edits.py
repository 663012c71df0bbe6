"""Read a user's corrections: the file that the report downloads, or a table of labels."""

import json
from typing import Any, NamedTuple

from dfuzzy.errors import InputError
from dfuzzy.io.labels import table_of_labels, text_in
from dfuzzy.io.options import listing
from dfuzzy.io.source import Source
from dfuzzy.io.tables.samples import column_texts
from dfuzzy.storage.urls import Url

_FORMAT, _VERSION = "dfuzzy-edits", 1


class Edits(NamedTuple):
    """The arguments of ``refine``, and what a file says of the result that they were made for."""

    split: list[int]
    merge: list[list[int]]
    names: dict[int, str]
    examples: dict[int | str, str]
    result: str | None = None
    n_samples: int | None = None


def read_edits(url: Url) -> Edits:
    """The edits in JSON, or the examples in a table with a ``label`` and a ``row`` or ``id``."""
    source = Source.find(url)
    if source.name.lower().endswith(".json") or source.head.startswith(b"{"):
        return _downloaded(source)
    return Edits([], [], {}, _examples(source))


def _downloaded(source: Source) -> Edits:
    text = text_in(source)
    try:
        found = json.loads(text)
        if found["format"] != _FORMAT or found["version"] != _VERSION:
            raise ValueError(f"it is not version {_VERSION} of the format {_FORMAT}")
        return Edits(
            list(found.get("split", [])),
            list(found.get("merge", [])),
            {int(cluster): name for cluster, name in found.get("names", {}).items()},
            _labelled([(each["row"], each["label"]) for each in found.get("examples", [])], source),
            found.get("result"),
            found.get("n_samples"),
        )
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{source.name} is no file of edits from the report: {fault}") from None


def _examples(source: Source) -> dict[int | str, str]:
    table = table_of_labels(source, "label", None)
    titles = [title.strip().lower() for title in table.header or ()]
    key = "row" if "row" in titles else "id"
    if titles.count("label") != 1 or titles.count(key) != 1:
        found = f"; it has {listing(list(table.header))}" if table.header else ""
        raise InputError(f"{source.name} needs one column label, and one named row or id{found}")
    columns = [titles.index(key), titles.index("label")]
    cells = column_texts(table, columns) if table.chunks else {}
    pairs: list[tuple[Any, str]] = []
    for name, label in zip(
        *(texts.fill_null("").to_pylist() for texts in cells.values()), strict=True
    ):
        if label := str(label).strip():
            pairs.append((_row_number(str(name), source) if key == "row" else str(name), label))
    if not pairs:
        raise InputError(f"no label is filled in in {source.name}")
    return _labelled(pairs, source)


def _row_number(text: str, source: Source) -> int:
    if not text.strip().isdecimal():
        raise InputError(
            f"the column row of {source.name} must hold plain row numbers; got {text!r}"
        )
    return int(text)


def _labelled(pairs: list[tuple[Any, str]], source: Source) -> dict[int | str, str]:
    examples: dict[int | str, str] = {}
    for sample, label in pairs:
        if examples.setdefault(sample, label) != label:
            raise InputError(
                f"{source.name} labels {sample!r} both {examples[sample]!r} and {label!r}"
            )
    return examples
