"""The names of the columns that a column of lists is opened out into."""

import re


def item_names(title: str, width: int) -> list[str]:
    """The names ``title[0]`` on, for lists of `width` numbers."""
    return [f"{title}[{at}]" for at in range(width)]


def list_name(title: str) -> str:
    """The name of the column of lists that gave a column such as ``name[0]``, or else `title`."""
    return re.sub(r"\[\d+\]$", "", title) if title.endswith("]") else title
