"""What a user can say about how an input is to be read."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Integral
from typing import Annotated, Any, NamedTuple, TypeAlias, TypedDict, cast

from dfuzzy._names import list_name
from dfuzzy.errors import InputError

Column: TypeAlias = str | int
Columns: TypeAlias = Column | Sequence[Column]

COLUMN_OPTIONS = ("columns", "drop", "id_column", "label_column", "transpose", "image_shape")
_MOST_LISTED = 12


class UnknownColumnError(InputError):
    """An option names a `column` that the input does not have."""

    def __init__(self, message: str, column: object = None) -> None:
        super().__init__(message)
        self.column = column


class Help(NamedTuple):
    """How the command shows an option. One without a `metavar` is a switch."""

    text: str
    metavar: str | None = None


class Options(TypedDict, total=False):
    """The keywords of `open_samples`, which a result stores as its ``reading``.

    Those with a `Help` are options of ``cluster`` and ``predict`` too. None means "not given".
    """

    key: Annotated[str | None, Help("The array or sheet to read, if there are several.", "NAME")]
    columns: Annotated[
        Columns | None,
        Help("Use only these columns: names, or numbers from 1, as in 2-5,8.", "LIST"),
    ]
    drop: Annotated[Columns | None, Help("Leave out these columns.", "LIST")]
    id_column: Annotated[Column | None, Help("The column that names the rows.", "COLUMN")]
    label_column: Column | None
    header: Annotated[bool | None, Help("Whether a table names its columns, if unclear.")]
    delimiter: Annotated[
        str | None, Help("What lies between a table's cells, if unclear.", "CHAR|tab")
    ]
    decimal: Annotated[str | None, Help("A table's decimal point or comma, if unclear.", "MARK")]
    transpose: Annotated[bool | None, Help("Make a sample of each column.")]
    image_shape: Annotated[
        Sequence[int] | None, Help("Each row is an image of this shape.", "HxW[xC]")
    ]
    image_size: Annotated[
        int | tuple[int, int] | None, Help("The size to bring image files to.", "N|HxW")
    ]
    colour: bool | None
    skip_bad: Annotated[bool, Help("Leave out image or text files that cannot be read.")]


def given_options(options: Options) -> Options:
    """Check `options`, and keep those that are not None."""
    if unknown := sorted(options.keys() - Options.__annotations__):
        raise TypeError(f"open_samples() got an unexpected keyword argument {unknown[0]!r}")
    if (decimal := options.get("decimal")) not in (None, ".", ","):
        raise InputError(f"`decimal` must be . or , but is {decimal!r}")
    if (mark := options.get("delimiter")) is not None and not re.fullmatch(r'[^"\r\n]', mark):
        raise InputError(f"`delimiter` must be one character or tab, but is {mark!r}")
    return cast("Options", {name: value for name, value in options.items() if value is not None})


def allow(options: Options, what: str, *applicable: str) -> None:
    """Refuse any of `options` but the `applicable` ones."""
    for name, value in options.items():
        if name not in applicable and (value is not False or name in ("header", "colour")):
            fault = f"`{name}` does not apply to {what}"
            raise UnknownColumnError(fault, value) if name == "label_column" else InputError(fault)


class Roles(NamedTuple):
    """The positions of the columns that are chosen, dropped, the ids and the labels."""

    chosen: list[int]
    dropped: list[int]
    ids: int | None
    labels: int | None

    def kept(self, width: int) -> list[int]:
        """The chosen columns, or else all, but for those with another role."""
        taken = {*self.dropped, self.ids, self.labels}
        return [at for at in self.chosen or range(width) if at not in taken]


def find_roles(options: Options, header: Sequence[str] | None, width: int, name: str) -> Roles:
    """The roles that `options` give to the columns of a table."""

    def several(wanted: Columns | None) -> list[int]:
        return find_columns(wanted, header, width, name)

    def one(wanted: Column | None) -> int | None:
        if len(at := several(wanted)) > 1:
            raise InputError(f"{wanted!r} means {len(at)} columns of {name}; give one, by number")
        return at[0] if at else None

    ids, labels = one(options.get("id_column")), one(options.get("label_column"))
    return Roles(several(options.get("columns")), several(options.get("drop")), ids, labels)


def find_columns(
    wanted: Columns | None, header: Sequence[str] | None, width: int, name: str
) -> list[int]:
    """The positions of columns given by name, by number from 1, or as a range or list of those.

    >>> find_columns(["b", "3-4", "e,a"], tuple("abcde"), 5, "a table")
    [1, 2, 3, 4, 0]
    """
    places: dict[str, list[int]] = {}
    for at, title in enumerate(header or ()):
        for called in {title, list_name(title)}:
            places.setdefault(called, []).append(at)

    def find(column: Any) -> list[int]:
        text = str(column).strip()
        if isinstance(column, str) and text in places:
            return places[text]
        if numbers := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            if 1 <= first <= last <= width:
                return list(range(first - 1, last))
        elif "," in text:
            return [at for part in text.split(",") for at in find(part)]
        offer = f"numbered 1 to {width}" if header is None else listing(list(map(repr, header)))
        raise UnknownColumnError(f"{name} has no column {text!r}; its columns are {offer}", column)

    several: Any = (
        [] if wanted is None else [wanted] if isinstance(wanted, str | Integral) else wanted
    )
    return list(dict.fromkeys(at for column in several for at in find(column)))


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each of the `wanted` names is, or -1. Those that repeat are taken in order."""
    places: dict[str, list[int]] = {}
    for at in reversed(range(len(names))):
        places.setdefault(names[at], []).append(at)
    # Another export may change the case of a name, or how its accents are encoded.
    respelled = {_folded(title): places[title] for title in set(names) - set(wanted)}
    unused = (places.get(title) or respelled.get(_folded(title)) for title in wanted)
    return [left.pop() if left else -1 for left in unused]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def lacks_columns(name: str, titles: Sequence[str]) -> InputError:
    """The error for an input without columns that are needed."""
    return InputError(f"{name} lacks columns that the earlier samples had: {listing(titles)}")


def listing(entries: Sequence[str]) -> str:
    """The first few of `entries`, for a message."""
    rest = len(entries) - _MOST_LISTED
    return ", ".join(entries[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
