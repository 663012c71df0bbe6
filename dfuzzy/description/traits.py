"""Each cluster's traits: the ranges, levels, gaps and words that set it apart most."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import scipy.sparse

from dfuzzy._names import list_name
from dfuzzy._types import Array
from dfuzzy.description.cells import Cells
from dfuzzy.description.contrasts import Contrast, Groups
from dfuzzy.description.sample import Sample

_WEAKEST = 0.15
_WIDE_COLUMNS = 100
_SCREENED = 4  # columns for each trait that is wanted
_KEYWORD_RATIO = 2
_READ_CHARACTERS = 5_000
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # accents, and the vowels of Indic scripts
_WORD = re.compile(rf"(?:[^\W\d_{_UNSPACED}]|[{_MARKS}]){{2,}}")
_LETTER_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")


class Trait(NamedTuple):
    """A condition on one column, and the shares of a cluster and of the rest that meet it."""

    cluster: int
    column: int
    kind: str
    """One of "higher", "lower", "between", "level", "missing" and "keyword"."""
    share: float
    rest_share: float
    value: str | float | None = None
    """The level or the word."""
    above: float = np.nan
    up_to: float = np.nan
    median: float = np.nan
    rest_median: float = np.nan

    @property
    def strength(self) -> float:
        """From 0 to 1, which means that the condition alone picks out the cluster."""
        return self.share - self.rest_share


def find_traits(sample: Sample, labels: Array, top: int) -> list[Trait]:
    """Each cluster's `top` traits, the strongest first, and then as many keywords.

    `labels` are those of the sample's rows.
    """
    cells, groups = sample.cells, Groups(labels, sample.weights)
    found: list[Trait] = []
    for column, only_higher in _useful_columns(cells, groups, top):
        found += _of_column(cells, groups, column, only_higher)
    found.sort(key=lambda trait: (trait.column, str(trait.value)))  # the order of ties
    found.sort(key=lambda trait: (trait.cluster, trait.kind == "keyword", -trait.strength))
    has_one_list = len(set(map(list_name, cells.names))) == 1
    kept: list[Trait] = []
    for _, alike in groupby(found, lambda trait: (trait.cluster, trait.kind == "keyword")):
        traits = list(alike)
        kept += (traits if has_one_list else _one_of_each_list(traits, cells.names))[:top]
    return _with_medians(kept, cells, groups)


def find_drivers(traits: list[Trait], sample: Sample, labels: Array) -> dict[str, float]:
    """Each column's strongest trait in each cluster, as a mean over all rows; the largest first."""
    shares = np.bincount(labels, sample.weights) / sample.weights.sum()
    strongest = {
        (list_name(sample.cells.names[trait.column]), trait.cluster): trait.strength
        for trait in sorted(traits, key=lambda trait: trait.strength)
    }
    drivers: dict[str, float] = {}
    for (name, cluster), strength in strongest.items():
        drivers[name] = drivers.get(name, 0.0) + float(shares[cluster] * strength)
    return dict(sorted(drivers.items(), key=lambda item: -item[1]))


def _useful_columns(cells: Cells, groups: Groups, top: int) -> Iterator[tuple[int, bool]]:
    """The columns worth a close look, and whether only a higher value is news in each."""
    others = ("category", "text", "date")
    yield from ((at, False) for at, kind in enumerate(cells.kinds) if kind in others)
    numbers, is_sparse = np.flatnonzero(np.array(cells.kinds) == "number"), False
    if len(numbers) > _WIDE_COLUMNS:
        is_sparse = 2 * int(np.count_nonzero(cells.values)) < cells.values.size
        numbers = groups.promising(cells.values, numbers, _SCREENED * top, is_sparse)
    yield from ((at, is_sparse) for at in numbers.tolist())


def _of_column(cells: Cells, groups: Groups, column: int, only_higher: bool) -> Iterator[Trait]:
    values, kind = cells.values[:, column], cells.kinds[column]
    known = ~np.isnan(values)
    if not known.any():
        return

    def clear(contrast: Contrast, is_wanted: Array | None = None) -> Iterator[tuple[int, Trait]]:
        clusters, shares, rest = contrast
        is_wanted = shares - rest >= _WEAKEST if is_wanted is None else is_wanted
        for at in np.flatnonzero(is_wanted & groups.is_clear(contrast)).tolist():
            pair = np.clip([shares[at], rest[at]], 0, 1).tolist()
            yield at, Trait(int(clusters[at]), column, "missing", *pair)

    if not known.all():
        gaps = scipy.sparse.csr_array(~known[:, None])
        yield from (trait for _, trait in clear(groups.flags(gaps)[0]))
    if kind == "text" and column in cells.words:
        flags, words = _word_flags(cells.words[column])
        contrast, which = groups.flags(flags)
        for at, trait in clear(contrast, contrast.shares >= _KEYWORD_RATIO * contrast.rest_shares):
            yield trait._replace(kind="keyword", value=words[which[at]])
    elif kind == "category":
        rows = np.flatnonzero(known)
        levels, first, codes = np.unique(values[rows], return_index=True, return_inverse=True)
        flags = scipy.sparse.csr_array((known[rows], (rows, codes)), (len(values), len(levels)))
        names = cells.words.get(column, values)[rows[first]].tolist()
        contrast, which = groups.flags(flags)
        for at, trait in clear(contrast):
            yield trait._replace(kind="level", value=names[which[at]])
    elif kind != "text":
        contrast, above, up_to = groups.ranges(values)
        for at, trait in clear(contrast):
            is_open = (np.isinf(above[at]), np.isinf(up_to[at]))
            side = {(False, True): "higher", (True, False): "lower", (False, False): "between"}
            if is_open in side and (side[is_open] == "higher" or not only_higher):
                yield trait._replace(kind=side[is_open], above=above[at], up_to=up_to[at])


def _word_flags(texts: Array) -> tuple[scipy.sparse.csr_array, list[str]]:
    """Which texts have which of the words that several have. Without spaces, a word is a pair."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    starts = (text[:_READ_CHARACTERS].lower() for text in texts)
    bags = [{*_WORD.findall(text), *_LETTER_PAIR.findall(text)} for text in starts]
    counts = Counter(word for bag in bags for word in bag)
    words = sorted({word for word, count in counts.items() if count > 1} - ENGLISH_STOP_WORDS)
    places = {word: at for at, word in enumerate(words)}
    listed = [[places[word] for word in bag if word in places] for bag in bags]
    columns = np.fromiter((at for row in listed for at in row), int)
    parts = np.ones(len(columns)), columns, np.cumsum([0, *map(len, listed)])
    return scipy.sparse.csr_array(parts, (len(texts), len(words))).sorted_indices(), words


def _one_of_each_list(traits: list[Trait], names: list[str]) -> list[Trait]:
    """The many items of an embedding would crowd out the columns that people can read."""
    first: dict[str, str] = {}
    named = ((trait, names[trait.column]) for trait in traits)
    return [trait for trait, name in named if first.setdefault(list_name(name), name) == name]


def _with_medians(traits: list[Trait], cells: Cells, groups: Groups) -> list[Trait]:
    ranges: dict[int, list[int]] = {}
    for at, trait in enumerate(traits := list(traits)):
        if not np.isnan(trait.above):
            ranges.setdefault(trait.column, []).append(at)
    for column, places in ranges.items():
        medians = groups.medians(cells.values[:, column], [traits[at].cluster for at in places])
        for at, (median, rest) in zip(places, medians, strict=True):
            traits[at] = traits[at]._replace(median=median, rest_median=rest)
    return traits
