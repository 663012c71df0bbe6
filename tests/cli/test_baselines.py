import pytest

from dfuzzy.cli.methods import build_model
from tests.helpers import blobs

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "method",
    ["kmeans", "pca-fcm", "kernel-fcm", "subspace", "fused-tsk", "pfcm", "gath-geva", "medoids"],
)
def test_a_method_clusters_and_its_stored_model_predicts(dfuzzy, method):
    scored = "--truth blobs.npz --json"
    fitted = dfuzzy(f"cluster blobs.npz -k 3 --method {method} -o out.zarr {scored}").summary
    predicted = dfuzzy(f"predict out.zarr blobs.npz -o new.zarr {scored}").summary
    assert fitted["scores"]["accuracy"] == predicted["scores"]["accuracy"] == 1
    assert fitted["sizes"] == predicted["sizes"]


@pytest.mark.parametrize(
    ("width", "settings", "kept"), [(4, [], 4), (20, [], 6), (20, ["n_components=9"], 9)]
)
def test_pca_fcm_keeps_two_components_a_cluster(width, settings, kept):
    model = build_model("pca-fcm", 3, 0, settings).fit(blobs(width=width)[0])
    assert model[0].n_components_ == kept
