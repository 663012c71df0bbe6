"""Compile the kernels of the usual jobs into Numba's cache, by running those jobs on small data."""

import contextlib
import io
import tempfile
from itertools import product

import numpy as np
import pandas as pd

from dfuzzy.cli import run

# Kernels are compiled for each type of input, and the neighbour search changes with the size.
SHAPES_AND_TYPES = [((21_000, 16, 16), "uint8"), ((3_000, 20), "float32"), ((3_000, 20), "float64")]
METHODS = ["graph", "fcm"]
TABLES = ["float32.npy", "float64.npy", "uint8.npy", "mixed.csv"]
MARGINS = [(0, 0), (2, 2), (2, 2)]


def dfuzzy(line: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if status := run([*line.split(), "--overwrite"]):
            raise SystemExit(status)


def main() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for (count, *shape), dtype in SHAPES_AND_TYPES:
            classes = np.arange(count) % 3
            samples = rng.uniform(0, 55, (3, *shape))[classes] + rng.uniform(
                0, 200, (count, *shape)
            )
            np.savez("samples.npz", X=samples.astype(dtype), y=classes)
            for method in METHODS:
                dfuzzy(f"cluster samples.npz -k 3 --method {method} --truth samples.npz -o fit")
                dfuzzy("predict fit samples.npz -o predicted")
            dfuzzy("cluster samples.npz -o fit")
        # Columns of many units are encoded, and words bring latent classes.
        numbers = samples[:, :4] / [1, 3, 10, 30]
        for dtype in ("float32", "float64", "uint8"):
            np.save(f"{dtype}.npy", numbers.astype(dtype))
        table = pd.DataFrame(numbers + classes[:, None] * numbers.std(axis=0)).add_prefix("x")
        table.mask(rng.random(table.shape) < 0.01).assign(
            plan=np.array(["basic", "plus", "pro"])[classes]
        ).to_csv("mixed.csv", index=False)
        for name, method in product(TABLES, METHODS):
            dfuzzy(f"cluster {name} -k 3 --method {method} -o fit")
            dfuzzy(f"predict fit {name} -o predicted")
        # Only figures on a plain ground are straightened.
        np.save(
            "figures.npy", np.pad(rng.integers(256, size=(300, 12, 12), dtype="uint8"), MARGINS)
        )
        dfuzzy("cluster figures.npy -k 3 -o fit")


if __name__ == "__main__":
    main()
