"""All that the page's script shows, as JSON of a bounded size."""

import json
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from dfuzzy._names import shortened
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.description.cells import Table
from dfuzzy.description.frame import TOP
from dfuzzy.description.sample import Sample
from dfuzzy.description.traits import find_traits
from dfuzzy.errors import InputError
from dfuzzy.kernels.outliers import STRONG_OUTLIER
from dfuzzy.pipeline import final_step
from dfuzzy.plot.style import N_COLOURS, hex_colour
from dfuzzy.report.clusters import clusters_at
from dfuzzy.report.pictures import most_thumbnails, thumbnail_files
from dfuzzy.report.samples import cells_of, choose_rows, figures_of, places_of, shown_columns
from dfuzzy.results.answer import Answer, drawn
from dfuzzy.results.space import Space

_MOST_BYTES = 18_000_000
_SUGGESTED = 100
_NEW_GROUPS, _ROWS_A_NEW_GROUP = 10, 200
_LONGEST_NAME = 120
_LONGEST_FAULT = 500


def contents(
    answer: Answer,
    X: Any,
    levels: dict[int, Array],
    ids: Array | None,
    attributes: dict[str, Any],
    new_groups: list[Array],
    most: int,
) -> dict[str, Any]:
    """The clusters at each of `levels`, and at most `most` samples, with what `X` shows of them."""
    table = None if X is None else Table.of(answer.model, X)
    space = Space(answer, _rows(answer, X, table))
    images = space.rows if table is None else None
    sample = None if table is None else Sample.draw(table, answer.labels)
    traits = {
        count: find_traits(sample, labels[sample.numbers], TOP) if sample else []
        for count, labels in levels.items()
    }
    page: dict[str, Any] = {
        "count": len(answer.labels),
        "fingerprint": answer.fingerprint,
        "canName": not answer.is_prediction,
        "canDivide": answer.graph is not None,
        "colours": list(map(hex_colour, range(N_COLOURS))),
        "strongOutlier": STRONG_OUTLIER,
        "described": sample and len(sample.numbers),
        "chosen": list(levels).index(len(answer.sizes)),
        "levels": [
            {"count": count, "clusters": clusters_at(answer, labels, traits[count], sample)}
            for count, labels in levels.items()
        ],
    }

    # The lines of the command's summary stand in for traits that cannot be found again.
    lines = [] if sample else attributes.get("description", {}).get("clusters", [])
    for cluster in page["levels"][page["chosen"]]["clusters"]:
        if stability := attributes.get("stability"):
            cluster["stability"] = round(stability[cluster["number"]], 2)
        if cluster["number"] < len(lines):
            cluster["summary"] = lines[cluster["number"]]

    size = most if images is None else min(most, most_thumbnails(images))
    suggested = _suggested(answer, size)
    new = [drawn(group, _ROWS_A_NEW_GROUP) for group in new_groups[:_NEW_GROUPS]]
    rows, is_random, is_extreme = choose_rows(space, size, [suggested, *new])
    page["suggested"] = suggested.tolist()
    page["newGroups"] = [
        {"size": len(group), "rows": some.tolist()}
        for group, some in zip(new_groups, new, strict=False)
    ]
    shown = figures_of(answer, rows)
    shown["labels"] = np.column_stack([labels[rows] for labels in levels.values()]).tolist()
    if ids is not None:
        shown["id"] = [shortened(name, _LONGEST_NAME) for name in ids[rows].tolist()]
    if images is not None:
        page["pictures"], shown["picture"] = thumbnail_files(images, rows)
    if table is not None:
        columns = shown_columns(table, traits[len(answer.sizes)])
        page["columns"] = [
            {"place": at, "name": shortened(table.names[at], 40), "kind": table.kinds[at]}
            for at in columns
        ]
        shown["cells"] = cells_of(table, rows, columns)
    try:
        shown["place"] = places_of(space, rows)
    except (InputError, OSError) as error:  # the rest of the page needs no network
        page["mapFault"] = shortened(error, _LONGEST_FAULT)

    kept = _within(_MOST_BYTES - _n_bytes(page), shown, is_extreme)
    page["samples"] = {key: [values[at] for at in kept] for key, values in shown.items()}
    return page | {"randomCount": int(is_random[kept].sum())}


def _rows(answer: Answer, X: Any, table: Table | None) -> Rows | None:
    """A table may also hold what else is known of the samples, which the model does not take."""
    with suppress(InputError) if table else nullcontext():
        return None if X is None else answer.rows_of(X)
    return None


def _suggested(answer: Answer, size: int) -> Array:
    """The rows most worth labelling, of which a page of `size` samples has room for a quarter."""
    count = min(_SUGGESTED, min(size, len(answer.labels)) // 4)
    if answer.graph is None or not count:
        return np.empty(0, np.int64)
    rows: Array = final_step(answer.model).suggest(count)
    return rows


def as_json(value: Any) -> str:
    """JSON that cannot end the element that holds it."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", r"\u003c")


def _n_bytes(value: Any) -> int:
    return len(as_json(value).encode(errors="replace"))


def _within(room: int, shown: dict[str, list[Any]], is_extreme: Array) -> list[int]:
    """The places of the samples that fit in so many bytes. The last random ones go first."""
    sizes = np.array([_n_bytes(sample) for sample in zip(*shown.values(), strict=True)])
    order = np.argsort(~is_extreme, kind="stable")
    return sorted(order[sizes[order].cumsum() <= room].tolist())
