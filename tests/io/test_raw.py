"""Words, dates and lists reach the estimator from every format as they do from a pandas frame."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from dfuzzy import FuzzyGraphClustering, open_samples
from dfuzzy.blocks import as_rows
from dfuzzy.blocks.tables import as_table
from dfuzzy.errors import InputError
from dfuzzy.features import TableFeatures
from dfuzzy.io.open import read_samples
from dfuzzy.io.tables import samples, text
from dfuzzy.results.reading import fitted_schema


def customers(n_rows=120):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=n_rows)
    frame = pd.DataFrame(
        {
            "plan": np.array(["basic", "plus", "pro"])[group],
            "age": np.round(30 + 15 * group + rng.normal(size=n_rows), 2),
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(300 * group + rng.integers(40, size=n_rows), "D"),
            "active": group > 0,
            "spend": np.round(rng.normal(10 * group), 2),
        }
    )
    frame.loc[3, "plan"] = frame.loc[5, "age"] = frame.loc[7, "joined"] = None
    return frame


def values(table):
    return as_rows(table, allow_nan=True).collect("test")


def assert_same(table, expected):
    assert (table.names, table.kinds) == (expected.names, expected.kinds)
    np.testing.assert_array_equal(values(table), values(expected))


def saved(frame, form, folder):
    path, half = folder / f"t.{form}", len(frame) // 2
    if form == "frame":
        return frame
    if form == "dask":
        return dd.from_pandas(frame, npartitions=3)
    if form == "joined":
        second = frame[half:].reset_index(drop=True).iloc[:, ::-1]
        return [saved(frame[:half], "csv", folder), saved(second, "parquet", folder)]
    getattr(frame, "to_excel" if form == "xlsx" else f"to_{form}")(path, index=False)
    return path


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "frame", "dask", "joined"])
def test_every_format_gives_the_table_of_the_frame(form, tmp_path):
    samples = open_samples(saved(frame := customers(), form, tmp_path))
    assert samples.raw.kinds == ("text", "number", "date", "category", "number")
    assert_same(samples.raw, as_table(frame))
    assert not [note for note in samples.notes if "left out" in note]


def test_a_file_gets_the_labels_of_its_frame(tmp_path):
    path = saved(customers().assign(id=np.arange(120)), "csv", tmp_path)
    from_file, from_frame = (
        FuzzyGraphClustering(3, random_state=0).fit(X).labels_
        for X in (open_samples(path), pd.read_csv(path))
    )
    np.testing.assert_array_equal(from_file, from_frame)


@pytest.fixture
def write(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("columns", [None, ["plan", "joined"]])
def test_a_file_of_many_chunks_is_read_once(columns, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_SPAN_BYTES", 2**10)
    monkeypatch.setattr(text, "_SMALL_TEXT", 0)
    frame = customers(500)
    samples, lines, read = (
        open_samples(saved(frame, "csv", tmp_path), columns=columns),
        [],
        text.Spans.block,
    )
    monkeypatch.setattr(text.Spans, "block", lambda *args: lines.append(args[2]) or read(*args))
    assert_same(samples.raw, as_table(frame[columns or frame.columns]))
    assert len(lines) == len(set(lines)) > 10


def test_categoricals_have_the_codes_of_their_words():
    frame = customers()
    assert_same(open_samples(frame.astype({"plan": "category"})).raw, as_table(frame))


def test_plain_numbers_have_no_raw(write):
    assert open_samples(write("name,x,y\na,1.5,2\nb,2.5,0\n")).raw is None


def test_roles_keep_a_column_out():
    frame = customers().assign(name=[f"c{at}" for at in range(120)])
    samples = open_samples(frame, id_column="name", label_column="active", drop="joined")
    assert (samples.raw.names, samples.feature_names) == (
        ("plan", "age", "spend"),
        ("age", "spend"),
    )


def test_leading_dates_name_the_rows_and_are_clustered(tmp_path):
    frame = customers()[["joined", "age"]]
    samples = open_samples(path := saved(frame, "csv", tmp_path))
    assert_same(samples.raw, as_table(frame))
    assert read_like(path, path).ids.tolist() == samples.ids.tolist()


def test_digits_that_are_codes(write):
    samples = open_samples(write("x,area\n1.5,0123\n2.5,4501\n0.5,0123\n"))
    assert (samples.raw.kinds, samples.feature_names) == (("number", "text"), ("x", "area"))
    arff = "@relation r\n@attribute a real\n@attribute c {1,2}\n@data\n1.5,2\n2.5,?\n"
    raw = open_samples(write(arff)).raw
    assert raw.kinds == ("number", "category")
    np.testing.assert_array_equal(values(raw), [[1.5, 2], [2.5, np.nan]])


@pytest.mark.parametrize("top", ["age,smokes,home\n", "A survey\n\nage,smokes,home\n", ""])
def test_a_table_of_words_alone(top, write):
    rows = "young,no,own\n" + "18 to 24,yes,own\n25 to 34,no,rent\n" * 10
    samples = open_samples(write(top + rows))
    assert (samples.shape, samples.raw.kinds) == ((21, 0), ("text",) * 3)
    assert samples.raw.names == (("age", "smokes", "home") if top else None)
    assert [len(set(column)) for column in values(samples.raw).T] == [3, 2, 2]
    with pytest.raises(InputError, match="no column holds numbers"):
        as_rows(samples)


@pytest.mark.parametrize("form", ["csv", "parquet", "frame", "dask"])
def test_a_column_of_lists(form, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(30, 3)).round(3)
    frame = pd.DataFrame({"embedding": [*vectors[:-1].tolist(), None], "n": [1.5, 2.5] * 15})
    vectors[-1] = np.nan
    given = saved(frame, form, tmp_path)
    assert_same(open_samples(given).raw, as_table(frame))
    raw = open_samples(given, columns="embedding").raw
    assert raw.names == ("embedding[0]", "embedding[1]", "embedding[2]")
    assert raw.kinds == ("vector",) * 3
    np.testing.assert_array_equal(values(raw), vectors)
    assert open_samples(given, drop="embedding").raw is None
    np.testing.assert_array_equal(
        values(as_table(read_like(saved(frame, "parquet", tmp_path), given)))[:, :3], vectors
    )


def test_infinity_is_refused_by_name():
    frame = customers()
    frame.loc[9, "spend"] = np.inf
    for given in (open_samples(frame), frame, dd.from_pandas(frame, npartitions=20)):
        with pytest.raises(InputError, match="infinity at row 9, column 'spend'"):
            values(as_table(given))


def read_like(fitted, new):
    samples = open_samples(fitted)
    return read_samples([new], {}, fitted_schema(TableFeatures().fit(samples), samples.provenance))


def test_a_later_file_gets_the_same_codes(write):
    frame = customers().assign(note=[f"call {at}" for at in range(120)])
    fitted = write(frame.to_csv(index=False, date_format="%d/%m/%Y"))
    later = "Spend,joined,active,plan,age\n1.5,03/02/2020,,plus,40\n2.5,04/02/2020,,new,41\n"
    raw = read_like(fitted, write(later, "new.csv")).raw
    dates = pd.to_datetime(["2020-02-03", "2020-02-04"])
    expected = {"plan": ["plus", "new"], "age": [40, 41], "joined": dates}
    expected |= {"active": pd.array([None, None], "boolean"), "spend": [1.5, 2.5]}
    assert_same(raw, as_table(pd.DataFrame(expected)))
    with pytest.raises(InputError, match=r"lacks columns .*'plan'"):
        read_like(fitted, write(later.replace("plan", "tier"), "new.csv"))


def test_a_later_file_without_a_header(write):
    fitted = write(customers().to_csv(index=False))
    later = write(customers().to_csv(index=False, header=False), "new.csv")
    np.testing.assert_array_equal(
        values(read_like(fitted, later).raw), values(as_table(customers()))
    )


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y", "%b %d, %Y", "%d %B %Y", "%d-%b-%Y"]
)
def test_dates_as_they_are_written(form, write):
    frame = pd.DataFrame({"x": 0.5, "day": pd.date_range("2021-05-01", periods=50)})
    written = frame.assign(day=frame.day.dt.strftime(form))
    frame.loc[9, "day"], written.loc[9, "day"] = None, "unknown"
    assert_same(open_samples(write(written.to_csv(index=False))).raw, as_table(frame))


def test_a_word_is_the_same_however_it_is_typed():
    words = ["café", " CAFÉ", "cafe\N{COMBINING ACUTE ACCENT}", "cafe", "7e912"]
    codes = values(as_table(pd.DataFrame({"word": words})))[:, 0]
    assert codes[0] == codes[1] == codes[2] != codes[3] != codes[4]


def test_levels_of_digits_and_words(write):
    path = write("x,doors\n" + "0.5,2\n1.5,4\n2.5,5more\n" * 4)
    for given in (path, pd.read_csv(path), [path, path]):
        assert open_samples(given).raw.kinds == ("number", "text")
    assert_same(open_samples(path).raw, as_table(pd.read_csv(path)))


def test_opening_keeps_little_of_columns_that_cannot_be_ids(monkeypatch):
    kept, survey = [], samples._survey
    monkeypatch.setattr(samples, "_survey", lambda *asked: kept.append(survey(*asked)) or kept[-1])
    frame = customers(10_000)[["spend", "plan", "age", "active"]]
    assert open_samples(frame).ids is None
    ((_, found),) = kept
    assert sum(run.nbytes for runs in found.watched + found.texts for run in runs) < 4 * len(frame)
