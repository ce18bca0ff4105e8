"""Features in files of arrays, laid out in any of the ways in which few-shot code saves them."""

import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from benchmark.data.formats.pickles import load_pickle, load_torch, read_pickle
from benchmark.data.formats.table import Table, as_texts, checked_table, in_role, require_size
from benchmark.data.names import split_in
from benchmark.errors import UserError, listing

Parts = dict[str, Any]
_CLASS_NAMES = ("names", "class_names", "classnames", "classes", "label_names", "target_names")


def _npy(path: Path, file: IO[bytes]) -> Any:
    """The header is read first, so that a huge array is refused unread and a pickled one runs nothing."""
    shape, _, dtype = (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        return load_pickle(file)
    require_size(path, int(np.prod(shape, dtype=object)) * max(dtype.itemsize // 8, 1))
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _read_npy(path: Path) -> Any:
    with path.open("rb") as file:
        return _npy(path, file)


def _read_npz(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        found = {name.removesuffix(".npy"): _npy(path, archive.open(name)) for name in archive.namelist()}
    # Arrays that were saved without names.
    return found if "arr_0" not in found else found["arr_0"] if len(found) == 1 else list(found.values())


def _read_hdf5(path: Path) -> Any:
    import h5py  # Slow to import.

    def content(node: Any) -> Any:
        if isinstance(node, h5py.Dataset):
            require_size(path, node.size)
            return node[()]
        found = {name: content(inner) for name, inner in node.items()}
        if "all_feats" in found and "count" in found:  # Rows from `count` on are padding.
            return {name: found[name][: int(np.ravel(found["count"])[0])] for name in ("all_feats", "all_labels")}
        return found

    with h5py.File(path, "r") as file:
        return content(file)


def _read_safetensors(path: Path) -> Any:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(path)
    except SafetensorError as error:
        raise ValueError(str(error)) from error


def _read_mat(path: Path) -> Any:
    from scipy.io import loadmat, matlab  # Slow to import.

    try:
        return {name: value for name, value in loadmat(path, simplify_cells=True).items() if name[:2] != "__"}
    except matlab.MatReadError as error:
        raise ValueError(str(error)) from error


#: By suffix.
READERS: dict[str, Callable[[Path], Any]] = {
    ".npz": _read_npz,
    ".npy": _read_npy,
    **dict.fromkeys((".pt", ".pth"), load_torch),
    **dict.fromkeys((".pkl", ".plk", ".pickle", ".p"), read_pickle),
    **dict.fromkeys((".h5", ".hdf5"), _read_hdf5),
    ".safetensors": _read_safetensors,
    ".mat": _read_mat,
    ".json": lambda path: json.loads(path.read_bytes()),
    **dict.fromkeys((".jsonl", ".ndjson"), lambda path: [json.loads(x) for x in path.read_bytes().splitlines() if x]),
}


def as_array(value: Any) -> NDArray[Any]:
    """Of tensors, and of lists of rows or of batches, too."""
    if hasattr(value, "detach"):
        return np.asarray((value.float() if value.is_floating_point() else value).detach())
    if isinstance(value, list | tuple) and value and not np.isscalar(value[0]):
        items = list(map(as_array, value))
        if len({item.shape for item in items}) == 1:
            return np.stack(items)
        if all(item.ndim == 1 for item in items) and items[0].dtype.kind == "f":
            raise ValueError("its vectors are of several lengths")
        return np.concatenate(items)
    return np.asarray(value)


def from_container(path: Path, content: Any, options: Mapping[str, str]) -> Table:
    parts = _parts(path, content, options)
    texts: dict[str, list[str]] = {
        role: as_texts(parts[role].tolist()) for role in ("label", "split", "id") if role in parts
    }
    table = checked_table(path, parts["features"], None, texts)
    if not isinstance(content, dict) or "label" not in texts:
        return table
    labels = np.unique(parts["label"])
    names = next((content[key] for key in _CLASS_NAMES if key in content), None)
    names = {} if names is None else _by_label(labels, as_texts(as_array(names).ravel().tolist()), len(table.values))
    if "text" not in content or as_array(content["text"]).dtype.kind != "f":
        return replace(table, names=names)
    vectors = checked_table(f"{path}: text", as_array(content["text"]), None, {}).values
    if not (text := _by_label(labels, list(vectors), 0)) or vectors.shape[1] != table.values.shape[1]:
        raise UserError(f"{path}: text must have a row for each class, as wide as the features.")
    return replace(table, names=names, text=text)


def _by_label(labels: NDArray[Any], items: list[Any], rows: int) -> dict[str, Any]:
    """Whole-number labels are places in `items`; others are in sorted order. A list of `rows` is not of classes."""
    places = labels.dtype.kind in "iu" and labels[0] >= 0 and labels[-1] < len(items)
    if len(items) != len(labels) and (not places or len(items) == rows):
        return {}
    return dict(zip(as_texts(labels.tolist()), (items[n] for n in labels) if places else items, strict=True))


def _parts(path: Path, content: Any, options: Mapping[str, str]) -> Parts:
    """The arrays `features`, as [rows, dim], and those of `label`, `split` and `id` that there are."""
    if isinstance(content, list | tuple) and content:
        if isinstance(content[0], dict):  # A record for each row.
            content = {key: [record[key] for record in content] for key in content[0]}
        elif len(content) in (2, 3) and max(ranks := [as_array(part).ndim for part in content[:2]]) > min(ranks):
            in_order = [*(content[:2] if ranks[0] > ranks[1] else content[1::-1]), *content[2:]]
            content = dict(zip(("features", options["label"], "id"), in_order, strict=False))
        elif isinstance(content[0], list | tuple) and len({as_array(part).ndim for part in content[0][:2]}) == 2:
            return _parts(path, list(map(list, zip(*content, strict=True))), options)  # A pair for each row.
    if not isinstance(content, dict):
        return _flattened({"features": as_array(content)})
    named = dict(zip(as_texts(content), content.values(), strict=True))
    found = {role: in_role(role, named, options) for role in ("features", "label", "split", "id")}
    found["id"] = [name for name in found["id"] if name not in _CLASS_NAMES and name not in found["label"]]
    # The letters of an alphabet are classes, x and y among them.
    letters = {"w", "x", "y", "z"} <= set(map(str.lower, named))
    if found["features"] and not letters and not isinstance(named[found["features"][0]], dict):
        return _flattened({role: as_array(named[names[0]]) for role, names in found.items() if names})
    sides: dict[str, dict[str, Any]] = {}
    for name, value in named.items():
        side, rest = split_in(name)
        sides.setdefault(side, {})[rest] = value
    if len(sides.keys() - {""}) > 1 or (len(named) <= 2 and "" not in sides):
        sides.pop("", None)
        return _joined({side: _parts(path, each.get("", each), options) for side, each in sides.items()}, "split")
    if len(named) == 1:
        return _parts(path, next(iter(named.values())), options)
    arrays = {name: np.atleast_1d(as_array(value)) for name, value in named.items()}
    arrays = {name: array for name, array in arrays.items() if array.size}
    kinds = {(array.ndim, array.dtype.kind) for array in arrays.values()}
    if len(kinds) != 1 or kinds.pop()[1] not in "fiu":
        wide = [name for name, array in arrays.items() if array.ndim > 1 and array.dtype.kind == "f"]
        if len(wide) != 1:
            raise UserError(f"{path} has no array `features`, nor one for each class; it has {listing(named)}.")
        return _parts(path, named | {"features": arrays[wide[0]]}, options)
    if all(array.ndim == 1 for array in arrays.values()):  # A vector for each example.
        return {"features": as_array(list(arrays.values())), "id": np.array(list(arrays))}
    return _joined({name: {"features": each.reshape(len(each), -1)} for name, each in arrays.items()}, "label")


def _joined(by_name: dict[str, Parts], role: str) -> Parts:
    every = [parts | {role: np.repeat(name, len(parts["features"]))} for name, parts in by_name.items()]
    if len(dims := {parts["features"].shape[1:] for parts in every}) > 1:
        raise ValueError(f"its features are of several shapes: {listing(sorted(dims))}")
    if len({"label" in parts for parts in every}) > 1:  # A side with no labels is what is to be predicted.
        every = [parts for parts in every if "label" in parts]
    return {key: np.concatenate([parts[key] for parts in every]) for key in set.intersection(*map(set, every))}


def _flattened(parts: Parts) -> Parts:
    """Axes of one, as pooling leaves, are dropped. A third axis is of batches, or with no labels of classes."""
    features, labels = parts["features"], parts.get("label")
    if features.ndim > 2:
        features = features.reshape(len(features), *(size for size in features.shape[1:] if size > 1))
    if labels is not None and labels.ndim == 2 and labels.shape[1] > 1 and features.ndim == 2:
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()):
            raise ValueError("it has several labels for a row, and one is needed")
        labels = labels.argmax(1)
    if features.ndim == 3 and (labels is None or labels.shape == features.shape[:2]):
        labels = np.arange(len(features)).repeat(features.shape[1]) if labels is None else labels
        features = features.reshape(-1, features.shape[2])
    parts = parts | ({} if labels is None else {"label": labels})
    return {role: array.ravel() for role, array in parts.items()} | {"features": features}
