"""Digests and seeds that are the same in every process."""

import dataclasses
import hashlib
import json

import numpy as np


def digest(*values: object) -> str:
    """A 16-digit hash of JSON-like values, arrays and dataclasses."""
    text = json.dumps(values, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"cannot digest a {type(value).__name__}")


def seed_of(*purpose: object) -> int:
    return int(digest(*purpose), 16) >> 1


def random_stream(*purpose: object) -> np.random.Generator:
    """A NumPy generator that depends only on `purpose`."""
    return np.random.default_rng(seed_of(*purpose))
