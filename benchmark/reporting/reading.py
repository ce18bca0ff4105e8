"""Reading folders of results, quickly."""

from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
from msgspec.structs import asdict

from benchmark.errors import UserError
from benchmark.result import Figure, Result, result_files

OnDamage = Callable[[UserError], None]

#: Fields that a table does not need, with their types.
_DRAWINGS, _FOR_RERUN = {"clouds": list, "prior_curves": list}, {"settings": dict, "resolved": dict}


class Detail(IntEnum):
    """How much of each result is needed. Most of a file is of no use to a table."""

    HEADLINE = 0
    FIGURES = 1
    DRAWINGS = 2


class _Figure(msgspec.Struct, gc=False):
    """Stands in for `result.Figure`, of which 10,000 runs have 700,000, at a fifth of the time and memory."""

    metric: str
    ways: int | None
    shots: int | None
    scores: Annotated[list[float], msgspec.Meta(min_length=1)]


_BULKY = {"figures": list[_Figure], **dict.fromkeys((*_DRAWINGS, *_FOR_RERUN), msgspec.Raw)}
_Fields = msgspec.defstruct("_Fields", [(name, _BULKY.get(name, Any), None) for name in Result.model_fields], gc=False)
_decode = msgspec.json.Decoder(_Fields).decode


def read(folder: Path, on_damage: OnDamage, detail: Detail) -> list[Result]:
    """Every run that can be read. One damaged file does not hide the others."""
    results = []
    for path in result_files(folder.expanduser()):
        try:
            results.append(_load(path, detail))
        except UserError as error:
            on_damage(error)
    return results


def _load(path: Path, detail: Detail) -> Result:
    figures: list[_Figure] = []

    def parse(content: bytes) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(_decode(content)).items() if value is not None}
        figures.extend(fields.pop("figures"))
        # Format 1 has no `scoring`, and is understood through its `settings`.
        for bulky, is_needed in ((_DRAWINGS, detail is Detail.DRAWINGS), (_FOR_RERUN, "scoring" not in fields)):
            for name, empty in bulky.items():
                fields[name] = msgspec.json.decode(fields[name]) if is_needed and name in fields else empty()
        fields["figures"] = []
        return fields

    try:
        result = Result.load(path, parse)
    except UserError:
        Result.load(path)  # Knows better what is wrong, such as that the format is a later one.
        raise
    # Pairing goes by position, so a list of scores must be whole.
    expected, headline = result.scoring.tasks, result.scoring.headline
    if expected and (cut := [figure for figure in figures if len(figure.scores) != expected]):
        found = f"{cut[0].metric} has {len(cut[0].scores)} scores, not {expected}"
        raise UserError(f"The result file {path} is damaged ({found}).")
    shown = [figure for figure in figures if figure.metric in headline] if detail is Detail.HEADLINE else []
    result.figures.extend(cast(list[Figure], shown or figures))
    return result
