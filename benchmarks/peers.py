"""Time, peak memory and accuracy on MNIST beside other libraries, each in a fresh process.

Every one gets the pixels, and then the reduced gradient features that dfuzzy makes. Linux only.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import load_mnist, parser, print_table, run_python
from dfuzzy import FuzzyGraphClustering, metrics
from dfuzzy._types import Array
from dfuzzy.kernels.search import sorted_positions

PROGRAM = """
import sys, warnings
import numpy as np
warnings.simplefilter("ignore")
X = np.load(sys.argv[1])
{}
np.save(sys.argv[2], np.asarray(labels))
"""
REDUCE = """
from sklearn.decomposition import PCA
X = PCA(50, random_state=0).fit_transform(X) if X.shape[1] > 100 else X
"""
# The fuzzy peers run at their usual m, and at one near that which dfuzzy chooses.
FUZZIFIERS = (2, 1.1)
PEERS = {
    "dfuzzy graph": """
import dfuzzy
labels = dfuzzy.FuzzyGraphClustering(10, random_state=0).fit_predict(X)""",
    "dfuzzy c-means": """
import dfuzzy
labels = dfuzzy.FuzzyCMeans(10, random_state=0).fit_predict(X)""",
    "scikit-learn k-means": """
from sklearn.cluster import KMeans
labels = KMeans(10, random_state=0).fit_predict(X)""",
    "scikit-learn spectral": f"""{REDUCE}
from sklearn.cluster import SpectralClustering
options = dict(affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0, n_jobs=-1)
labels = SpectralClustering(10, **options).fit_predict(X)""",
    "dask-ml k-means": """
from dask_ml.cluster import KMeans
labels = KMeans(10, random_state=0).fit(X).labels_""",
    "UMAP + mixture": f"""{REDUCE}
from sklearn.mixture import GaussianMixture
from umap import UMAP
flat = UMAP(n_components=10, min_dist=0).fit_transform(X)
labels = GaussianMixture(10, n_init=3, random_state=0).fit_predict(flat)""",
    **{
        f"scikit-fuzzy, m = {m}": f"""
import skfuzzy
labels = skfuzzy.cmeans(X.T / X.std(), 10, {m}, 0.005, 100, seed=0)[1].argmax(axis=0)"""
        for m in FUZZIFIERS
    },
    **{
        f"fuzzy-c-means, m = {m}": f"""
from fcmeans import FCM
model = FCM(n_clusters=10, m={m}, max_iter=100, random_state=0)
model.fit(X / X.std())
labels = model.u.argmax(axis=1)"""
        for m in FUZZIFIERS
    },
}


def reduced_features(images: Array) -> Array:
    """The table that the default method links, in the order of the images."""
    index = FuzzyGraphClustering(10, random_state=0).fit(images).model_.borders.cells
    if len(index.table) != len(images):
        sys.exit("the images must all differ")
    return index.table[sorted_positions(index)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--fcm-python",
        help="the Python of an environment with fuzzy-c-means, which needs an older NumPy",
    )
    options.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = options.parse_args()
    images, truth = load_mnist(arguments)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        pixels, features, answer = (Path(folder, f"{name}.npy") for name in ("X", "F", "labels"))
        np.save(pixels, images.reshape(len(images), -1).astype(np.float32))
        np.save(features, reduced_features(images))
        for name in arguments.peers:
            python = arguments.fcm_python if name.startswith("fuzzy-c-means") else sys.executable
            if python is None:
                continue
            lines.append([name])
            for data in pixels, features:
                run = run_python("-c", PROGRAM.format(PEERS[name]), data, answer, python=python)
                accuracy = metrics.accuracy(truth, np.load(answer))
                lines[-1] += [f"{run.seconds:.1f}", f"{run.memory / 1e6:.0f}", f"{accuracy:.3f}"]
            print(*lines[-1], file=sys.stderr)
    print_table(["Library", "Pixels: s", "MB", "ACC", "Features: s", "MB", "ACC"], lines)


if __name__ == "__main__":
    main()
