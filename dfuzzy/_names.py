"""The names of the columns that a column of lists is opened out into, and names cut to fit."""

import re


def item_names(title: str, width: int) -> list[str]:
    """The names ``title[0]`` on, for lists of `width` numbers."""
    return [f"{title}[{at}]" for at in range(width)]


def list_name(title: str) -> str:
    """The name of the column of lists that gave a column such as ``name[0]``, or else `title`."""
    return re.sub(r"\[\d+\]$", "", title) if title.endswith("]") else title


def shortened(name: object, length: int) -> str:
    r"""`name` on one line of at most `length` characters.

    >>> shortened("two\nlong lines", 9)
    'two …ines'
    """
    text, end = str(name), (length - 1) // 2
    if len(text) > length:
        text = f"{text[: length - 1 - end]}…{text[-end:]}"
    return "".join(char if char.isprintable() else " " for char in text)
