"""Read later input as earlier input was read: after a fit, or behind another input."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress, zip_longest

import numpy as np

from dfuzzy._names import list_name
from dfuzzy.blocks.coding import Coder
from dfuzzy.blocks.inputs import Placement, Samples
from dfuzzy.io.options import (
    Options,
    UnknownColumnError,
    find_columns,
    find_roles,
    lacks_columns,
    places_of,
)


@dataclass(frozen=True)
class Schema:
    """What is known of the samples that were read before. By default there were none."""

    sample_shape: tuple[int, ...] = ()
    feature_names: tuple[str, ...] | None = None
    placement: Placement | None = None
    options: Options = field(default_factory=Options)
    decimal: str | None = None
    levels: Sequence[float] | None = None
    kinds: Sequence[str] = ()
    """Those of `RawTable`, if more than plain numbers were taken."""
    unused: frozenset[str] = frozenset()
    """The columns that later samples need not have."""

    def fill(self, given: Options, header: Sequence[str] | None, width: int, name: str) -> Options:
        """The options that take the earlier columns from a table, where `given` leaves it open."""
        filled = Options()
        if not self.sample_shape:
            return given
        if given.get("transpose"):  # the columns are new samples, but for those that were dropped
            if header:
                with suppress(UnknownColumnError):
                    find_columns(self.options.get("drop"), header, width, name)
                    filled["drop"] = self.options.get("drop")
        else:
            columns = None if "columns" in given else self._columns(header, width, name)
            if columns is not None:
                filled["columns"] = [at + 1 for at in columns if at >= 0]
            if (id_at := self._id_column(header, width, columns)) is not None:
                filled["id_column"] = id_at + 1
        if self.options.get("id_column") in (header or ()):
            filled["id_column"] = self.options["id_column"]
        return filled | given

    def coders(
        self, given: Options, header: Sequence[str] | None, width: int, name: str
    ) -> dict[int, Coder]:
        """How the earlier columns that a table has are to be read, by their places in it."""
        places = self._places(header, width) if self.sample_shape else None
        if self.kinds and not (self.feature_names and header):  # so the user's choice says where
            roles = find_roles(given, header, width, name)
            if (roles.chosen or not places) and len(kept := roles.kept(width)) == len(self.kinds):
                places = kept
        if not places:
            return {}
        kinds, widths = self.kinds or ["number"] * len(places), Counter(places)
        before = self.placement or Placement(0, (), None)
        forms = dict(before.date_forms)
        coders = {}
        for column, (at, kind) in enumerate(zip(places, kinds, strict=True)):
            if kind == "date" and forms:
                coders[at] = Coder(kind, form=forms[before.columns[column]])
            elif kind == "vector" and widths[at] == 1 and (not header or header[at][-1:] == "]"):
                coders[at] = Coder("number")  # the format has opened the list out
            else:
                coders[at] = Coder(kind, widths[at])
        return {at: coder for at, coder in coders.items() if at >= 0}

    def ordered(self, samples: Samples, name: str) -> Samples:
        """`samples` with their named columns called, and in the order of, the earlier ones."""
        wanted, raw = self.feature_names, samples.raw
        if self.sample_shape and not self.kinds:
            samples, raw = replace(samples, raw=None), None
        names = samples.feature_names if raw is None else raw.names
        if wanted is None or names is None or wanted == names:
            return samples
        places = np.array(self._columns(names, len(names), name))
        places, found = places[places >= 0], tuple(compress(wanted, places >= 0))
        if raw is None:
            return replace(samples, data=samples.data[:, places], feature_names=found)
        kinds = tuple(raw.kinds[at] for at in places)
        raw = raw.changed(lambda values: values[:, places])
        return replace(samples, raw=raw._replace(names=found, kinds=kinds, coders=None))

    def _columns(self, header: Sequence[str] | None, width: int, name: str) -> list[int] | None:
        """The `_places` of the earlier columns, none of which may be absent unless it is unused."""
        found = self._places(header, width)
        if found and self.feature_names:
            titles = [title for title, at in zip(self.feature_names, found, strict=True) if at < 0]
            if absent := [repr(title) for title in titles if title not in self.unused]:
                raise lacks_columns(name, absent)
        return found

    def _places(self, header: Sequence[str] | None, width: int) -> list[int] | None:
        """Where the earlier columns are, or -1: by name, or else by position."""
        if self.feature_names and header:
            found = places_of(self.feature_names, header)
            lists = {title: at for at, title in enumerate(header)}
            return [
                lists.get(list_name(title), -1) if at < 0 and kind == "vector" else at
                for title, at, kind in zip_longest(self.feature_names, found, self.kinds)
            ]
        if self.placement and self.placement.width == width:
            return list(self.placement.columns)
        return list(range(width)) if width == math.prod(self.sample_shape) else None

    def _id_column(
        self, header: Sequence[str] | None, width: int, columns: list[int] | None
    ) -> int | None:
        """Where the ids are: by name, or else where they were if no other column has moved."""
        if (before := self.placement) is None:
            return None
        at = places_of([before.id_name], header)[0] if header and before.id_name is not None else -1
        if at >= 0 and (at not in (columns or ()) or before.id_column in before.columns):
            return at
        return before.id_column if (width, columns) == (before.width, [*before.columns]) else None
