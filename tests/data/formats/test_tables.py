import csv
import io
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmark import UserError, api
from benchmark.data.dataset import Location
from benchmark.data.formats import delimited, table_files
from benchmark.data.formats.table import OPTIONS
from benchmark.data.formats.table_files import read_table
from benchmark.plugins.registry import Registry
from benchmark.storage.cache import Cache

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def load(path, **options):
    dataset = Registry().dataset("features")
    return dataset.load(Location(Path(), Cache.at(), Path(path), options={**dataset.options, **options}))


def read(text, **options):
    Path("t.csv").write_text(text)
    return read_table(Path("t.csv"), OPTIONS | options, "label")


def values_of(frame):
    return frame.drop(columns="label").to_numpy()


WRITERS = {
    "index.csv": lambda f, p: f.to_csv(p),
    "index twice.csv": lambda f, p: pd.read_csv(io.StringIO(f.to_csv())).to_csv(p),
    "shuffled.csv": lambda f, p: f.sample(frac=1, random_state=0).to_csv(p),
    "german.CSV": lambda f, p: f.to_csv(p, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"),
    "quoted commas.csv": lambda f, p: f.to_csv(p, decimal=",", quoting=csv.QUOTE_ALL),
    "tabs.tsv": lambda f, p: f.rename(columns={"label": " Label "}).to_csv(p, sep="\t", index=False),
    "titled.csv": lambda f, p: p.write_text("sep=;\nMy table;;\n\n" + f.to_csv(sep=";").replace("\n", ";;\n") + ";;\n"),
    "decomposed.csv": lambda f, p: f.assign(label=f.label.str.normalize("NFD"), id=f.index, path="a.png").to_csv(p),
    "columns.parquet": lambda f, p: f.sample(frac=1, random_state=0).astype({"label": "category"}).to_parquet(p),
    "vectors.parquet": lambda f, p: f[["label"]].assign(embedding=list(values_of(f))).to_parquet(p),
    "arrays.npz": lambda f, p: np.savez(p, features=np.asfortranarray(values_of(f)), labels=np.array(f.label, str)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_ordinary_variants_are_the_same_data(name, table, make_frame):
    WRITERS[name](make_frame(), Path(name))
    assert load(name).fingerprint == load(table).fingerprint


def test_rows_come_back_under_their_own_class(make_frame):
    frame = make_frame().sample(frac=1, random_state=0)
    frame.to_csv("t.csv")
    catalog = load("t.csv")
    for number, name in enumerate(catalog.classes):
        rows = catalog.examples.read(catalog.groups(np.array([number])).rows)
        assert sorted(rows.tolist()) == sorted(values_of(frame[frame.label == name]).astype(np.float32).tolist())


@pytest.mark.parametrize("protocol", ["episodic", "lowshot", "variable"])
def test_every_protocol_runs(protocol, table):
    size = {"trials": 1} if protocol == "lowshot" else {"episodes": 10}
    frame = api.run(
        "simpleshot", "features", features=table, protocol=protocol, settings={"data.trained_on": "base"}, **size
    )
    assert set(frame["track"]) == {"clean"}
    assert frame.query("metric in ('accuracy', 'novel_top1')")["mean"].min() > 35


def test_different_tables_get_different_boards(table, make_frame):
    Path("other").mkdir()
    make_frame(seed=1).to_csv("other/table.csv")
    assert len({load(table).name, load("other/table.csv").name, load(table, split_seed="1").name}) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("<html>\n<body>", "a web page"),
        ("kind,a\nx,1", "no labels; it has 'kind', 'a'.*data.label"),
        ("label,a\n", "no rows"),
        ("label,a,a\nx,1,2", "several columns called 'a'"),
        ("label,a,note\nx,1,fine", "line 2, column note: 'fine' is not a number.*data.ignore=note"),
        ("label,a,b\nx,1,2\n\ny,nan,2", "line 4, column a is empty or non-finite"),
        ("label,a,b\nx,1,2\ny,,2", "line 3, column a is empty"),
        ("label,a,b\nx,1,1e39", "non-finite"),
        ("label,a,b\nx,1,2\n,1,2", "line 3 has no label"),
        ("label,a,b\nx,1,2\ny,1", "line 3, column b is empty"),
        ("label,a,b\nx,1,5,2,5", "line 2 has a value in column 4, which has no name"),
        ("label;a\nx;1,234\ny;12", "'1,234' on line 2.*data.decimal"),
        ("label;a\nx;1.234\ny;0,5", "data.decimal"),
        ("label;a\nx;1.234,5", "data.decimal"),
    ],
)
def test_a_bad_table_names_the_cause(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_the_decimal_option_settles_doubt():
    assert read("label;a;b\nx;1.234;1.234,5", decimal="comma").values.tolist() == [[1234, 1234.5]]
    assert read("label;a;b\nx;1,234;1,234.5", decimal="point").values.tolist() == [[1234, 1234.5]]
    with pytest.raises(UserError, match="not a number"):
        read("label;a\nx;0.5", decimal="comma")


def test_spaces_that_group_thousands_make_no_vector():
    assert read("label;a;b\nx;1\u00a0200\u00a0300,5;0,5").values.tolist() == [[1200300.5, 0.5]]


def test_labels_that_are_nearly_the_same_are_named(make_frame):
    frame = make_frame()
    frame.loc[:1, "label"] = "CAFÉ 00."
    frame.to_csv("t.csv")
    assert "'CAFÉ 00.' and 'café 00'" in load("t.csv").notes[-1]


def test_labels_stay_text():
    assert read("label,a\n007,1\n7,1\nNA,1\n1e3,1").texts["label"] == ["007", "7", "NA", "1e3"]


def test_another_encoding_is_named_not_guessed(table, make_frame):
    make_frame().to_csv("old.csv", encoding="cp1252")
    with pytest.raises(UserError, match=r"data\.encoding"):
        load("old.csv")
    assert load("old.csv", encoding="cp1252").fingerprint == load(table).fingerprint


def test_a_column_of_class_numbers_is_pointed_out(make_frame):
    make_frame().assign(target=np.repeat(np.arange(15), 20)).to_csv("t.csv")
    assert "target" in load("t.csv").notes[-1]
    assert "target" not in str(load("t.csv", ignore="target").notes)


def test_a_pickle_is_never_loaded():
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    np.savez("t.npz", features=np.ones((1, 2)), labels=np.array([Payload()]))
    with pytest.raises(UserError, match="pickled"):
        load("t.npz")
    assert not Path("ran").exists()


def test_tables_past_the_limits_are_refused_unread(table, make_frame, monkeypatch):
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("features.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 512)})
    with pytest.raises(UserError, match="over the limit"):
        load("huge.npz")
    make_frame().to_parquet("t.parquet")
    WRITERS["vectors.parquet"](make_frame(5, 10), "fifty rows.parquet")
    monkeypatch.setattr("benchmark.data.formats.table.MAX_VALUES", 100)
    for path in ("t.parquet", "fifty rows.parquet", table):
        with pytest.raises(UserError, match="over the limit of 100"):
            load(path)
    monkeypatch.setattr(delimited, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="for text"):
        load(table)


def test_a_second_run_does_not_parse_the_table(run, monkeypatch):
    assert run("--method", "nearest_mean").returncode == 0
    monkeypatch.delattr(table_files, "read_table")
    assert run("--method", "nearest_neighbor").returncode == 0


@reusing_the_folder
@given(
    arrays(np.float32, (3, 2), elements=st.floats(allow_nan=False, allow_infinity=False, width=32)),
    st.lists(st.text('aé0 ,;"\n=', min_size=1).map(str.strip).filter(bool), min_size=3, max_size=3),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
)
def test_what_pandas_writes_is_read_back(values, labels, dialect):
    frame = pd.DataFrame(values.astype(float), columns=["a", "b"]).assign(label=labels, c=0.5)
    found = read(frame.to_csv(sep=dialect[0], decimal=dialect[1]))
    assert (found.values[:, :2] == values).all()
    assert found.texts["label"] == labels


@pytest.mark.parametrize("name", ["index.csv", "columns.parquet", "arrays.npz"])
@reusing_the_folder
@given(place=st.floats(0, 1), insert=st.binary(max_size=4), cut=st.booleans())
def test_a_mangled_file_is_read_or_refused_in_words(name, make_frame, place, insert, cut):
    path = Path(name)
    WRITERS[name](make_frame(2, 2), path)
    content = path.read_bytes()
    at = int(place * len(content))
    path.write_bytes(content[:at] + insert + (b"" if cut else content[at + len(insert) :]))
    with suppress(UserError):
        assert np.isfinite(read_table(path, OPTIONS, "label").values).all()
