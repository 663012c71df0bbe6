"""What the page's script is told of the clusters at each level."""

from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse

from dfuzzy._names import shortened
from dfuzzy._types import Array
from dfuzzy.description.sample import Sample
from dfuzzy.description.traits import Trait
from dfuzzy.description.wording import phrase
from dfuzzy.results.answer import Answer, smallest

_MOST_CLUSTERS = 2000
_LONGEST_WORD = 40
_LEAST_PART = 0.05


def clusters_at(
    answer: Answer, labels: Array, traits: list[Trait], sample: Sample | None
) -> list[dict[str, Any]]:
    """The largest clusters of a level, in the order of their numbers."""
    sizes = np.bincount(labels)
    numbers = np.sort(smallest(-sizes, min(_MOST_CLUSTERS, int(np.count_nonzero(sizes)))))
    of_cluster: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for trait in traits:
        entry = {"column": trait.column, "strength": round(trait.strength, 2)}
        word = {"word": shortened(trait.value, _LONGEST_WORD)} if trait.kind == "keyword" else {}
        of_cluster[trait.cluster].append(
            entry | word | {"text": sample and phrase(trait, sample.cells)}
        )
    details = _figures(answer, numbers) if labels is answer.labels else _parts(answer, labels)
    return [
        {"number": j, "size": int(sizes[j]), "traits": of_cluster[j], **details[j]}
        for j in numbers.tolist()
    ]


def _figures(answer: Answer, numbers: Array) -> dict[int, dict[str, Any]]:
    """Of the chosen clusters: their names, how firm they are, and their usual runners-up."""
    membership, runner_up, second = answer.ranking
    totals, figures = np.bincount(answer.labels, membership), {}
    for j in numbers.tolist():
        rows = answer.members[j]
        seconds = np.bincount(runner_up[rows], second[rows])
        figures[j] = {
            "name": answer.names[j] if answer.names else "",
            "membership": round(totals[j] / len(rows), 2),
            "rival": int(seconds.argmax()) if seconds.any() else None,
        }
    return figures


def _parts(answer: Answer, labels: Array) -> dict[int, dict[str, Any]]:
    """For each cluster of another level, the chosen clusters that it is made of, with shares."""
    pairs = scipy.sparse.csr_array((np.ones(len(labels), np.float32), (labels, answer.labels)))
    parts = {}
    for j, (start, stop) in enumerate(zip(pairs.indptr, pairs.indptr[1:], strict=False)):
        shares = pairs.data[start:stop] / max(1, pairs.data[start:stop].sum())
        large = [at for at in smallest(-shares, 6) if shares[at] >= _LEAST_PART]
        listed = [[int(pairs.indices[start + at]), round(float(shares[at]), 2)] for at in large]
        parts[j] = {"parts": listed}
    return parts
