"""Reading pickles of arrays without running anything that they name."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.errors import UserError


class _Dtype:
    """Stands in for `numpy.dtype`. Only plain numbers are allowed, never Python objects."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "uif":
            raise pickle.UnpicklingError(f"it holds arrays of {self.dtype}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _as_bytes(content: str | bytes, *_: object) -> bytes:
    return content.encode("latin-1") if isinstance(content, str) else content


class _Array:
    """Stands in for `numpy.ndarray`, whose own constructor could be made to read raw memory."""

    def __init__(self, *arguments: Any) -> None:
        if len(arguments) == 4:  # Protocol 5 passes everything at once.
            content, dtype, shape, order = arguments
            self.__setstate__((1, shape, dtype, order == "F", content))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, content = state
        self.array = np.frombuffer(_as_bytes(content), dtype.dtype).reshape(shape, order="F" if fortran else "C")

    def __array__(self, *_: object, **__: object) -> Any:
        return self.array


def _scalar(dtype: _Dtype, content: str | bytes) -> Any:
    return np.frombuffer(_as_bytes(content), dtype.dtype).item()


_STAND_INS = {"_reconstruct": _Array, "_frombuffer": _Array, "ndarray": _Array, "dtype": _Dtype, "scalar": _scalar}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _STAND_INS:
            return _STAND_INS[name]
        if (module, name) == ("_codecs", "encode"):
            return _as_bytes
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only plain arrays are allowed")


def read_pickle(path: Path) -> Any:
    """Containers, strings and numbers come back as they are; pass arrays to `numpy.asarray`."""
    with path.open("rb") as file:
        start = file.read(64).lstrip().lower()
        if start.startswith((b"<", b"version https://git-lfs")):
            what = "a web page" if start.startswith(b"<") else "a Git LFS pointer"
            raise UserError(f"{path} is {what}, not the data. Download it again.")
        file.seek(0)
        try:
            return _Unpickler(file, encoding="latin-1").load()
        except Exception as error:  # A damaged pickle can raise almost anything.
            raise UserError(f"Cannot read {path}: {error}.") from error
