"""Choosing among a method's candidate settings, on validation data alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from benchmark.core.method import Method
from benchmark.core.settings import configured, resolve_keys
from benchmark.errors import UserError
from benchmark.runtime.progress import track
from benchmark.runtime.stopwatch import Seconds, Stopwatch
from benchmark.training.trainer import Trained, Trainer

_MOST_CANDIDATES = 1000


def as_asked(
    method: Method, presets: Sequence[str], settings: Mapping[str, str], grid: Mapping[str, Sequence[str]]
) -> Method:
    """Later settings win: the method's own, its presets of these names, and the user's."""
    for preset in presets:
        method = configured(method, method.presets.get(preset, {}))
    return _with_grid(configured(method, settings), grid)


def _with_grid(method: Method, grid: Mapping[str, Sequence[str]]) -> Method:
    """Every combination of the values that concern the method, with each of its own candidates."""
    if not (grid := resolve_keys(method, grid)):
        return method
    if (count := prod(map(len, grid.values()))) > _MOST_CANDIDATES:
        raise UserError(f"--tune makes {count:,} combinations, and the limit is {_MOST_CANDIDATES:,}.")
    candidates: list[dict[str, Any]] = []
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        # This also refuses a value of the wrong type, before any training.
        for own in configured(method, point).candidates or ({},):
            if {**own, **point} not in candidates:
                candidates.append({**own, **point})
    return replace(method, candidates=tuple(candidates))


def options_of(method: Method) -> list[Method]:
    return [configured(replace(method, candidates=()), candidate) for candidate in method.candidates]


def validated(trainer: Trainer, option: Method) -> dict[str, Any]:
    """Its `score` and `seconds`. They are cached, so workers can share a search and no model stays in memory."""

    def measure() -> dict[str, Any]:
        trained = trainer.train(option)
        stopwatch = Stopwatch()
        score = trainer.score(trained.model, option)
        return {"score": score, "seconds": (trained.seconds + stopwatch.read()).model_dump()}

    return dict(trainer.features.cache.memo("searches", trainer.key(option, option.identity()), measure))


def best_trained(trainer: Trainer, method: Method) -> Trained:
    """With no validation data, the first candidate serves."""
    options = options_of(method) or [method]
    if len(options) == 1 or trainer.curriculum.validation is None:
        return trainer.train(options[0])
    tried = [validated(trainer, option) for option in track(options, "candidates")]
    scores = [each["score"] for each in tried]
    best = scores.index(max(scores))
    trained = trainer.train(options[best])
    return replace(
        trained,
        seconds=sum((Seconds(**each["seconds"]) for each in tried), Seconds()),
        validation=trained.validation | {"chosen": dict(method.candidates[best]), "candidates": scores},
    )
