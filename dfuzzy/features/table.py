"""Features of a raw table."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from dfuzzy import progress
from dfuzzy._names import item_names, list_name
from dfuzzy._types import Array
from dfuzzy.base import BlockTransformer
from dfuzzy.blocks import Rows, block_bounds
from dfuzzy.blocks.coding import Coder
from dfuzzy.blocks.inputs import RawTable
from dfuzzy.blocks.tables import as_table, with_columns, with_prose
from dfuzzy.errors import InputError
from dfuzzy.features.columns import ColumnScaler
from dfuzzy.features.pretrained import note_blank_texts
from dfuzzy.features.rows import z_scores
from dfuzzy.features.text_columns import coded, text_network, texts_at, with_vectors
from dfuzzy.kernels.numbers import has_gaps
from dfuzzy.parameters import check_choice, is_auto, with_parameters
from dfuzzy.solvers.tables.encoding import Encoding, encode
from dfuzzy.solvers.tables.fit import fit_encoding
from dfuzzy.solvers.tables.kinds import KINDS, NUMBER_KINDS, Columns
from dfuzzy.solvers.tables.statistics import fill_values

_SAMPLE_ROWS = (500, 20_000)
_SAMPLE_VALUES = 2**21


@with_parameters
class TableFeatures(BlockTransformer):
    """Turn a table of numbers, words, texts, dates, lists and gaps into rows that can be compared.

    A measurement or a date gets a robust z-score, a skewed amount after its logarithm. Columns of
    one unit keep their geometry, and counts are first scaled by each row's sum. A category gets an
    indicator for each level, and free text what a pretrained network finds in it. Identifiers are
    left out, as are columns that have nothing to do with any other. A table of one unit stays in
    it. All is learned from a sample, in one pass. A list of strings is a table of one column.

    Parameters
    ----------
    kinds : dict, optional
        Corrections: for a column's name, or its number from 1, one of "measurement", "amount",
        "count", "vector", "category", "date", "text" and "identifier".
    scale : {"auto", "none", "standard", "minmax", "rows"}, default="auto"
        Anything but "auto" is all that happens to columns of numbers: see `ColumnScaler` and
        `RowScaler`.
    fill : bool, default=True
        Whether a gap, or a level that the fit did not see, takes the value of the most similar
        rows, moved as far as the row's other numbers suggest. Otherwise it is NaN.
    text_model : str, path, callable or PretrainedFeatures, default="auto"
        What describes free text: a ``model`` of `PretrainedFeatures`, or that with its settings.

    Attributes
    ----------
    kinds_ : dict
        How each column was taken: as one of `kinds`, or left out as "unrelated", "constant" or
        "classes". A column without a name goes by its number from 1.
    has_missing_ : bool
        Whether the table has gaps.
    fill_values_ : ndarray of shape (n_features_in_,)
        For each column the value, such as -999, that is taken as a gap; or else NaN.
    network_ : PretrainedFeatures
        What describes free text, if any column was taken as that.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [7, 8, 9, 5], "pet": [*"aabb"], "kg": [4.0, None, 30.0, 31.0]})
    >>> TableFeatures().fit(table).kinds_
    {'id': 'identifier', 'pet': 'category', 'kg': 'measurement'}
    """

    kinds: Mapping[str | int, str] | None = None
    _: KW_ONLY
    scale: str = "auto"
    fill: bool = True
    text_model: Any = "auto"

    _takes_nan = True

    def _raw(self, X: Any, is_new: bool = False) -> Any:
        table = self._new_table(X) if is_new else as_table(X)
        if not isinstance(table, RawTable):
            return table
        if is_new:
            # Another width is refused later, and says more than the kind of a misplaced column.
            places = self.text_columns if len(table.kinds) == self.n_features_in_ else []
            if any(table.kinds[at] not in ("text", "prose") for at in places):
                raise InputError("X has numbers where the fit had texts")
        else:
            given = self._given_kinds(table.names, table.kinds)
            found = (at for at, kind in enumerate(table.kinds) if kind == "prose")
            places = [at for at in {*found, *given} if given.get(at, "text") == "text"]
        return with_prose(table, places)

    def _new_table(self, X: Any) -> Any:
        if not hasattr(self, "feature_names_in_"):
            return as_table(X, getattr(self, "feature_coders_", None))
        names, needed = self.feature_names_in_, np.zeros(self.n_features_in_, bool)
        needed[self.owners] = True
        types = getattr(self, "feature_types_in_", np.full(len(names), "number"))
        before = dict.fromkeys(names[needed & (types == "number")], Coder("number"))
        used = set(map(list_name, names[needed]))
        before |= {
            title: coder
            for title, coder in (getattr(self, "feature_coders_", None) or {}).items()
            if title in used
        }
        if not isinstance(table := as_table(X, before), RawTable):
            return table
        if table.kinds == ("prose",) and not table.names and len(used) == 1:
            table = table._replace(names=tuple(used))  # a list of strings
        return with_columns(table, list(names), needed)

    @property
    def text_columns(self) -> list[int]:
        """The places of the columns that were taken as free text."""
        return list(getattr(self, "text_columns_", ()))

    @property
    def has_only_texts(self) -> bool:
        """Whether all features come from free text."""
        return set(self.owners) == set(self.text_columns)

    @property
    def owners(self) -> Array:
        """The place of the column that each feature comes from."""
        added = np.repeat(self.text_columns, self._text_width)
        owners: Array = np.r_[: self.n_features_in_, added].astype(int)[self.encoding_.owners]
        return owners

    def fit_rows(self, X: Any) -> Rows:
        """Fit to `X` and map it. Its texts are embedded now, and just once."""
        vectors: list[Rows] = []
        rows = self._fit_input(X, kept=vectors)._new_rows(X)
        if not vectors:
            return self.transform_rows(rows)
        with progress.stage("features"):
            features = self._encoded(rows, vectors).cache("encode-rows", always=True)
        return replace(features, made_by=None)  # later stages know them by their content

    def _fit(self, rows: Rows, kept: list[Rows] | None = None) -> None:
        """`kept` gets each column of text, embedded. Without it, only a sample is embedded."""
        scale = check_choice("scale", self.scale, ["auto", "none", "standard", "minmax", "rows"])
        self.fill_ = check_choice("fill", self.fill, [True, False])
        rows, rng = rows.flat(), np.random.default_rng(0)
        names = getattr(self, "feature_names_in_", None)
        types = getattr(self, "feature_types_in_", ["number"] * rows.width)
        titles = [*range(1, rows.width + 1)] if names is None else list(names)
        columns = Columns.of(names, types, self._given_kinds(names, types))
        prose = self._prose
        fault = self._fit_network(prose, columns) if prose else None
        spelled, rows = rows, coded(rows, prose)
        with progress.stage("columns"):
            width = rows.width + self._text_width * len(self.text_columns)
            size = int(np.clip(_SAMPLE_VALUES // width, *_SAMPLE_ROWS))
            drawn = rows.sample_indices(size, rng)
            order = rng.permutation(len(drawn))
            picks = rows.per_block(lambda *ends: drawn[slice(*drawn.searchsorted(ends))] - ends[0])
            parts, gaps = zip(*rows.each(_picked, picks, name="sample-rows"), strict=True)
            sample = np.concatenate(parts)[order].astype(float, order="F")
            self.has_missing_ = any(gaps)
            self.fill_values_ = fill_values(sample, (columns.kinds == "number") & (scale == "auto"))
            sample = _without_fill_values(sample, self.fill_values_)
            self.row_scaled_ = np.empty(0, int)
            fixed = None if scale == "auto" else self._fixed_scaling(rows, sample, columns, scale)
        if texts := self.text_columns:
            if np.isnan(sample[:, texts]).all(axis=0).any():
                raise InputError("every text is empty" + " in a column" * (rows.width > 1))
            vectors = (rows[order] for rows in self._sampled_vectors(spelled, drawn, kept))
            sample = np.asfortranarray(with_vectors(sample, texts, *vectors))
            columns = columns.with_texts(texts, self._text_width)
        with progress.stage("columns"):
            try:
                self.encoding_, kinds = fit_encoding(sample, columns, fixed, rng)
            except InputError as error:
                raise fault or error from None
        kinds[texts] = "text"
        self.kinds_ = dict(zip(titles, map(str, kinds), strict=False))
        self.n_components_ = len(self.encoding_.owners)
        if fault and not np.isin(kinds, KINDS[:-1]).any():
            raise fault
        if fault:
            progress.logger.warning(
                "column %r was not read for its meaning: %s", titles[prose[0]], fault
            )
        if self._is_one_text:
            self.has_missing_ = False
            note_blank_texts(texts_at(spelled, *texts))

    def note_new_blanks(self, X: Any) -> None:
        """Warn of the rows to be predicted that have nothing but an empty text."""
        if self._is_one_text:
            note_blank_texts(texts_at(self._new_rows(X), *self.text_columns), is_fit=False)

    def _fit_network(self, prose: list[int], columns: Columns) -> Exception | None:
        """Take the `prose` as text. Returns why not, if nobody asked and other columns may do."""
        try:
            self.network_, self.text_columns_ = text_network(self.text_model), prose
        except (InputError, ConnectionError) as error:
            if columns.is_given[prose].any() or not is_auto(self.text_model):
                raise
            if len(prose) == len(columns.kinds):
                raise
            return error
        return None

    def _sampled_vectors(self, rows: Rows, drawn: Array, kept: list[Rows] | None) -> list[Array]:
        rows = rows.subset(drawn) if kept is None else rows
        vectors = [self.network_.cached_rows(texts_at(rows, at)) for at in self.text_columns]
        if kept is not None:
            kept += vectors
        return [each.subset(drawn).collect("sample-texts") for each in vectors]

    @property
    def _prose(self) -> list[int]:
        """The places of the columns that come as strings, even if no network is there for them."""
        types = getattr(self, "feature_types_in_", ())
        return [at for at, kind in enumerate(types) if kind == "prose"]

    @property
    def _text_width(self) -> int:
        return self.network_.n_components_ if self.text_columns else 0

    @property
    def _is_one_text(self) -> bool:
        """Whether one text is all that a row has, so that nothing could fill in for it."""
        return len(self.text_columns) == 1 and self.has_only_texts

    def _given_kinds(self, names: Any, types: Any) -> dict[int, str]:
        if not isinstance(self.kinds, Mapping | None):
            raise InputError(f"kinds must map columns to their kinds; got {self.kinds!r}")
        names, given = () if names is None else names, dict[int, str]()
        for column, kind in (self.kinds or {}).items():
            check_choice(f"the kind of column {column!r}", kind, KINDS)
            places = [at for at, name in enumerate(names) if column in (name, list_name(name))]
            if not places and (isinstance(column, Integral) or str(column).isdecimal()):
                places = [int(column) - 1] * (1 <= int(column) <= len(types))
            if not places:
                raise InputError(f"there is no column {column!r} to take as a {kind}")
            has_words = types[places[0]] in ("text", "prose")
            if kind in NUMBER_KINDS and has_words:
                raise InputError(f"column {column!r} holds words, so it cannot be a {kind}")
            if kind == "text" and not has_words:
                raise InputError(f"column {column!r} holds no words, so it cannot be a text")
            given |= dict.fromkeys(places, kind)
        return given

    def _fixed_scaling(self, rows: Rows, sample: Array, columns: Columns, scale: str) -> Array:
        """Each column's offset and divisor. `sample` gets what is done to whole rows, in place."""
        if scale == "rows":
            self.row_scaled_ = columns.numbers(sample)
            sample[:] = _with_rows_scaled(sample, self.row_scaled_)
        if scale in ("rows", "none"):
            return np.array([[0.0], [1.0]]).repeat(rows.width, axis=1)
        scaler = ColumnScaler(scale).fit(rows)
        return np.array([scaler.offset_, scaler.scale_])

    def widen(self, gaps: Array) -> None:
        """Learn that the fitted rows are part of a table whose columns have `gaps`."""
        self.has_missing_ = bool(gaps.any())
        used = np.unique(self.encoding_.owners)
        self.n_missing_ = int(gaps[used].sum()) if self.has_missing_ else 0

    def transform_rows(self, rows: Rows) -> Rows:
        """The features of raw rows, lazily."""
        texts = (texts_at(rows, at) for at in self.text_columns)
        return self._encoded(rows, [self.network_.transform_rows(each) for each in texts])

    def _encoded(self, rows: Rows, vectors: list[Rows]) -> Rows:
        # The codes of words are float64, which says nothing of the precision that is wanted.
        has_words = {"text", "prose"} & {*getattr(self, "feature_types_in_", ())}
        dtype = np.dtype(np.float32) if has_words else rows.float_dtype
        rows = coded(rows.flat(), self._prose)
        rows = rows.reblock(block_bounds((len(rows), self.n_components_))) if vectors else rows
        rows = rows.for_width(self.n_components_)
        settings = self.encoding_, self.fill_values_, self.row_scaled_, self.fill_, dtype.str
        texts = (
            [] if self._is_one_text else self.text_columns,
            *(v.reblock(rows.bounds) for v in vectors),
        )
        return rows.map(_features, *settings, *texts, row_shape=self.n_components_, dtype=dtype)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Each feature's column. The levels of a category are numbered, the commonest first."""
        super().get_feature_names_out(input_features)  # for its checks
        titles = getattr(self, "feature_names_in_", input_features)
        titles = [f"x{at}" for at in range(self.n_features_in_)] if titles is None else titles
        items = [item_names(titles[at], self._text_width) for at in self.text_columns]
        titles = list(chain(titles, *items))
        numbers, (categories, starts, _) = self.encoding_[:2]
        names = [titles[at] for at in numbers.columns]
        for at, count in zip(categories, np.diff(starts), strict=True):
            names += [f"{titles[at]}#{level}" for level in range(count)]
        return np.array(names, object)

    def in_units(self, features: Array) -> Array:
        """Rows of `features`, such as centres, with each number in the unit of its column."""
        numbers, values = self.encoding_.numbers, np.array(features, float)
        if not self.encoding_.keeps_units:
            values[:, : len(numbers.columns)] = numbers.decoded(values[:, : len(numbers.columns)])
        return values

    def columns_by_kind(self) -> dict[str, list[str]]:
        """The names of the columns of each kind. A column of lists is named once."""
        named: dict[str, dict[str, None]] = {}
        for title, kind in self.kinds_.items():
            named.setdefault(kind, {})[list_name(str(title))] = None
        for title, value in zip(self.kinds_, self.fill_values_, strict=False):
            if not np.isnan(value):
                named.setdefault("fill values", {})[f"{value:g} in {title}"] = None
        return {kind: list(titles) for kind, titles in named.items()}


def _picked(block: Array, rows: Array) -> tuple[Array, bool]:
    """Some `rows` of a block, and whether any of its rows has a gap."""
    return block[rows], has_gaps(block)


def _with_rows_scaled(block: Array, columns: Array) -> Array:
    if len(columns):
        block = block.astype(float)
        block[:, columns] = z_scores(block[:, columns], "f8")
    return block


def _without_fill_values(block: Array, fill_values: Array) -> Array:
    if np.isnan(fill_values).all():
        return block
    return np.where(block == fill_values, np.float32(np.nan), block)


def _features(
    block: Array,
    encoding: Encoding,
    fill_values: Array,
    row_scaled: Array,
    fill: bool,
    dtype: str,
    *texts: Any,
) -> Array:
    block = _with_rows_scaled(_without_fill_values(block, fill_values), row_scaled)
    return encode(with_vectors(block, *texts), encoding, fill, dtype)
