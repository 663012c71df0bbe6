"""An iteration of each variant of c-means beside the fuzzy-c-means package's, on two threads.

That package asks for NumPy 1 but runs on 2: install it with `pip install --no-deps fuzzy-c-means`,
beside pydantic and tqdm. The last column tells whether it takes our fit of a few Gaussians for one
of its own: the most that a membership changes in its next iteration.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import fcmeans
import numpy as np
from threadpoolctl import threadpool_limits

import dfuzzy
from benchmarks import generated
from benchmarks.common import best_time, load_mnist, parser, print_table
from dfuzzy._types import Array
from dfuzzy.blocks import Rows, single_threaded_blas
from dfuzzy.solvers.cmeans import ellipsoids, likelihood
from dfuzzy.solvers.cmeans.gaussian import Gaussian
from dfuzzy.solvers.cmeans.loop import CMeans, Variant
from dfuzzy.solvers.cmeans.medoids import medoid_step, nearest_rows
from dfuzzy.solvers.cmeans.possibilistic import Possibilistic
from dfuzzy.solvers.cmeans.runs import Data
from dfuzzy.solvers.cmeans.tiles import Fuzzy

THREADS = 2
PEERS = {
    "fcm": "FCM",
    "pfcm": "PCM",
    "kernel-fcm": "KFCM",
    "medoids": "FCMedoids",
    "gk": "GK",
    "gath-geva": "GG",
}


def our_step(name: str, table: Array, centers: Array, m: float) -> Callable[[], object]:
    """One iteration from `centers`, over all rows."""
    rows, (count, width), scale = Rows.of(table), centers.shape, float(table.var(axis=0).sum())
    if name == "medoids":
        return partial(medoid_step, rows, nearest_rows(rows, table[:count])[None], m, table.dtype)
    spheres = ellipsoids.pack(centers, np.tile(np.eye(width) * scale / width, (count, 1, 1)))
    with_priors = np.append(spheres, np.full((count, 1, width), 1 / count), axis=1)
    starts: dict[str, tuple[Variant, Array]] = {
        "fcm": (CMeans(Fuzzy(m), table.dtype), centers),
        "pfcm": (
            CMeans(Possibilistic(m, m, 1.0, 1.0, np.full(count, scale)), table.dtype),
            centers,
        ),
        "kernel-fcm": (CMeans(Gaussian(m, scale), table.dtype), centers),
        "gk": (ellipsoids.GustafsonKessel(m, table.dtype), spheres),
        "gath-geva": (likelihood.GathGeva(m, table.dtype, np.zeros(width)), with_priors),
    }
    variant, start = starts[name]
    return lambda: variant.update(start[None], Data(rows).sums(variant, start[None]))


def peer_step(name: str, table: Array, m: float, memberships: Array, **state: Any) -> Array:
    """The memberships after one of its iterations, without its start or its test for the end."""
    peer = getattr(fcmeans, PEERS[name])(n_clusters=memberships.shape[1], m=m)
    for attribute, value in {"u": memberships, "_closed_form": True, **state}.items():
        setattr(peer, attribute, value)
    peer.trained = True
    peer._update_centers(table)
    peer._update_u(table)
    return peer.u


def disagreement(name: str, m: float) -> float:
    """How far the peer moves our memberships, or typicalities, of three Gaussians."""
    rng, groups = np.random.default_rng(0), np.arange(9000) % 3
    table = np.einsum("ni,nij->nj", rng.normal(size=(9000, 2)), rng.normal(size=(3, 2, 2))[groups])
    table += np.array([[0, 0], [6, 0], [0, 6]])[groups]
    model = {
        "fcm": dfuzzy.FuzzyCMeans(tol=1e-6),
        "pfcm": dfuzzy.PossibilisticFuzzyCMeans(
            eta=m, membership_weight=0, typicality_weight=1, tol=1e-6
        ),
        "kernel-fcm": dfuzzy.KernelFuzzyCMeans(centers="input", sigma=4),
        "medoids": dfuzzy.FuzzyCMedoids(),
        "gk": dfuzzy.GustafsonKessel(tol=1e-6),
        "gath-geva": dfuzzy.GathGeva(tol=1e-6),
    }[name].set_params(n_clusters=3, m=m, random_state=0)
    ours, state = model.fit(table).memberships_, {}
    if name == "pfcm":
        ours, state = model.predict_typicality(table), {"eta": model.scales_}
    if name == "kernel-fcm":
        centers = model.centers_ * model.reduction_.unit + model.reduction_.mean
        state = {"gamma_": 1 / 4**2, "_centers": centers}
    return float(np.abs(peer_step(name, table, m, ours, **state) - ours).max())


def compare(name: str, table: Array, count: int, m: float) -> tuple[float, float]:
    """The seconds of our iteration and of the peer's."""
    model = dfuzzy.FuzzyCMeans(count, m, random_state=0, n_init=1, max_iter=1).fit(table)
    centers, scale = model.cluster_centers_.astype(float), float(table.var(axis=0).sum())
    with single_threaded_blas():
        ours = best_time(our_step(name, table, centers, m), 6)
    state = {"eta": np.full(count, scale), "gamma_": 1 / scale, "_centers": centers}
    theirs = partial(peer_step, name, table, m, model.memberships_.astype(float), **state)
    return ours, best_time(theirs, 1 if name in ("gk", "gath-geva") else 2)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--m", type=float, nargs="+", default=[1.1, 2], help="the fuzzifiers")
    options.add_argument("--methods", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = options.parse_args()
    pixels = load_mnist(arguments)[0].reshape(-1, 784).astype(np.float32)
    # Ellipsoids span at most 50 axes here, so the peer gets no more.
    reduced = dfuzzy.embedding.PCA(50).fit_transform(pixels)
    blobs, lines = generated.blobs(64, spread=0.5), []
    warnings.simplefilter("ignore")  # a large m collapses, at the same speed
    with dask.config.set(scheduler="threads", num_workers=THREADS), threadpool_limits(THREADS):
        for name in arguments.methods:
            for m in arguments.m:
                lines.append([name, PEERS[name], f"{m:g}"])
                for case in (reduced if name in ("gk", "gath-geva") else pixels, 10), (blobs, 16):
                    ours, theirs = compare(name, *case, m)
                    lines[-1] += [f"{1000 * ours:.0f}", f"{theirs / ours:.0f}"]
                lines[-1].append(f"{disagreement(name, m):.0e}")
    times = ["MNIST, ms", "Times faster", "Blobs, ms", "Times faster"]
    print_table(["Method", "Peer", "m", *times, "Disagreement"], lines)


if __name__ == "__main__":
    main()
