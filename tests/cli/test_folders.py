import zipfile
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

FIT = "-k 2 --method fcm --workspace none -o out.zarr"


def png(level):
    Image.new("L", (4, 4), level).save(file := BytesIO(), "png")
    return file.getvalue()


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def photos(dfuzzy):
    Path("photos/a").mkdir(parents=True)
    for name, level in {"a/b.png": 0, "a_b.png": 1, "c.png": 60, "d.png": 250}.items():
        Path("photos", name).write_bytes(png(level))
    assert dfuzzy(f"cluster photos {FIT} --set m=2").status == 0
    return contents("photos")


@pytest.mark.parametrize("option", ["", "--copy"])
def test_each_image_reaches_its_cluster_and_stays_where_it_was(dfuzzy, photos, option):
    assert "Sorted 4 files" in dfuzzy(f"export out.zarr --folders sorted {option}").out
    assert contents("sorted") == {
        "cluster-0/a_b.png": png(0),
        "cluster-0/1_a_b.png": png(1),
        "cluster-0/c.png": png(60),
        "cluster-1/d.png": png(250),
    }
    assert Path("sorted/cluster-1/d.png").is_symlink() == (not option)
    assert contents("photos") == photos


def test_doubtful_images_can_be_left_out(dfuzzy, photos):
    assert dfuzzy("export out.zarr --folders sorted --min-membership 0.98").status == 0
    assert set(contents("sorted").values()) == {png(0), png(1), png(250)}


def test_names_in_a_zip_cannot_leave_the_target(dfuzzy, folder):
    names = ["../../up.png", f"{folder}/absolute.png", "..\\back.png", "é" * 300 + ".png"]
    with zipfile.ZipFile("photos.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for level, name in enumerate(names):
            archive.writestr(name, png(80 * level))
    assert dfuzzy(f"cluster photos.zip {FIT}").status == 0
    before = set(contents(folder))
    assert dfuzzy("export out.zarr --folders sorted").status == 0
    new = {name: content for name, content in contents(folder).items() if name not in before}
    assert set(new.values()) == {png(80 * level) for level in range(4)}
    assert {name.rpartition("/")[0] for name in new} == {"sorted/cluster-0", "sorted/cluster-1"}


def test_a_failure_leaves_no_folder(dfuzzy, photos):
    Path("photos/d.png").unlink()
    assert "'d.png' is no longer" in dfuzzy("export out.zarr --folders sorted").err
    Path("photos/d.png").symlink_to("nothing")
    assert dfuzzy("export out.zarr --folders sorted --copy").status == 2
    assert not Path("sorted").exists()


def test_refusals_name_the_cause(dfuzzy, photos, folder):
    Path("mine").mkdir()
    Path("mine/file").touch()
    assert dfuzzy("cluster blobs.npz -k 2 --method fcm --workspace none -o table.zarr").status == 0
    before = contents(folder)
    for arguments, cause in {
        "out.zarr --folders mine": "not an empty folder",
        "out.zarr --folders photos/sorted": "lies inside",
        "out.zarr --folders sorted --overwrite": "takes no",
        "out.zarr table.csv --copy": "either",
        "out.zarr": "either",
        "table.zarr --folders sorted": "image files",
    }.items():
        outcome = dfuzzy(f"export {arguments}")
        assert outcome.status == 2
        assert cause in outcome.err
    assert contents(folder) == before


def test_pages_of_stacks_are_scored_shown_and_sorted(dfuzzy):
    for name, levels in {"dark": (0, 1, 2), "light": (250, 251)}.items():
        Path("scans", name).mkdir(parents=True)
        first, *rest = (Image.new("L", (4, 4), level) for level in levels)
        first.save(f"scans/{name}/s.tif", save_all=True, append_images=rest)
    assert dfuzzy(f"cluster scans {FIT} --truth folders --skip-bad").status == 0
    assert dfuzzy("report out.zarr -o out.html").status == 0
    assert "light/s.tif#2" in Path("out.html").read_text()
    assert dfuzzy("export out.zarr --folders sorted").status == 0
    pages = {name: Image.open(BytesIO(content)) for name, content in contents("sorted").items()}
    assert {name: page.getpixel((0, 0)) for name, page in pages.items()} == {
        "cluster-0/dark_s.tif#1.tif": 0,
        "cluster-0/dark_s.tif#2.tif": 1,
        "cluster-0/dark_s.tif#3.tif": 2,
        "cluster-1/light_s.tif#1.tif": 250,
        "cluster-1/light_s.tif#2.tif": 251,
    }
