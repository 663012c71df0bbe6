"""The steps of ``suggest`` and ``refine``, which work from a result."""

from typing import Any

import numpy as np

from dfuzzy import progress
from dfuzzy.blocks.lasting import saving_at_once
from dfuzzy.cli.compute import Compute
from dfuzzy.cli.display import measure
from dfuzzy.cli.jobs import observing
from dfuzzy.errors import InputError
from dfuzzy.io.edits import Edits, read_edits
from dfuzzy.pipeline import final_step
from dfuzzy.results.export import write_columns
from dfuzzy.results.output import check_apart, check_output
from dfuzzy.results.result import Result, write_result


def suggest(source: str, target: str, count: int, overwrite: bool) -> int:
    """Write the samples most worth labelling as a table, and return how many there are."""
    result, model = _fit_in(source)
    check_apart(target, result.sources)
    if not hasattr(last := final_step(model), "suggest"):
        raise InputError(f"{type(last).__name__} keeps no graph, so it cannot suggest samples")
    rows = last.suggest(count)
    columns = {"row": rows} | ({"id": last.ids_[rows]} if hasattr(last, "ids_") else {})
    columns |= {"cluster": last.labels_[rows], "label": np.full(len(rows), "", "T")}
    write_columns(target, columns, overwrite)
    return len(rows)


def refine(
    source: str, file: str | None, typed: Edits, output: str, overwrite: bool, compute: Compute
) -> dict[str, Any]:
    """Apply the edits in a `file` and the `typed` ones, store the result, and give its summary."""
    with observing() as observed:
        with progress.stage("open"):
            result, model = _fit_in(source)
            read = [*result.sources, *filter(None, [file])]
            check_output(output, overwrite=overwrite, inputs=read)
            edits = typed if file is None else _joined(read_edits(file), typed, result)
            asked: dict[str, Any] = dict(zip(Edits._fields[:4], edits, strict=False))
            graph, notes = getattr(final_step(model), "graph_", None), []
            if (edits.split or edits.examples) and graph is not None and graph.numbers is not None:
                from dfuzzy.cli.columns import input_of  # slow to load
                from dfuzzy.plot.answer import Answer

                asked["X"] = input_of(result, Answer.of(model))
                notes.append("the rows beyond the graph were read from the input again")
        with compute.running([], {"output": output}), saving_at_once():
            model = model.refine(**asked)
            is_same = final_step(model).sources_ == [
                [j] for j in range(result.memberships.shape[1])
            ]
            keys = ["scale", *["description", "drivers"] * is_same]
            kept = {key: result.attributes[key] for key in keys if key in result.attributes}
            attributes = kept | {"refined_from": result.name}
            tally = write_result(output, model, overwrite=overwrite, attributes=attributes)
    stored, last = Result.open(output), final_step(model)
    return {
        "refined_from": result.name,
        "n_samples": len(last.labels_),
        "notes": notes,
        "output": stored.name,
        "method": stored.attributes["method"],
        "sources": last.sources_,
        **measure(stored, tally, None),
        **observed,
    }


def parse_edits(split: list[str], merge: list[str], names: list[str]) -> Edits:
    """The edits that ``--split``, ``--merge`` and ``--name`` ask for."""
    named = {}
    for text in names:
        cluster, is_paired, name = text.partition("=")
        if not (is_paired and cluster.strip().isdecimal()):
            raise InputError(f"--name takes a cluster and its name, such as 0=daisy; got {text!r}")
        named[int(cluster)] = name
    halved = [cluster for text in split for cluster in _numbers("--split", text)]
    return Edits(halved, [_numbers("--merge", text) for text in merge], named, {})


def _numbers(option: str, text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise InputError(f"{option} takes the numbers of clusters, such as 1,4; got {text!r}")
    return list(map(int, text.split(",")))


def _joined(read: Edits, typed: Edits, result: Result) -> Edits:
    """Numbers of clusters hold for one result only, and those of rows for one input."""
    is_other = read.result not in (None, result.attributes["id"])
    has_other_rows = read.n_samples not in (None, result.memberships.shape[0])
    if has_other_rows or (is_other and (read.split or read.merge or read.names)):
        raise InputError(
            f"these edits were made in the report of another result than {result.name}"
        )
    return Edits(
        read.split + typed.split, read.merge + typed.merge, read.names | typed.names, read.examples
    )


def _fit_in(source: str) -> tuple[Result, Any]:
    result = Result.open(source)
    if result.attributes.get("kind") != "fit":
        raise InputError(f"{result.name} is a prediction; give the result that its model came from")
    if not hasattr(final_step(model := result.model()), "refine"):
        raise InputError(f"{result.name} holds no clustering by dfuzzy")
    return result, model
