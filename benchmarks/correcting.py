"""After the first answer: suggested labels, the time of a refinement, new groups and duplicates.

The peer for the labels is logistic regression on as many random rows, with the same features.
"""

import io
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import best_time, load_mnist, parser, print_table
from benchmarks.counting import load
from dfuzzy import FuzzyGraphClustering
from dfuzzy._types import Array
from dfuzzy.kernels.outliers import STRONG_OUTLIER
from dfuzzy.metrics import accuracy

LABELS, NEW_ROWS, PLANTED = 100, 1000, 100


def labelled(path: Path, seed: int) -> list[float]:
    """The accuracy on the unlabelled rows: with no labels, with ours, and the peer's."""
    X: Any
    if path.suffix == ".parquet":
        X = pd.read_parquet(path)
        y = X.pop("label").to_numpy()
    else:
        X, y = load(path)
    model, y = FuzzyGraphClustering(random_state=seed).fit(X), y.astype(str)
    rows = model.suggest(LABELS)
    better = model.refine(examples=dict(zip(rows, y[rows], strict=True)))
    is_right = np.array(better.names_)[better.labels_] == y
    table = model.graph_.cells.table[model.graph_.positions]
    drawn = np.random.default_rng(seed).choice(len(y), LABELS, replace=False)
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    theirs = peer.fit(table[drawn], y[drawn]).predict(table) == y
    none = accuracy(np.delete(y, rows), np.delete(model.labels_, rows))
    return [none, np.delete(is_right, rows).mean(), np.delete(theirs, drawn).mean()]


def times(images: Array, digits: Array) -> Iterator[list[str]]:
    model = FuzzyGraphClustering(random_state=0)
    fit = best_time(lambda: model.fit(images))
    coarse = FuzzyGraphClustering(3, random_state=0).fit(images)
    work = {
        "merge": (model, {"merge": [[1, 4]]}),
        "split": (model, {"split": [0]}),
        "100 labels": (model, {"examples": {r: digits[r] for r in model.suggest(LABELS)}}),
        "100 labels, from 3 clusters": (
            coarse,
            {"examples": {r: digits[r] for r in coarse.suggest(LABELS)}},
        ),
    }
    yield ["fit", f"{fit:.2f}", "1.00"]
    for name, (start, edits) in work.items():
        seconds = best_time(lambda start=start, edits=edits: start.refine(**edits))
        yield [name, f"{seconds:.2f}", f"{seconds / fit:.2f}"]


def left_out(images: Array, digits: Array) -> Iterator[list[object]]:
    """Fit to the first 60,000 images but for one digit, and draw new ones from the rest."""
    rng, is_new = np.random.default_rng(0), np.arange(len(digits)) >= 60_000
    for digit in range(10):
        model = FuzzyGraphClustering(random_state=0).fit(images[~is_new & (digits != digit)])
        own, others = (np.flatnonzero(is_new & ((digits == digit) == it)) for it in (True, False))
        rows = [*rng.permutation(own)[: NEW_ROWS // 10], *rng.permutation(others)][:NEW_ROWS]
        found = np.concatenate([[], *model.new_groups(images[rows])]).astype(int)
        n_right = np.count_nonzero(digits[rows][found] == digit)
        yield [digit, len(found), f"{n_right / max(len(found), 1):.2f}", n_right * 10 / NEW_ROWS]
    model = FuzzyGraphClustering(random_state=0).fit(images[~is_new])
    draws = (rng.permutation(images[is_new])[:NEW_ROWS] for _ in range(20))
    yield ["none", f"in {sum(bool(model.new_groups(new)) for new in draws)} of 20 draws", "", ""]
    noise = rng.integers(256, size=(NEW_ROWS, *images.shape[1:]), dtype=np.uint8)
    print("Strong outliers among noise:", np.mean(model.outlier_score(noise) > STRONG_OUTLIER))


def planted(images: Array, seed: int) -> list[object]:
    """Half of the copies are exact, a quarter JPEGs of quality 75, and a quarter shifted."""
    rng = np.random.default_rng(seed)
    images = images[rng.permutation(len(images))[: 10_000 - PLANTED]]
    copies = images[:PLANTED].copy()
    for at in range(PLANTED // 4):
        Image.fromarray(copies[at]).save(saved := io.BytesIO(), "JPEG", quality=75)
        copies[at] = np.asarray(Image.open(saved))
        copies[-1 - at] = np.roll(copies[-1 - at], rng.choice([-1, 1]), rng.integers(2))
    every = np.concatenate([images, copies])
    groups = FuzzyGraphClustering(random_state=seed).fit(every).duplicates()
    pairs = {pair for group in groups for pair in combinations(group.tolist(), 2)}
    true = {(row, len(images) + row) for row in range(PLANTED)}
    false = [pair for pair in pairs - true if not np.array_equal(*every[list(pair)])]
    return [seed, len(pairs & true), f"{len(false) / len(pairs):.1%}"]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("sets", type=Path, nargs="*", help=".npz of X and y, or .parquet of label")
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--time", action="store_true", help="only time the refinements")
    arguments = options.parse_args()
    seeds, (images, digits) = range(arguments.seeds), load_mnist(arguments)
    if arguments.time:
        print_table(["Job", "Seconds", "Of the fit"], times(images, digits))
        return
    scores = {path.stem: np.mean([labelled(path, s) for s in seeds], 0) for path in arguments.sets}
    scores |= {"**mean**": np.mean([*scores.values()], 0)} if scores else {}
    lines = [[name, *(f"{score:.3f}" for score in own)] for name, own in scores.items()]
    print_table(["Set", "No labels", "100 suggested", "100 random, logistic regression"], lines)
    print_table(
        ["Seed", "Planted copies found", "False pairs"], [planted(images, s) for s in seeds]
    )
    print_table(
        ["Left out", "Reported", "Of that digit", "Its share found"], left_out(images, digits)
    )


if __name__ == "__main__":
    main()
