"""Features of photos and texts from a pretrained network."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from importlib.metadata import version
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.base import BlockTransformer
from dfuzzy.blocks import Rows, block_bounds, even_bounds
from dfuzzy.blocks.coding import Coder
from dfuzzy.blocks.fingerprint import Lineage, fingerprint
from dfuzzy.blocks.inputs import RawTable, draft_of
from dfuzzy.blocks.stages import current_workspace
from dfuzzy.blocks.tables import as_table, lone_column
from dfuzzy.blocks.tasks import cache_budget
from dfuzzy.blocks.texts import are_blank
from dfuzzy.errors import InputError
from dfuzzy.features.device import check_device
from dfuzzy.features.gradient import check_images
from dfuzzy.features.network import PACKAGES, Network, rgb_bytes
from dfuzzy.features.sentences import TextNetwork
from dfuzzy.parameters import check_choice, check_integer, is_auto, with_parameters
from dfuzzy.storage.row_cache import RowCache, pack

_RECIPE = 1  # raise this when the same samples and settings give other features than before
_INT8_RECIPE = "int8-2"  # or only this, if they do so in 8 bits alone
_IMAGE_SIZE = 196
_CPU_BATCH = 4  # more is no faster there, and takes more memory
_VIEWED_FRACTION, _FEWEST_VIEWS, _MOST_VIEWS = 0.2, 100, 512  # 40 views gain nothing
_VIEW_MARGIN = 0.1

_is_predicting = ContextVar("is_predicting", default=False)


class _Medium(NamedTuple):
    unit: str
    stage: str
    network: type[Network]
    model: str
    task_rows: int
    """Some seconds of work at most, which is all that a killed task loses."""


IMAGES = _Medium("images", "photo-features", Network, "facebook/dinov2-small", 32)
TEXTS = _Medium(
    "texts", "text-features", TextNetwork, "sentence-transformers/all-MiniLM-L6-v2", 512
)


@with_parameters
class PretrainedFeatures(BlockTransformer):
    """Describe each image or text by what a pretrained network finds in it.

    A model given by name or folder needs the ``photos`` extra, and runs on a GPU where there is
    one. Texts are a list of strings, or a table with one column of them. In a workspace the
    features are kept by each sample's content, so that a later fit embeds only new samples.

    Parameters
    ----------
    model : str, path or callable, default="auto"
        A model on the Hugging Face Hub, or a folder that holds one. "auto" is
        ``facebook/dinov2-small`` for images and ``sentence-transformers/all-MiniLM-L6-v2`` for
        texts. Only safetensors weights are read, and no code that comes with a model is run. A
        callable gets a batch of images as they are in ``X``, or an array of strings, perhaps from
        several threads, and returns a row for each. Its features are not kept in a workspace, and
        an estimator that holds it cannot be saved.
    revision : str, optional
        A branch, tag or commit on the Hub. By default, the main branch at the time of the fit.
    image_size : int, "model" or "auto", default="auto"
        The side to which whole images are scaled. "model" scales and crops as the model's own
        preprocessing does. "auto" is 196 for the default model, and "model" for others.
    pooling : {"auto", "model", "layers"}, default="auto"
        What describes an image: the model's own pooled output, or for a vision transformer its
        first token and the mean of its patches two thirds of the way up. "auto" is "layers" for
        the default model, and "model" for others. With "layers", `FuzzyGraphClustering` has up to
        about 512 photos embedded once more, cut and mirrored, to learn which features to trust.
    precision : {"auto", "int8", "float32"}, default="auto"
        "int8" runs the linear layers in 8 bits on an x86 CPU with AVX2, and in float32
        elsewhere, as on a GPU. "auto" is that for the default models, and "float32" for others.
    batch_size : int or "auto", default="auto"
        The most samples that the model gets at once. A task has at most 32 images or 512 texts.
        "auto" is 4 images on a CPU, and otherwise all of them.
    normalize : bool, default=True
        Whether rows are scaled to unit length.
    device : str, default="auto"
        Where the network runs: "cpu", "cuda", or a numbered GPU such as "cuda:1". With "auto",
        each worker takes its first CUDA GPU, or else its CPU. It may be changed after the fit, and
        `dfuzzy.save` does not store it. A callable sees to its own device.

    Attributes
    ----------
    model_ : str or None
        The model's name, or the full path of its folder. None for a callable.
    revision_ : str or None
        The commit, or the SHA-256 of the folder's files. `transform` uses exactly this one.
    settings_ : dict
        The image size, pooling and precision, where they are not the model's own and float32.
    noise_ : ndarray or None
        A named model's features of three images of noise, by which outlier scores know others.

    Examples
    --------
    >>> import numpy as np
    >>> mean_colour = lambda images: images.mean(axis=(1, 2))
    >>> PretrainedFeatures(mean_colour).fit_transform(np.full((1, 8, 8, 3), [0.0, 3, 4]))
    array([[0. , 0.6, 0.8]])
    """

    model: str | os.PathLike[str] | Callable[[Array], Any] = "auto"
    _: KW_ONLY
    revision: str | None = None
    image_size: int | str = "auto"
    pooling: str = "auto"
    precision: str = "auto"
    batch_size: int | str = "auto"
    normalize: bool = True
    device: str = "auto"

    def _raw(self, X: Any, is_new: bool = False) -> Any:
        table = X if is_new and self._medium is IMAGES else as_table(X)
        if not isinstance(table, RawTable):
            # Scaling images down hides how coarsely they were decoded.
            settings = getattr(self, "settings_", {}) if is_new else self._settings(IMAGES)
            return draft_of(X) if settings.get("image_size", np.inf) <= _IMAGE_SIZE else X
        names = table.names or ()
        if is_new and (title := getattr(self, "feature_names_in_", [None])[0]) in names:
            table = as_table(X, {title: Coder("prose")})
            return lone_column(table, (table.names or ()).index(title))
        for kind in ("prose", "text"):
            if len(places := np.flatnonzero(np.equal(table.kinds, kind))) == 1:
                return lone_column(table, int(places[0]))
            if len(places):
                raise InputError(
                    f"pretrained features take one column of text, but there are {len(places)}; "
                    "choose one with `columns`, or let TableFeatures take them all"
                )
        if is_new:
            raise InputError("the fit was to texts, but X has none")
        return X

    def _fit(self, rows: Rows) -> None:
        size = self.batch_size
        self.batch_size_ = None if is_auto(size) else check_integer("batch_size", size)
        check_device(self.device)
        self.normalize_ = check_choice("normalize", self.normalize, [True, False])
        if rows.dtype == object:
            probe = np.array([["A text."]], object)
        else:
            check_images("pretrained", rows.shape, ", or texts")
            probe = _noise_images(rows.shape[1:])
        if not self.model or not (
            callable(self.model) or isinstance(self.model, str | os.PathLike)
        ):
            raise InputError(f"model must be a name, a folder or a callable; got {self.model!r}")
        self.model_ = self.revision_ = None
        self.settings_: dict[str, Any] = {}
        with progress.stage("loading the network"):
            if not callable(self.model):
                name = self._medium.model if is_auto(self.model) else os.fspath(self.model)
                self.settings_ = self._settings(self._medium)
                network = self._medium.network.find(name, self.revision)
                self.model_, self.revision_ = network.name, network.revision
            embedder = self._embedder("cpu")  # the GPUs may all be on other machines
            found = _embed(probe.astype(rows.dtype), embedder, None, "f4")
        self.n_components_ = found.shape[1]
        self.noise_ = found if self.model_ is not None and self._medium is IMAGES else None

    @property
    def _medium(self) -> _Medium:
        return TEXTS if len(self.sample_shape_) == 1 else IMAGES

    def _settings(self, medium: _Medium) -> dict[str, Any]:
        """The defaults are tuned to the default models. Others run as their makers ran them."""
        size, is_default = self.image_size, self.model in ("auto", medium.model)
        given = {
            "precision": check_choice("precision", self.precision, ["auto", "int8", "float32"]),
            "pooling": check_choice("pooling", self.pooling, ["auto", "model", "layers"]),
            "image_size": size if size in ("auto", "model") else check_integer("image_size", size),
        }
        tuned: dict[str, Any] = {"precision": "int8"}
        if medium is IMAGES:
            tuned |= {"pooling": "layers", "image_size": _IMAGE_SIZE}
        chosen = {
            name: value if is_auto(given[name]) else given[name]
            for name, value in tuned.items()
            if is_default or not is_auto(given[name])
        }
        return {name: value for name, value in chosen.items() if value not in ("model", "float32")}

    def fit_rows(self, X: Any) -> Rows:
        """Fit to `X` and embed it now, so that the next step may pass over the rows freely."""
        return self._fitted_rows(self.fit(X)._new_rows(X))

    def fit_rows_and_changes(self, X: Any) -> tuple[Rows, Array | None]:
        """`fit_rows`, and how the features of some photos change when those are cut and mirrored.

        The changes are None for few photos, and unless the pooling is "layers".
        """
        rows = self.fit(X)._new_rows(X)
        n_views = min(_VIEWED_FRACTION * len(rows), _MOST_VIEWS)
        if self.settings_.get("pooling") != "layers" or n_views < _FEWEST_VIEWS:
            return self._fitted_rows(rows), None
        with self._embedding(len(rows)) as cache:
            pairs = self._features(rows, cache, n_views / len(rows))
            pairs = pairs.cache("embed-images", always=True)
        changes = np.concatenate(pairs.each(itemgetter(1), name="take-changes"))
        changes = np.unique(changes, axis=0)  # copies of a photo are all picked, or none is
        return _by_content(pairs.map(itemgetter(0))), changes if len(changes) > 1 else None

    def _fitted_rows(self, rows: Rows) -> Rows:
        if self._medium is TEXTS:
            note_blank_texts(rows)
        return self.cached_rows(rows)

    def note_new_blanks(self, X: Any) -> None:
        """Warn of the empty texts among samples that are to be predicted."""
        if self._medium is TEXTS:
            note_blank_texts(self._new_rows(X), is_fit=False)

    def transform_rows(self, rows: Rows) -> Rows:
        """The features of samples of the fitted shape, lazily. Each pass runs the network."""
        size = len(rows) * self.n_components_ * rows.float_dtype.itemsize
        if _is_predicting.get() and size <= cache_budget():
            return self.cached_rows(rows)
        return self._features(rows, self._cache())

    def cached_rows(self, rows: Rows) -> Rows:
        """The same features, computed now and kept in memory for any number of passes."""
        with self._embedding(len(rows)) as cache:
            features = self._features(rows, cache).cache(f"embed-{self._medium.unit}", always=True)
        return _by_content(features)

    @contextmanager
    def _embedding(self, count: int) -> Iterator[RowCache | None]:
        """The stage in which `count` samples are embedded, and its cache."""
        with progress.stage("features"):
            cache, workspace = self._cache(), current_workspace()
            with progress.paced(count, self._medium.unit):
                yield cache
            if cache and workspace and pack(cache.url) < count and cache.files:
                workspace.reused.append(self._medium.stage)

    @contextmanager
    def predicting(self, count: int) -> Iterator[None]:
        """Inside this context, the `count` samples of `transform_rows` report their rate.

        They get a pass of their own if they fit, since a later step's blocks may each take an hour.
        """
        with progress.assigned(_is_predicting, True), progress.paced(count, self._medium.unit):
            yield

    def _embedder(self, device: str) -> "_Embedder":
        if self.model_ is not None and self.revision_ is not None:
            settings = getattr(self, "settings_", {})  # format 1 has none
            network = self._medium.network(self.model_, self.revision_, device, **settings)
            return _Embedder(network, self.batch_size_, self.normalize_)
        if not callable(self.model):
            raise InputError("model was a callable in the fit; set it again with set_params")
        return _Embedder(self.model, self.batch_size_, self.normalize_)

    def _cache(self) -> RowCache | None:
        workspace = current_workspace()
        if workspace is None or self.revision_ is None:
            return None
        releases = [version(name).partition("+")[0] for name in PACKAGES]  # without +cpu or +cu130
        identity = (
            self.revision_,
            _RECIPE,
            releases,
            *sorted(getattr(self, "settings_", {}).items()),
        )
        # The build is no part of it, so that the cache outlives an upgrade.
        digest = fingerprint(self._medium.stage, self.n_components_, [identity])
        return RowCache.open(workspace, self._medium.stage, digest, self.n_components_)

    def _features(self, rows: Rows, cache: RowCache | None, viewed: float = 0) -> Rows:
        """If a fraction is `viewed` again, each block is the pair from `_embed_with_changes`."""
        device = check_device(self.device)
        embedder, anywhere = self._embedder(device), self._embedder("auto")
        if max(np.diff(rows.bounds)) > self._medium.task_rows:
            rows = rows.reblock(even_bounds(len(rows), self._medium.task_rows))
        placed = rows if device in ("auto", "cpu") else rows.on_workers()
        dtype = np.dtype(np.float32) if self._medium is TEXTS else rows.float_dtype
        kernel: Any = partial(_embed_with_changes, viewed=viewed) if viewed else _embed
        features = placed.map(
            kernel, embedder, cache, dtype, row_shape=self.n_components_, dtype=dtype, is_slow=True
        )
        # What the cache holds makes no difference to the values, and the device only rounds them.
        return replace(features, made_by=Lineage(lambda: (_embed, rows, anywhere)))


def _noise_images(shape: tuple[int, ...]) -> Array:
    """Strong noise, faint noise, and noise without colour."""
    images = np.random.default_rng(0).integers(256, size=(3, *shape))
    images[1] = 80 + images[1] * 3 // 8
    images[2] = images[2, ..., :1] if len(shape) > 2 else images[2]
    return images


def _by_content(features: Rows) -> Rows:
    """Later stages know kept features by their content, which works for a callable too."""
    return replace(features.reblock(block_bounds(features.shape)).cache(), made_by=None)


def note_blank_texts(rows: Rows, is_fit: bool = True) -> None:
    """Warn of the rows of strings that are all empty. A fit needs some others."""
    with progress.stage("reading"):
        blank = np.flatnonzero(np.concatenate(rows.each(_are_blank_rows, name="find-empty-texts")))
    if is_fit and len(blank) == len(rows):
        raise InputError("every text is empty")
    if len(blank):
        progress.logger.warning(
            "%s empty, first at row %d (counting from 0); empty texts are all alike, and go to "
            "one cluster",
            "1 text is" if len(blank) == 1 else f"{len(blank):,} texts are",
            blank[0],
        )


def _are_blank_rows(block: Array) -> Array:
    return np.asarray(are_blank(block).all(axis=1))


@dataclass(frozen=True)
class _Embedder:
    function: Callable[[Array], Any]
    batch_size: int | None
    normalize: bool

    def __call__(self, samples: Array) -> Array:
        is_whole = samples.dtype == object or self._is_on_gpu()
        size = self.batch_size or (len(samples) if is_whole else _CPU_BATCH)
        starts = range(0, len(samples), size)
        return np.concatenate([self._batch(samples[at : at + size]) for at in starts])

    def __sizeof__(self) -> int:
        # A callable may hold weights. Passing for large, it travels once a worker, not a task.
        return 2**20

    def _is_on_gpu(self) -> bool:
        return isinstance(self.function, Network) and self.function.place() != "cpu"

    def _batch(self, samples: Array) -> Array:
        kind = "text" if samples.dtype == object else "image"
        features = np.asarray(
            self.function(samples.flatten() if kind == "text" else samples.copy())
        )
        if features.shape[:1] != (len(samples),) or features.dtype.kind not in "buif":
            raise InputError(
                f"the model must give a row of numbers for each {kind}, but for {len(samples)} "
                f"it gave {features.dtype} values in shape {features.shape}"
            )
        if not np.isfinite(features).all():
            raise InputError(f"the model gave NaN or infinity for some {kind}")
        return features.reshape(len(samples), -1)


def _embed(block: Array, embedder: _Embedder, cache: RowCache | None, dtype: Any) -> Array:
    if isinstance(network := embedder.function, Network):
        block = network.prepared(block)
    if cache is not None and isinstance(network, Network):
        variant = _INT8_RECIPE if network.placed().precision == "int8" else ""
        features = cache.apply(embedder, block, variant)
    else:
        features = embedder(block)
    features = features.astype(np.float64)
    if embedder.normalize:
        lengths = np.linalg.norm(features, axis=1, keepdims=True)
        features /= np.where(lengths > 0, lengths, 1)
    return features.astype(dtype)


def _embed_with_changes(
    block: Array, embedder: _Embedder, cache: RowCache | None, dtype: Any, viewed: float
) -> tuple[Array, Array]:
    """Images are picked by their content, so that a growing set needs no new views of old ones."""
    features = _embed(block, embedder, cache, dtype)
    picked = np.array([zlib.crc32(image.tobytes()) for image in block]) < viewed * 2**32
    if not picked.any():
        return features, features[:0]
    height, width = block.shape[1:3]
    top, left = int(_VIEW_MARGIN * height), int(_VIEW_MARGIN * width)
    views = rgb_bytes(block[picked])[:, top : height - top, left : width - left][:, :, ::-1]
    return features, _embed(views, embedder, cache, dtype) - features[picked]
