"""The ways in which few-shot code saves features all give the same data."""

import collections
import json
import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from data.formats.test_tables import load
from safetensors.numpy import save_file
from scipy.io import savemat

from benchmark import UserError
from benchmark.data.formats.table import OPTIONS
from benchmark.data.formats.table_files import read_table

Y = np.arange(10).repeat(4)
X = np.random.default_rng(0).normal(size=(40, 5)).round(3).astype("float32")
T, L = torch.from_numpy(X), torch.from_numpy(Y)
SIZES = {"width": np.arange(40) + 200, "height": np.arange(40) + 300, "source": "web"}


def pickled(content):
    return lambda path: path.write_bytes(pickle.dumps(content))


def saved(content):
    return lambda path: torch.save(content, path)


def hdf5(**arrays):
    def write(path):
        with h5py.File(path, "w") as file:
            file.update(arrays)

    return write


def frame(vectors, label="label", **more):
    return pd.DataFrame({label: Y, "embedding": list(vectors), **more})


def as_text(printed):
    return lambda path: frame(map(printed, X), **SIZES).to_csv(path, index=False)


def two_files(path):
    np.save(path, X)
    np.save("y_train.npy", Y)


WRITERS = {
    "easyfsl.parquet.gzip": lambda p: frame(X, "class_name").to_parquet(p, compression="gzip"),
    "with sizes.parquet": lambda p: frame(X, **SIZES, box=[[1, 2]] * 40).to_parquet(p),
    "nested.parquet": lambda p: frame(X[:, None].tolist()).to_parquet(p),
    "table.feather": lambda p: frame(X).to_feather(p),
    "records.jsonl": lambda p: frame(X).to_json(p, orient="records", lines=True),
    "lists.json": lambda p: p.write_text(json.dumps({"embeddings": X.tolist(), "labels": Y.tolist()})),
    "saved.pt": saved({"features": T, "labels": Y.tolist(), "epoch": 3}),
    "arrays in.pth": saved({"feats": X, "targets": Y}),
    "pair.pt": saved((torch.nn.Parameter(T[..., None, None]), L)),
    "batches.pt": saved({"features": list(T.split(16)), "labels": list(L.split(16))}),
    "pairs.pt": saved(list(zip(T, Y.tolist(), strict=True))),
    "class first.pt": saved(T.reshape(10, 4, 5)),
    "one hot.pt": saved({"features": T, "labels": torch.eye(10)[L]}),
    "by_class.plk": pickled(collections.defaultdict(list, {n: list(X[n == Y]) for n in np.unique(Y)})),
    "tensors.pkl": pickled({str(n): T[n == L] for n in range(10)}),
    "list.pickle": pickled([Y.astype(str), X]),
    "sides.pkl": pickled({"train": (X[::2], Y[::2]), "test": {"x": X[1::2], "y": Y[1::2]}}),
    "objects.npz": lambda p: np.savez(p, features=X, labels=Y.astype(str).astype(object)),
    "unnamed.npz": lambda p: np.savez(p, X, Y),
    "sklearn.npz": lambda p: np.savez(p, X_train=X[::2], y_train=Y[::2], X_test=X[1::2], y_test=Y[1::2]),
    "own name.npz": lambda p: np.savez(p, dino=X, Labels=Y[:, None]),
    "dictionary.npy": lambda p: np.save(p, {"features": X, "labels": Y}),
    "X_train.npy": two_files,
    "padded.hdf5": hdf5(all_feats=np.r_[X, X[:3] * 0], all_labels=np.r_[Y, 0, 0, 0], count=[40]),
    "by_class.h5": hdf5(**{str(n): X[n == Y] for n in range(10)}),
    "weights.safetensors": lambda p: save_file({"features": X, "labels": Y}, p),
    "matlab.mat": lambda p: savemat(p, {"features": X, "labels": Y}),
    "list.csv": as_text(lambda row: row.tolist()),
    "printed.csv": as_text(lambda row: np.array2string(row, max_line_width=20)),
    "repr.csv": as_text(repr),
    "scalars.csv": as_text(list),
    "tensor.csv": as_text(torch.from_numpy),
    "spaces.csv": as_text(lambda row: " ".join(map(str, row))),
    "commas.csv.gz": as_text(lambda row: ",".join(map(str, row))),
    "box.csv": lambda p: pd.DataFrame(X).assign(label=Y, box="[1, 2, 3, 4]").to_csv(p),
    "y.csv": lambda p: pd.DataFrame(X + 0.0, columns=[*"vwxyz"]).assign(target=Y).to_csv(p),
    "class.csv": lambda p: pd.DataFrame(X).assign(Class=Y).to_csv(p),
    "savetxt.txt": lambda p: np.savetxt(p, np.c_[Y, X], ["%d", *["%.3e"] * 5], header="label a b c d e"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_way_gives_the_clean_data(name):
    np.savez("clean.npz", features=X, labels=Y)
    WRITERS[name](Path(name))
    assert load(name).fingerprint == load("clean.npz").fingerprint


def test_columns_beside_a_vector_are_named_and_sides_are_kept():
    for name in ("list.csv", "sklearn.npz"):
        WRITERS[name](Path(name))
    assert "left out: width, height, source" in load("list.csv").notes[-1]
    catalog = load("sklearn.npz")
    assert sorted(catalog.examples.read(catalog.sides.test).tolist()) == sorted(X[1::2].tolist())


@pytest.mark.parametrize(
    "write",
    [
        lambda p: np.savetxt(p, X, delimiter=","),
        lambda p: np.savetxt(p, X),
        lambda p: pd.DataFrame(X).to_csv(p, index=False),
        lambda p: pd.DataFrame(X).to_csv(p, header=False, index=False, sep=";", decimal=",", float_format="%.4f"),
        lambda p: pd.DataFrame(X, [f"{n}.png" for n in range(40)]).to_csv(p, header=False),
        lambda p: p.write_text("New photos\n\n" + pd.DataFrame(X).add_prefix("f").to_csv(index=False)),
    ],
)
def test_new_rows_all_arrive_with_or_without_a_header(write):
    write(Path("new.csv"))
    assert np.array_equal(read_table(Path("new.csv"), OPTIONS, None).values, X)


def test_with_no_header_a_column_of_words_is_the_labels_and_one_of_numbers_must_be_named():
    pd.DataFrame(X).assign(label=[f"kind {n}" for n in Y]).to_csv("words.csv", header=False, index=False)
    np.savetxt("numbers.csv", np.c_[X, Y], "%g", ",")
    with pytest.raises(UserError, match=r"data\.label=6"):
        load("numbers.csv")
    assert load("numbers.csv", label="6").content == load("words.csv").content


def test_copies_count_once_and_those_in_two_classes_are_named():
    np.savez("clean.npz", features=X, labels=Y)
    np.savez("copies.npz", features=np.r_[X, X, X[:1]], labels=np.r_[Y, Y, 0], split=["test"] * 40 + ["train"] * 41)
    catalog = load("copies.npz")
    assert (catalog.fingerprint, catalog.sides) == (load("clean.npz").fingerprint, None)
    assert "41 of 81 examples were left out" in catalog.notes[-1]
    np.savez("both.npz", features=np.r_[X, X[:1]], labels=np.r_[Y, 7])
    assert "row 0 (0) and row 40 (7)" in load("both.npz").notes[-1]


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.pt", saved({"features": MakesAFolder()}), "no code in it is run"),
        ("a.pkl", pickled({"features": MakesAFolder()}), "only plain arrays"),
        ("a.npy", lambda p: np.save(p, {"features": MakesAFolder()}), "only plain arrays"),
        ("frame.pkl", pickled(frame(X)), "to_parquet"),
        ("cut.csv", as_text(lambda row: np.array2string(row, threshold=2, edgeitems=2)), "cut short"),
        ("uneven.csv", as_text(lambda row: row[: 4 + (row[0] > 0)].tolist()), "has 4 values, and the first row has 5"),
        ("two.parquet", lambda p: pd.DataFrame({"label": Y, "a": list(X), "b": list(X)}).to_parquet(p), "data.ignore"),
        ("bare.npy", lambda p: np.save(p, X), "has no labels"),
        ("several.npz", lambda p: np.savez(p, features=X, labels=np.ones((40, 3))), "several labels"),
        ("two.npz", lambda p: np.savez(p, clip=X, dino=X, labels=Y), "no array `features`.*clip, dino"),
        ("book.xlsx", lambda p: p.touch(), "as CSV"),
    ],
)
def test_what_cannot_be_read_runs_nothing_and_names_the_cause(name, write, message):
    write(Path(name))
    with pytest.raises(UserError, match=message):
        load(name)
    assert not Path("made").exists()
