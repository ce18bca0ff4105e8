"""Reading folders of results, quickly."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from benchmark.errors import UserError
from benchmark.result import Result, result_files

OnDamage = Callable[[UserError], None]


class Detail(IntEnum):
    """How much of each result is needed. Most of a file is of no use to a table, and is not even parsed."""

    HEADLINE = 0
    FIGURES = 1
    DRAWINGS = 2


class _Named(msgspec.Struct, gc=False):
    metric: str


_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_metrics = msgspec.json.Decoder(list[_Named]).decode
_decode = msgspec.json.Decoder().decode


def read(folder: Path, on_damage: OnDamage, detail: Detail) -> list[Result]:
    """Every run that can be read. One damaged file does not hide the others."""
    results, parse = [], partial(_parse, detail)
    for path in result_files(folder.expanduser()):
        try:
            results.append(_whole(Result.load(path, parse), path))
        except UserError as error:
            on_damage(error)
    return results


def _parse(detail: Detail, content: bytes) -> dict[str, Any]:
    raw = _split_fields(content)
    if detail is not Detail.DRAWINGS:
        raw.pop("clouds", None)
        raw.pop("prior_curves", None)
    if detail is not Detail.HEADLINE or "scoring" not in raw:
        return {name: _decode(value) for name, value in raw.items()}
    figures = raw.pop("figures")
    fields = {name: _decode(value) for name, value in raw.items()}
    items, headline = _split_items(figures), fields["scoring"]["headline"]
    wanted = [item for item, named in zip(items, _metrics(figures), strict=True) if named.metric in headline]
    return fields | {"figures": list(map(_decode, wanted or items))}


def _whole(result: Result, path: Path) -> Result:
    """Pairing goes by position, so a list of scores must be whole."""
    expected = result.scoring.tasks
    for figure in result.figures:
        if expected and len(figure.scores) != expected:
            found = f"{figure.metric} has {len(figure.scores)} scores, not {expected}"
            raise UserError(f"The result file {path} is damaged ({found}).")
    return result
