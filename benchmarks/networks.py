"""The network's defaults beside its own preprocessing in float32. Needs the photos extra.

speed     milliseconds an image on one thread, for arrays and for a folder of 12-megapixel JPEGs
photos    the mean AMI on parts of labelled sets, and the labels that hold in float32
grey      the accuracy on labelled grey sets, with automatic features and with gradients
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import dask
import numpy as np
from sklearn.metrics import adjusted_mutual_info_score as ami

import dfuzzy
from benchmarks.common import best_time, print_table
from benchmarks.gpu import ARRAYS, AS_PEER, LARGE, SMALL, make_inputs
from dfuzzy._types import Array
from dfuzzy.blocks.inputs import draft_of
from dfuzzy.features import PretrainedFeatures
from dfuzzy.metrics import accuracy

SETTINGS = {
    "the model's own, float32": AS_PEER,
    "the model's own, int8": AS_PEER | {"precision": "int8"},
    "the defaults, float32": {"precision": "float32"},
    "the defaults": {},
}
DRAWS, DRAWN = 8, 0.9


def labelled(path: Path, most: int) -> tuple[Array, Array]:
    """Evenly spread images and their classes, from an .npz of X and y, or a zip file of folders."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            X, y = arrays["X"], arrays["y"]
    else:
        samples = dfuzzy.open_samples(path)
        X, y = np.asarray(samples), np.unique(samples.labels, return_inverse=True)[1]
    step = -(-len(X) // most)
    return X[::step], y[::step]


def fit(X: Array, y: Array, features: object, seed: int = 0) -> dfuzzy.FuzzyGraphClustering:
    return dfuzzy.FuzzyGraphClustering(len(set(y)), features=features, random_state=seed).fit(X)


def mean_ami(X: Array, y: Array, features: PretrainedFeatures) -> float:
    """Fits to one set agree whatever their seed, by luck too, so each gets other images."""
    scores = []
    for seed in range(DRAWS):
        some = np.sort(np.random.default_rng(seed).permutation(len(y))[: int(DRAWN * len(y))])
        scores.append(ami(y[some], fit(X[some], y[some], features, seed).labels_))
    return float(np.mean(scores))


def speed(photos: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, dask.config.set(scheduler="synchronous"):
        inputs = make_inputs(photos, Path(scratch), {ARRAYS: 16, SMALL: 16, LARGE: 16})
        samples = [inputs[ARRAYS], *map(dfuzzy.open_samples, (inputs[SMALL], inputs[LARGE]))]
        rows = []

        def measure(name: str, works: list[partial[object]]) -> None:
            times = (best_time(lambda work=work: np.asarray(work()), 2) for work in works)
            rows.append([name, *(f"{1000 * time / 16:.1f}" for time in times)])

        for name, settings in SETTINGS.items():
            maps = [PretrainedFeatures(device="cpu", **settings).fit(X) for X in samples]
            measure(name, [partial(m.transform, X) for m, X in zip(maps, samples, strict=True)])
        measure("reading alone, for the model's own", [partial(np.asarray, X) for X in samples])
        measure("reading alone, for the defaults", [partial(draft_of, X) for X in samples])
    print_table(["Milliseconds an image", *inputs], rows)


def photos(paths: list[Path], most: int) -> None:
    rows = []
    for path in paths:
        X, y = labelled(path, most)
        scores = [mean_ami(X, y, PretrainedFeatures(**given)) for given in (AS_PEER, {})]
        model = fit(X, y, "auto")
        del model.features_.settings_["precision"]  # as a GPU would run it
        held = np.mean(model.predict(X) == model.labels_)
        rows.append([path.stem, len(X), *(f"{figure:.3f}" for figure in (*scores, held))])
        print(*rows[-1], flush=True)
    print_table(["Photos", "Count", "AMI, model's own", "AMI, defaults", "Labels that hold"], rows)


def grey(paths: list[Path], most: int) -> None:
    rows = []
    for path in paths:
        X, y = labelled(path, most)
        ours = fit(X, y, "auto")
        uses_network = isinstance(ours.features_, PretrainedFeatures)
        plain = fit(X, y, "gradient") if uses_network else ours
        scores = (f"{accuracy(y, model.labels_):.3f}" for model in (ours, plain))
        rows.append([path.stem, type(ours.features_).__name__, *scores])
    print_table(["Grey images", "Chosen", "ACC", "ACC with gradients"], rows)


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("what", choices=["speed", "photos", "grey"])
    options.add_argument("files", type=Path, nargs="+", help="for speed, one zip file of photos")
    options.add_argument("--most", type=int, default=10**9, help="the most images of a set")
    options.add_argument("--workspace", help="where to keep the features for another run")
    arguments = options.parse_args()
    if arguments.what == "speed":
        return speed(arguments.files[0])
    with tempfile.TemporaryDirectory() as scratch, dfuzzy.workspace(arguments.workspace or scratch):
        return (photos if arguments.what == "photos" else grey)(arguments.files, arguments.most)


if __name__ == "__main__":
    main()
