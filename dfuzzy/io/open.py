"""Open inputs as lazy samples, for Python and for the jobs of the command."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.errors import InputError
from dfuzzy.io.images.listing import holds_images
from dfuzzy.io.inputs import (
    arrays_in,
    find_sources,
    flattened,
    is_dataset,
    named_dataset,
    recorded,
    table_in,
)
from dfuzzy.io.joining import join_samples, join_tables
from dfuzzy.io.labels import open_labels
from dfuzzy.io.matrices import array_samples, object_samples, swap_names
from dfuzzy.io.options import COLUMN_OPTIONS, Options, UnknownColumnError, allow, given_options
from dfuzzy.io.readers.matlab import is_matlab
from dfuzzy.io.schema import Schema
from dfuzzy.io.source import Source, expand
from dfuzzy.io.tables.samples import table_samples
from dfuzzy.io.texts import holds_texts, lines_note, open_texts


def open_samples(*inputs: Any, **options: Unpack[Options]) -> Samples:
    """Open tables, arrays, images or folders of texts as lazy samples.

    A column is given by its name, or by its number counting from 1.

    Parameters
    ----------
    *inputs : str, path, a list of them, data frame or array
        Local paths, patterns or fsspec URLs, whose rows are joined in the order given.
        Credentials come from the environment. Objects may be of pandas, Dask, xarray, SciPy
        or AnnData. ``"dataset:NAME"`` is one of `dfuzzy.datasets`.
    key : str, optional
        The array or sheet to read from an input that holds several.
    columns : column or list of them, optional
        The columns to use, in this order. By default, all but those that are like ids.
        The name of a column of lists means all its items.
    drop : column or list of them, optional
        Columns to leave out.
    id_column : column, optional
        The names of the rows. By default, a frame's index or a leading column of text or ids.
    label_column : column, optional
        Known classes. They become ``labels``, and are no part of the data.
    header : bool, optional
        Whether text or a sheet names its columns. By default this is found from the first rows.
    delimiter : str, optional
        The character between the cells of text. By default this is found from the first rows.
    decimal : {".", ","}, optional
        The decimal mark of text. By default this is found from the first rows.
    transpose : bool, default=False
        Make a sample of each column. The options above still mean the columns as stored.
    image_shape : (height, width) or (height, width, channels), optional
        Each row is an image of this shape.
    image_size : int or (height, width), optional
        The size to bring image files to.
    colour : bool, optional
        Whether to read image files in colour. By default this is found from the files.
    skip_bad : bool, default=False
        Leave out the image or text files that cannot be read, and list them in ``skipped``.

    Returns
    -------
    Samples
        Its ``notes`` say what was left out or decided. Missing cells are NaN. Of a table,
        ``data`` has the columns of numbers, and ``raw`` has the words, dates and lists too.

    Raises
    ------
    InputError
        If an input is damaged, ambiguous or of an unknown format, if an option does not apply to
        it, or if the inputs do not fit together. Damage among the values of an array is raised by
        the first computation that meets it.

    Examples
    --------
    >>> import pandas as pd
    >>> towns = pd.DataFrame({"town": ["Ely", "Rye"], "rain": [1.5, 2.5], "sun": [4.1, 5.2]})
    >>> samples = open_samples(towns)
    >>> samples.ids.tolist(), samples.feature_names
    (['Ely', 'Rye'], ('rain', 'sun'))
    """
    return read_samples(inputs, options, Schema())


@dataclass(frozen=True)
class Reading:
    """Inputs, and their classes: in a ``label_column``, in `truth_files`, or `by_folder`."""

    inputs: Sequence[str]
    options: Options
    truth_files: Sequence[str] = ()
    truth_key: str | None = None
    by_folder: bool = False

    def files(self) -> list[str]:
        """The paths, patterns and URLs that will be read."""
        return [name for name in (*self.inputs, *self.truth_files) if not is_dataset(name)]

    def found_inputs(self) -> list[str]:
        """The files and folders that the samples come from, with patterns expanded."""
        return [str(url) for name in self.inputs if not is_dataset(name) for url in expand(name)]

    def read(self, like: Schema | None = None) -> tuple[Samples, Array | None]:
        """The samples, and their known classes if those were asked for."""
        column, is_builtin = self.options.get("label_column"), is_dataset(self.inputs[0])
        try:
            samples = read_samples(self.inputs, self.options, like or Schema())
        except UnknownColumnError as error:
            if column is not None and error.column == column:
                raise InputError(f"{column} does not exist as a file, and {error}") from None
            raise
        if self.by_folder and (samples.labels is None or is_builtin):
            raise InputError(
                "scoring by folder needs images or texts that lie in a folder for each class"
            )
        if self.by_folder or column is not None or (is_builtin and self.truth_files == self.inputs):
            return samples, samples.labels
        if not self.truth_files:
            return samples, None
        title = samples.placement.id_name if samples.placement else None
        truth = open_labels(*self.truth_files, key=self.truth_key, ids=samples.ids, id_column=title)
        if len(truth) != len(samples):
            raise InputError(
                f"the truth has {len(truth):,} labels, but the input has {len(samples):,} samples"
            )
        return samples, truth

    def record(self, samples: Samples) -> dict[str, Any]:
        """The attributes by which a result's input can be opened again."""
        return (samples.provenance or {}) | {"truth": list(map(recorded, self.truth_files))}


def read_samples(inputs: Sequence[Any], options: Options, like: Schema) -> Samples:
    """Do as `open_samples` does, but take what `options` leave open from the samples `like`."""
    inputs, options = flattened(inputs), given_options(options)
    if (samples := named_dataset(inputs)) is None:
        samples = _read_sources(find_sources(inputs), options, like)
    else:
        allow(options, inputs[0])
    if not all(isinstance(name, str | os.PathLike) for name in inputs):
        return samples
    provenance = {
        "inputs": list(map(recorded, inputs)),
        "reading": {name: np.array(value, object).tolist() for name, value in options.items()},
        "placement": samples.placement and samples.placement._asdict(),
        "decimal": samples.decimal,
        "levels": samples.levels,
        "notes": samples.notes,
        "skipped": samples.skipped,
    }
    return replace(samples, provenance=json.loads(json.dumps(provenance, default=np.generic.item)))


def _read_sources(sources: list[Any], options: Options, like: Schema) -> Samples:
    images = [source for source in sources if isinstance(source, Source) and holds_images(source)]
    if texts := list(filter(holds_texts, images)):
        if len(texts) < len(sources):
            raise InputError(f"cannot join the texts of {texts[0].name} with other kinds of input")
        return open_texts(texts, options)
    if len(images) == len(sources):
        from dfuzzy.io.images.open import open_images

        return open_images(images, options, like)
    if images:
        raise InputError(f"cannot join the images of {images[0].name} with tables or arrays")
    options = Options(transpose=like.options.get("transpose", False)) | options
    if options["transpose"] and "label_column" in options:
        raise InputError("with `transpose=True` a column is a sample, so give the labels as a file")
    runs, decimal = _runs(sources, options, like)
    parts = []
    for source, contents in runs:
        parts.append((_name(source), samples := _samples_in(source, contents, options, like)))
        if not like.sample_shape and samples.placement:  # what could not be joined to it follows it
            like = Schema(samples.shape[1:], samples.feature_names, samples.placement)
    joined = replace(join_samples(parts), decimal=decimal)
    return replace(joined, notes=(*joined.notes, *lines_note(sources, joined)))


def _runs(
    sources: list[Any], options: Options, like: Schema
) -> tuple[list[tuple[Any, Any]], str | None]:
    """Each input with its arrays, or with the tables to be read as one; and their decimal mark."""
    runs: list[tuple[Any, Any]] = []
    names, decimal, transpose = like.feature_names or (), like.decimal, options["transpose"]
    for source in sources:
        if hasattr(source, "columns") and hasattr(source, "dtypes"):
            from dfuzzy.io.tables.frames import open_frame

            allow(options, _name(source), *COLUMN_OPTIONS)
            table = open_frame(source)
        elif not isinstance(source, Source):
            runs.append((source, None))
            continue
        elif (arrays := arrays_in(source)) is not None:
            runs.append((source, arrays))
            continue
        else:
            table = table_in(source, options, like.options, () if transpose else names, decimal)
        decimal, titles = decimal or table.decimal, enumerate(table.header or ())
        names = names or tuple(name for at, name in titles if name and table.dtypes[at] is not None)
        if not table.chunks:
            continue
        run = runs[-1][1] if runs and isinstance(runs[-1][1], list) and not transpose else []
        # Columns are matched by name, or else by position.
        if run and ((run[0].header and table.header) or len(run[0].dtypes) == len(table.dtypes)):
            run.append(table)
        else:
            runs.append((source, [table]))
    if not runs:
        raise InputError(f"{_name(sources[-1])} holds no samples")
    return runs, decimal


def _samples_in(source: Any, contents: Any, options: Options, like: Schema) -> Samples:
    if contents is None:
        samples = object_samples(source, options, like)
    elif isinstance(contents, list):
        table = join_tables(contents)
        layout = options, table.header, len(table.dtypes), table.name
        filled = like.fill(*layout)
        samples = table_samples(table, filled, {} if options["transpose"] else like.coders(*layout))
        if options["transpose"]:
            samples = swap_names(replace(samples, data=samples.data.T))
    else:
        samples = array_samples(source, contents, options, like)
    samples, shape = like.ordered(samples, _name(source)), options.get("image_shape")
    were_images = len(like.sample_shape) > 1
    if shape is None and were_images and samples.shape[1:] == (math.prod(like.sample_shape),):
        shape = like.sample_shape
    by_column = isinstance(source, Source) and is_matlab(source)
    return samples if shape is None else _as_images(samples, shape, _name(source), by_column)


def _as_images(samples: Samples, shape: Sequence[int], name: str, by_column: bool) -> Samples:
    """Fold each row into an image. MATLAB stores the pixels of one `by_column`."""
    if len(samples.shape) > 2:
        raise InputError(f"`image_shape` does not apply to {name}, which holds images")
    if len(shape) not in (2, 3) or min(shape) < 1 or math.prod(shape) != samples.shape[1]:
        raise InputError(
            f"`image_shape` must be a height and width, and perhaps channels, that make the "
            f"{samples.shape[1]:,} values in a row of {name}; got {' x '.join(map(str, shape))}"
        )
    rows = samples.data.rechunk({1: -1})
    data = rows.reshape(len(samples), *(shape[::-1] if by_column else shape))
    if by_column:
        data = data.transpose(0, *range(len(shape), 0, -1))
    notes = [*samples.notes, *["pixels column by column, as in MATLAB"] * by_column]
    return replace(samples, data=data, feature_names=None, raw=None, notes=tuple(notes))


def _name(source: Any) -> str:
    return source.name if isinstance(source, Source) else f"the {type(source).__name__}"
