"""What a result says about how further samples must be read."""

from contextlib import suppress
from typing import Any

from dfuzzy.blocks.inputs import Placement
from dfuzzy.errors import InputError
from dfuzzy.io.inputs import find_sources, table_in
from dfuzzy.io.schema import Schema
from dfuzzy.pipeline import steps, table_features


def fitted_schema(model: Any, attributes: dict[str, Any]) -> Schema:
    """How the samples were read that `model` was fitted to."""
    first, options = steps(model)[0], attributes.get("reading", {})
    if not hasattr(first, "n_features_in_"):
        return Schema(options=options)
    names = tuple(map(str, getattr(first, "feature_names_in_", ()))) or None
    placement = attributes.get("placement")
    if placement and "id_name" not in placement:
        placement = placement | {"id_name": _id_name(attributes, Placement(**placement), names)}
    place, unused = Placement(**placement) if placement else None, frozenset[str]()
    if place and len(place.raw_columns) == first.n_features_in_:
        place = place._replace(columns=place.raw_columns)
    if names and (table := table_features(model)):
        unused = frozenset(names) - {names[at] for at in table.owners}
    return Schema(
        tuple(getattr(first, "sample_shape_", [first.n_features_in_])),
        names,
        place,
        options,
        attributes.get("decimal"),
        attributes.get("levels"),
        tuple(map(str, getattr(first, "feature_types_in_", ()))),
        unused,
    )


def _id_name(attributes: dict[str, Any], at: Placement, names: Any) -> str | None:
    """The first release stored only the position of the ids, so ask the header of its input."""
    path = attributes["inputs"][0]
    if at.id_column is None or not names or "://" in path:  # a prediction calls no other server
        return None
    with suppress(InputError, OSError):
        header = table_in(find_sources([path])[0], {}, attributes["reading"], names).header or ()
        if len(header) == at.width and tuple(header[column] for column in at.columns) == names:
            return header[at.id_column]
    return None
