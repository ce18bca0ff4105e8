"""What each library's loader hands over."""

import importlib.util
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from benchmark.core.recipe import Recipe
from benchmark.errors import UserError


@dataclass(frozen=True)
class Towers:
    #: Maps normalised images to [n, dim].
    image: nn.Module
    #: How its publisher prepares an image.
    recipe: Recipe
    mean: tuple[float, ...]
    std: tuple[float, ...]
    text: nn.Module | None = None


@dataclass(frozen=True)
class Model:
    """A model whose files have been found. Finding them is quick; importing its library and building it are not."""

    #: The package that builds it.
    library: str
    #: What decides the network besides its weights, in words that no version of the library changes.
    design: object
    weights: list[Path]
    #: Any other files that `build` reads.
    settings: list[Path]
    build: Callable[[], Towers]


def require(module: str, address: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise UserError(f'{address} needs the library {module}: pip install "lowshot-bench[hub]"')


def square_side(size: int | Sequence[int]) -> int:
    sides = [size] if isinstance(size, int) else list(size)
    if len(set(sides)) != 1:
        raise ValueError(f"it takes images of {' × '.join(map(str, sides))} pixels, and only squares can be given")
    return sides.pop()


@contextmanager
def hushed() -> Iterator[None]:
    """Without the libraries' reports on weights, which are checked here."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
