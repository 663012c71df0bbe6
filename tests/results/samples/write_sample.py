"""Write the stored sample of the current result format, from generated data and small digits.

Run ``python -m tests.results.samples.write_sample``, with the photos extra, when a format version
is about to be released. Never run it again for that version: the sample stands for the results
that users already have. Beside each ``NAME.zarr`` lies ``NAME.npz``, with what it held and said.
"""

import contextlib
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import zarr
from PIL import Image
from sklearn import preprocessing
from sklearn.datasets import load_digits, make_moons
from sklearn.pipeline import make_pipeline

import dfuzzy
from dfuzzy import embedding, features
from dfuzzy.cli import run
from dfuzzy.cli.methods import METHODS
from dfuzzy.results.output import FORMAT_VERSION
from tests.helpers import nested_blobs

# Each result's input, and the options of the command that clusters it.
COMMANDS = {
    **{method: ("table.csv", f"-k 3 --method {method}") for method in METHODS},
    **{
        method: ("table.csv", f"-k 3 --method {method} --set n_hidden=20")
        for method in ("elm-fcm", "cascaded-elm", "self-expressive")
    },
    "graph-cut": ("moons.npy", "-k 2"),
    "graph-images": ("digits.npy", "-k 10 --set n_components=16"),
    "graph-ellipsoids": ("cigars.npy", "-k 2"),
    "graph-counted": ("moons.npy", "-k auto"),
    "graph-levels": ("nested.npy", ""),
    "graph-gaps": ("gaps.csv", "-k 3 --scale standard"),
    "fcm-gaps": ("gaps.csv", "-k auto --method fcm --scale minmax"),
    "kernel-fcm-input": ("table.csv", "-k 3 --method kernel-fcm --set centers=input --scale rows"),
    "density-spectral-ssim": ("bars.npy", "-k 3 --method density-spectral --set metric=ssim"),
    "graph-classes": ("mixed.csv", "-k 3"),
    "graph-metric": ("wide.npy", "-k 3"),
    "fcm-mixed": ("mixed.csv", "-k 3 --method fcm --as b=amount"),
    "photos": ("photos", "-k 2"),
}


def saved_models():
    """Each model that is saved from Python, and its input."""
    transformers = [
        getattr(package, name)()
        for package in (embedding, features)
        for name in package.__all__
        if name not in ("GradientFeatures", "PretrainedFeatures")
    ]
    for model in transformers:
        model.set_params(**dict.fromkeys({"n_hidden"} & {*model.get_params()}, 20))
    scaled = make_pipeline(preprocessing.StandardScaler(), dfuzzy.FuzzyCMeans(3, random_state=0))
    return {
        **{type(model).__name__: ("table.csv", model) for model in transformers},
        "GradientFeatures": ("bars.npy", features.GradientFeatures()),
        "Pipeline": ("table.csv", scaled),
    }


def write_inputs(prefix, seed):
    rng = np.random.default_rng(seed)
    groups = np.arange(60) % 3
    table = pd.DataFrame(6.0 * np.eye(3)[groups] + rng.normal(size=(60, 3)), columns=[*"abc"])
    table.index = pd.Index([f"{prefix}row-{row}" for row in range(60)], name="name")
    table.round(3).to_csv(f"{prefix}table.csv")
    table.mask(np.eye(60, 3, dtype=bool)).round(3).to_csv(f"{prefix}gaps.csv")
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * groups + np.arange(60), "D")
    words = np.array(["red", "green", "blue"])[groups + (rng.random(60) < 0.2) - 1]
    mixed = table.round(3).assign(colour=words, day=days.strftime("%d/%m/%Y"))
    mixed.assign(c=mixed["c"].mask(np.arange(60) < 4, -999)).to_csv(f"{prefix}mixed.csv")
    np.save(
        f"{prefix}wide.npy",
        6 * np.eye(3, 5)[groups] + rng.normal(size=(60, 5)) + rng.normal(0, 3, (60, 1)),
    )
    np.save(f"{prefix}moons.npy", make_moons(300, noise=0.05, random_state=seed)[0])
    cigars = rng.normal(size=(2, 150, 2)) * [[[4, 0.3]], [[0.3, 4]]] + [[[0, 0]], [[12, 0]]]
    np.save(f"{prefix}cigars.npy", cigars.reshape(-1, 2))
    np.save(f"{prefix}nested.npy", nested_blobs(seed)[0])

    np.save(f"{prefix}digits.npy", load_digits().images[seed::4].astype("u1"))
    bars = np.zeros((3, 12, 12))
    bars[0, 5:7], bars[1, :, 5:7], bars[2] = 1, 1, np.eye(12) + np.eye(12, k=1)
    np.save(f"{prefix}bars.npy", (200 * bars[groups] + 20 * rng.random((60, 12, 12))).astype("u1"))
    Path(f"{prefix}photos").mkdir()
    for number in range(8):
        stripes = np.indices((16, 16))[number % 2] // 2 % 2
        tint = [(220, 60, 30), (30, 90, 220)][number % 2] + rng.integers(30, size=3)
        Image.fromarray((stripes[..., None] * tint).astype("u1")).save(
            f"{prefix}photos/{number}.png"
        )


def documented_attributes(model):
    """The fitted numbers and arrays that the docstrings of the last step promise."""
    last = model[-1] if hasattr(model, "steps") else model
    documented = set(re.findall(r"\w+_\b", " ".join(c.__doc__ or "" for c in type(last).__mro__)))
    found = {name: getattr(last, name, None) for name in sorted(documented)}
    values = {
        name: np.asarray(value, object)
        for name, value in found.items()
        if not hasattr(value, "_fields")
    }
    return {
        name: np.array(value.tolist())
        for name, value in values.items()
        if all(isinstance(item, int | float | str | np.generic) for item in value.flat)
    }


def answers(model, samples):
    """What `model` says of new samples."""
    methods = ["predict", "predict_proba", "outlier_score", "transform"]
    return {
        name: np.asarray(getattr(model, name)(samples)) for name in methods if hasattr(model, name)
    }


def record(name, given):
    model, group = dfuzzy.load(f"{name}.zarr"), zarr.open_group(f"{name}.zarr", mode="r")
    values = {f"array-{key}": np.array(array[:].tolist()) for key, array in group.arrays()}
    values |= {f"fitted-{key}": value for key, value in documented_attributes(model).items()}
    new = dfuzzy.open_samples(f"new-{given}")
    values |= {f"answer-{key}": value for key, value in answers(model, new).items()}
    if hasattr(model, "labels_at"):
        values |= {f"level-{count}": model.labels_at(count) for count in (1, 2, *model.levels_)}
    np.savez(f"{name}.npz", input=f"new-{given}", **values)


def command(line):
    if run(shlex.split(line)):
        raise SystemExit(f"failed: dfuzzy {line}")


# Answers in 8 bits differ between CPUs, since a last bit can change how a value is rounded.
@patch("dfuzzy.features.network.has_fast_bytes", lambda: False)
def main():
    archive = Path(__file__).resolve().with_name(f"format-{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs("", seed=0)
        write_inputs("new-", seed=1)
        for name, (given, options) in COMMANDS.items():
            command(f"cluster {given} {options} -o {name}.zarr --workspace none")
            record(name, given)
        with patch("dfuzzy.solvers.constants.SKETCH_ROWS", 120):
            command("cluster moons.npy -k 2 --set max_fit_samples=280 -o graph-sketch.zarr")
        record("graph-sketch", "moons.npy")
        command("refine graph-cut.zarr --split 0 --name 1=moon -o graph-refined.zarr")
        record("graph-refined", "moons.npy")
        command("predict graph-cut.zarr new-moons.npy -o prediction.zarr")
        record("prediction", "moons.npy")
        for name, (given, model) in saved_models().items():
            dfuzzy.save(model.fit(dfuzzy.open_samples(given)), f"{name}.zarr")
            record(name, given)
        shutil.make_archive(archive, "xztar", folder)


if __name__ == "__main__":
    main()
