"""A server that fails is never taken for a missing or damaged file."""

import gzip
import zipfile

import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr
from PIL import Image

from dfuzzy import InputError, open_samples
from dfuzzy.cli import run
from tests.io.server import serving

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).integers(1, 256, size=(12, 4)).astype(float)
NAMES = ["x.npy", "x.npz", "x.npy.gz", "x.csv", "x.parquet", "x.xlsx", "x.mat", "x.h5", "x.zarr"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("served"), pd.DataFrame(X, columns=list("abcd"))
    np.save(folder / "x.npy", X)
    np.savez(folder / "x.npz", X=X)
    (folder / "x.npy.gz").write_bytes(gzip.compress((folder / "x.npy").read_bytes()))
    frame.to_csv(folder / "x.csv", index=False)
    frame.to_parquet(folder / "x.parquet")
    frame.to_excel(folder / "x.xlsx", index=False)
    scipy.io.savemat(folder / "x.mat", {"X": X})
    with h5py.File(folder / "x.h5", "w") as file:
        file["X"] = X
    zarr.create_array(folder / "x.zarr", data=X, chunks=(6, 4))
    with zipfile.ZipFile(folder / "images.zip", "w") as archive:
        for at, row in enumerate(X):
            with archive.open(f"{at}.png", "w") as file:
                Image.fromarray(row.reshape(2, 2).astype("uint8")).save(file, "png")
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {f"/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}


@pytest.fixture
def server(files):
    with serving(dict(files)) as started:
        yield started


def read(url):
    return open_samples(url).data.compute().reshape(X.shape)


@pytest.mark.parametrize("fault", [503, "cut"])
@pytest.mark.parametrize("name", [*NAMES, "images.zip"])
def test_a_fault_at_any_request_is_one_to_retry(server, name, fault):
    url, failures = f"{server.url}/{name}", 0
    np.testing.assert_array_equal(read(url), X)
    for nth in range(len(server.requests)):
        server.requests = []
        # A GET makes up for a failed HEAD, so two requests fail. Then the server is well again.
        server.fault = lambda seen, nth=nth: fault if nth < len(seen) <= nth + 2 else None
        try:
            np.testing.assert_array_equal(read(url), X)
        except ConnectionError:
            failures += 1
    assert failures


@pytest.mark.parametrize("name", ["x.npy", "x.zarr"])
@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        *[(answer, 75, str(answer)) for answer in (408, 429, 500, 503)],
        *[(answer, 2, "access") for answer in (401, 403)],
        (404, 2, "does not exist"),
        ("cut", 75, "connection"),
    ],
)
def test_the_command_says_whether_to_retry(server, tmp_path, capsys, name, answer, status, words):
    server.fault = lambda _: answer
    assert run(["cluster", f"{server.url}/{name}", "-k2", "-o", str(tmp_path / "out")]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert name in line


def test_a_refused_connection_is_one_to_retry():
    with serving({}) as gone:
        pass
    for url in (f"{gone.url}/x.npy", f"{gone.url}/x.zarr", f"zip://x.npy::{gone.url}/x.zip"):
        with pytest.raises(ConnectionError):
            open_samples(url)


def test_a_time_out_is_one_to_retry(server, monkeypatch):
    from aiohttp import ClientTimeout

    monkeypatch.setitem(fsspec.config.conf, "http", {"timeout": ClientTimeout(total=0.05)})
    server.shutdown()  # it still listens, but answers nothing
    with pytest.raises(ConnectionError, match="timed out"):
        open_samples(f"{server.url}/x.npy")


@pytest.mark.parametrize(("fault", "kind"), [(503, ConnectionError), (404, FileNotFoundError)])
@pytest.mark.parametrize("name", ["x.npy", "x.h5", "x.zarr", "images.zip"])
def test_a_worker_passes_the_fault_on(server, on_cluster, name, fault, kind):
    samples = open_samples(f"{server.url}/{name}")
    server.fault = lambda _: fault
    with on_cluster(), pytest.raises(kind):
        samples.data.compute()


def test_a_chunk_behind_a_fault_is_not_the_fill_value(server):
    server.fault = lambda seen: 503 if any("/c/1/" in request for request in seen) else None
    with pytest.raises(ConnectionError):
        read(f"{server.url}/x.zarr")


def test_a_replaced_file_is_named_and_can_be_opened_again(server):
    samples = open_samples(f"{server.url}/x.npy?download=1")
    server.files["/x.npy"] = server.files["/x.npy"].replace(X.tobytes(), (-X).tobytes())
    with pytest.raises(InputError, match=r"x\.npy has changed since it was opened"):
        samples.data.compute()
    np.testing.assert_array_equal(read(f"{server.url}/x.npy?download=1"), -X)
