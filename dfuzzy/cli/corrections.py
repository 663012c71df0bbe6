"""The steps of ``suggest`` and ``refine``, which work from a result."""

from collections import Counter
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.blocks.lasting import saving_at_once
from dfuzzy.blocks.memory import most_rows
from dfuzzy.cli.compute import Compute
from dfuzzy.cli.display import measure
from dfuzzy.cli.jobs import observing
from dfuzzy.description.frame import MOST_LINES, summarise_fit
from dfuzzy.errors import InputError
from dfuzzy.io.edits import Edits, read_edits
from dfuzzy.pipeline import final_step, steps
from dfuzzy.results.answer import Answer
from dfuzzy.results.export import write_columns
from dfuzzy.results.output import check_apart, check_output
from dfuzzy.results.reopening import input_beyond_graph, input_of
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
            answer, edits, X = Answer.of(model), typed, None
            if file is not None:
                given = read_edits(file, getattr(final_step(model), "ids_", None))
                edits = _joined(given, typed, answer, result.name)
            if (edits.split or edits.examples) and answer.graph is not None:
                X = input_beyond_graph(result, answer)
        with compute.running([], {"output": output}), saving_at_once():
            split, merge, names, examples = edits[:4]
            model = model.refine(split=split, merge=merge, names=names, examples=examples, X=X)
            attributes = {key: result.attributes[key] for key in {"scale"} & {*result.attributes}}
            attributes |= _description(result, answer, model, X) | {"refined_from": result.name}
            tally = write_result(output, model, overwrite=overwrite, attributes=attributes)
    stored, last = Result.open(output), final_step(model)
    return {
        "refined_from": result.name,
        "n_samples": len(last.labels_),
        "notes": [] if X is None else ["the rows beyond the graph were read from the input again"],
        "output": stored.name,
        "method": stored.attributes["method"],
        "sources": last.sources_,
        "moves": _moves(answer.labels, answer.sizes, last.labels_, last.sources_),
        **measure(stored, tally, None),
        **observed,
    }


def _description(result: Result, before: Answer, model: Any, X: Samples | None) -> dict[str, Any]:
    """A cluster that kept its samples keeps its line. The others' need a small input at hand."""
    if "description" not in result.attributes:
        return {}
    earlier, sources = result.attributes["description"], final_step(model).sources_
    uses, known = Counter(chain(*sources)), dict(enumerate(earlier["clusters"]))
    is_kept = [len(own) == 1 == uses[own[0]] for own in sources]
    lines = [
        known.get(own[0]) if kept else None for own, kept in zip(sources, is_kept, strict=True)
    ]
    description = {"description": earlier | {"clusters": lines[:MOST_LINES]}}
    if all(is_kept) and "drivers" in result.attributes:
        return description | {"drivers": result.attributes["drivers"]}
    with suppress(InputError, OSError):
        if X is None and len(before.labels) <= most_rows(steps(model)[0].n_features_in_):
            with progress.stage("describing"):
                X = input_of(result, before)
        if X is not None:
            return summarise_fit(model, X)
    return description


def _moves(before: Array, sizes: Array, after: Array, sources: list[list[int]]) -> list[Any]:
    """How many samples each earlier cluster gave to each new one."""
    uses = Counter(chain(*sources))
    parts = {
        old: np.bincount(after[before == old], minlength=len(sources))
        for old in uses
        if uses[old] > 1
    }
    return [
        {"from": old, "to": new, "rows": int(parts[old][new] if old in parts else sizes[old])}
        for new, own in enumerate(sources)
        for old in own
    ]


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


def _joined(read: Edits, typed: Edits, answer: Answer, name: str) -> Edits:
    """Numbers of clusters hold for one clustering only, and those of rows for one input."""
    is_other = read.fingerprint not in (None, answer.fingerprint)
    has_other_rows = read.n_samples not in (None, len(answer.labels))
    if has_other_rows or (is_other and (read.split or read.merge or read.names)):
        raise InputError(f"these edits were made in the report of another result than {name}")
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
