"""The identity of built-in code."""

from typing import NamedTuple


class Stage(NamedTuple):
    """Stands for a piece of our code in keys and fingerprints, so that moving or rewording it costs nothing.

    Raise `version` whenever the output changes; a golden test fails otherwise. Never change `name`.
    """

    name: str
    version: int
