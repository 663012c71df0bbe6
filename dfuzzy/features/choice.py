"""Which features describe which samples, and what the default method should know of them."""

from typing import Any

import numpy as np
from sklearn.base import clone

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.base import BlockTransformer
from dfuzzy.blocks import Rows
from dfuzzy.blocks.inputs import RawTable, draft_of
from dfuzzy.errors import InputError
from dfuzzy.features.gradient import GradientFeatures, are_figures, are_images, spread_blocks
from dfuzzy.features.network import INSTALL, Network, is_installed
from dfuzzy.features.pretrained import IMAGES, PretrainedFeatures
from dfuzzy.features.table import TableFeatures
from dfuzzy.parameters import is_auto
from dfuzzy.solvers import constants
from dfuzzy.solvers.gradients import plain_fractions, shared_layout

_MOST_NEIGHBORS = 64
_COUNTING_NEIGHBORS = 16  # many more would hide small topics
_SOME_CLUSTERS = 10
_ROWS_A_NEIGHBOR = 6  # of a mean cluster
_MOST_LINKS = 3_000_000  # so that no graph outgrows the largest one of 10 neighbours

_COMPARED = 256
_FEWEST_COMPARED = 10
_LEAST_SIDE = 32  # in smaller grey images, a network finds too little
_SHARED_LAYOUT = 0.1  # textures and scenes have up to 0.06, and faces at least 0.25


def taken_input(features: Any, X: Any, is_new: bool) -> Any:
    """What these `features`, which may be a name, take of the input."""
    if isinstance(features, str) and features in ("auto", "pretrained"):
        is_table = is_auto(features) and draft_of(X) is X  # only colour photos have drafts
        features = TableFeatures() if is_table else PretrainedFeatures()
    takes_words = isinstance(features, TableFeatures | PretrainedFeatures)
    return features._raw(X, is_new) if takes_words else X


def choose_features(features: Any, rows: Rows) -> BlockTransformer | None:
    """The unfitted map that `features` stands for with these rows."""
    if isinstance(features, BlockTransformer):
        chosen: BlockTransformer = clone(features)
        return chosen
    if is_auto(features) and are_images(rows.shape):
        return image_features(rows)
    if is_auto(features):
        return TableFeatures() if len(rows.shape) == 2 else None
    return {"pretrained": PretrainedFeatures(), "gradient": GradientFeatures()}.get(features)


def network_rows(features: BlockTransformer | None, X: Any) -> tuple[Rows | None, Array | None]:
    """Fit `features` and describe `X` now if that takes a network, which must not run twice.

    With photos come the changes that another view makes to some of their features.
    """
    if isinstance(features, PretrainedFeatures):
        return features.fit_rows_and_changes(X)
    has_texts = (X.data if isinstance(X, RawTable) else X).dtype == object
    return features.fit_rows(X) if features is not None and has_texts else None, None


def whitening(features: BlockTransformer | None) -> float | None:
    """How far to whiten principal components before rows are scaled to one length, if at all.

    The columns of a table may be mostly noise beyond the first few, which whitening would raise.
    """
    if isinstance(features, GradientFeatures):
        return constants.WHITENING
    return 0.0 if is_network(features) else None


def is_network(features: BlockTransformer | None) -> bool:
    """Whether all of these fitted `features` come from a pretrained network."""
    is_named = isinstance(features, PretrainedFeatures) and features.model_ is not None
    return is_named or _are_of_texts(features)


def text_neighbors(features: BlockTransformer | None, n_rows: int, count: int | None) -> int:
    """The neighbours that texts need for `count` clusters, or to find that; or 0 for other samples.

    Texts on one story are each other's nearest, so that a few would link no stories to a topic.
    """
    most, count = (_MOST_NEIGHBORS, count) if count else (_COUNTING_NEIGHBORS, _SOME_CLUSTERS)
    wanted = min(n_rows // (_ROWS_A_NEIGHBOR * count), most, _MOST_LINKS // n_rows)
    return wanted if _are_of_texts(features) else 0


def _are_of_texts(features: BlockTransformer | None) -> bool:
    if isinstance(features, TableFeatures):
        return features.has_only_texts
    return isinstance(features, PretrainedFeatures) and len(features.sample_shape_) == 1


def image_features(rows: Rows) -> BlockTransformer:
    """The network, but for grey images that gradients suit, or if it is not to be had for those.

    Gradients compare images place by place. That suits figures on a plain ground, and images that
    share a layout, as faces and scans do, but not textures and scenes.
    """
    if _are_in_colour(rows):
        return PretrainedFeatures()
    if len(rows) < _FEWEST_COMPARED or min(rows.shape[1:3]) < _LEAST_SIDE:
        return GradientFeatures()
    with progress.stage("reading"):
        some = _sample(rows)
    if are_figures(plain_fractions(some)) or shared_layout(some) > _SHARED_LAYOUT:
        return GradientFeatures()
    try:
        with progress.stage("loading the network"):
            Network.find(IMAGES.model, None)
    except (InputError, ConnectionError) as error:
        progress.logger.warning(
            "these grey images look like textures or scenes, which a pretrained network would "
            "tell apart far better than the gradients that are used instead: %s",
            error if is_installed() else INSTALL,
        )
        return GradientFeatures()
    # Without colour, the earlier patches add mostly brightness and direction.
    return PretrainedFeatures(pooling="model")


def _sample(rows: Rows) -> Array:
    blocks = spread_blocks(rows)
    most = -(-_COMPARED // len(blocks))
    return np.concatenate(rows.each(_spread_rows, most, name="sample-images", only=blocks))


def _spread_rows(block: Array, most: int) -> Array:
    return block[:: -(-len(block) // most)].copy()


def _are_in_colour(rows: Rows) -> bool:
    """Whether red, green and blue differ anywhere."""
    if rows.shape[3:] < (3,):
        return False
    with progress.stage("reading"):
        first = rows.each(_has_colour, name="find-colour", only=[0])
        return any(first) or any(rows.each(_has_colour, name="find-colour"))


def _has_colour(block: Array) -> bool:
    return bool(np.any(block[..., 1:3] != block[..., :1]))
