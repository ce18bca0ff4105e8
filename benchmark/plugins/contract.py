"""The contract that every method must keep, tried on small made-up tasks."""

import copy
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from benchmark.core.code import is_library
from benchmark.core.method import Method
from benchmark.core.solver import checked_scores
from benchmark.errors import Unsupported, UserError
from benchmark.plugins.trial_model import WAYS, Rehearsal
from benchmark.runtime.compute import seeded

# Differences in scores, as shares of their spread. Sums in another order move them a little, and an iterative
# solver amplifies that.
_ROUNDING, _SOLVER = 2e-3, 0.02
_PLACE = re.compile(r"\(at .*, line \d+: .*\)$")
_CHANCE_EPISODES, _CHANCE_MARGIN = 40, 0.13


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


class _Broken(Exception):
    """What the method did wrong."""


def check_method(method: Method) -> list[Finding]:
    """One finding for each check. A method keeps the contract if none has `failed`."""
    with seeded("contract"):
        try:
            stage = Rehearsal(method)
        except Exception as error:
            return [_finding("builds", error)]
        found = [_try(name, check, stage) for name, check in _CHECKS.items()]
    # One mistake in the code raises in every check.
    places = [_PLACE.search(each.detail) if each.status == "failed" else None for each in found]
    causes = [place[0] if place else each.detail.partition("[")[0] for each, place in zip(found, places, strict=True)]
    return [
        Finding(each.check, "skipped", "the same error")
        if each.status == "failed" and cause in causes[:number]
        else each
        for number, (each, cause) in enumerate(zip(found, causes, strict=True))
    ]


def _try(name: str, check: Callable[[Rehearsal], str | None], stage: Rehearsal) -> Finding:
    try:
        with torch.no_grad():
            return Finding(name, "passed", check(stage) or "")
    except Exception as error:
        return _finding(name, error)


def _finding(name: str, error: Exception) -> Finding:
    if isinstance(error, Unsupported):
        return Finding(name, "skipped", str(error))
    plain = isinstance(error, _Broken | UserError)
    return Finding(name, "failed", str(error) if plain else f"{type(error).__name__}: {error}{_place(error)}")


def _place(error: Exception) -> str:
    """The last line of the traceback that is neither a library's nor ours, if there is one."""
    ours = Path(__file__).resolve().parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if not (is_library(each.filename) or Path(each.filename).is_relative_to(ours))]
    last = (theirs or frames)[-1]
    return f" (at {last.filename}, line {last.lineno}: {last.line})"


def _require_close(first: Tensor, second: Tensor, fault: str, tolerance: float = _ROUNDING) -> None:
    """Only the differences between a query's scores mean anything."""
    first, second = (scores - scores.mean(-1, keepdim=True) for scores in (first, second))
    if (first - second).abs().max() > tolerance * first.std() + 1e-6:
        raise _Broken(fault)


def _shapes(stage: Rehearsal) -> None:
    stage = stage.fresh()
    shapes = [[2] * WAYS] if stage.model.learner.fixed_ways else [[2] * WAYS, [1, 1], [1, 7, 3]]
    for counts in shapes:
        for episodes in (1, 3):
            stage.scores(*stage.task(episodes, counts)[:2])


def _state(stage: Rehearsal) -> None:
    """On a model that has met no task: one that learns from its first task alone looks unchanged ever after."""
    before = copy.deepcopy(stage.model.state_dict())
    stage.scores(*stage.task()[:2])
    after = stage.model.state_dict()
    if altered := [k for k in before | after if k not in before or k not in after or not before[k].equal(after[k])]:
        raise _Broken(f"a task changed {altered[0]}")


def _deterministic(stage: Rehearsal) -> None:
    support, queries, _ = stage.task()
    if not stage.scores(support, queries).equal(stage.scores(support, queries)):
        raise _Broken("one task gave different scores twice; keep no state, and draw only from torch's generators")


def _between_tasks(stage: Rehearsal) -> None:
    support, queries, _ = stage.task()
    alone = stage.fresh().scores(support, queries)
    used = stage.fresh()
    used.scores(*stage.task(draw=1)[:2])
    classify = used.fit(support)
    used.scores(*stage.task(draw=2)[:2])
    fault = "other tasks changed this one's scores; keep what depends on a task in the function that fit returns"
    _require_close(alone, used.ask(classify, queries, support.ways), fault)


def _inputs(stage: Rehearsal) -> None:
    support, queries, _ = stage.task()
    x, asked = stage.as_input(support.x), stage.as_input(queries)
    given = replace(support, x=x.clone(), counts=support.counts.copy(), text=copy.deepcopy(support.text)), asked.clone()
    stage.fit_inputs(given[0])(given[1])
    same_text = support.text is None or support.text.equal(given[0].text)  # type: ignore[arg-type]
    if not (given[0].x.equal(x) and given[1].equal(asked) and (given[0].counts == support.counts).all() and same_text):
        raise _Broken("it changed the support set or the queries in place")


def _between_queries(stage: Rehearsal) -> str:
    support, queries, _ = stage.task()
    scores = stage.scores(support, queries)
    transductive = stage.model.learner.transductive
    order = torch.randperm(queries.shape[1])
    reordered = stage.scores(support, queries[:, order])
    _require_close(
        scores[:, order], reordered, "scores depend on the queries' order", _SOLVER if transductive else _ROUNDING
    )
    if transductive:
        return "transductive, so only their order was tried"
    fault = "a query's scores depend on the other queries; if that is meant, set transductive = True"
    classify = stage.fit(support)
    others = torch.cat([queries[:, :3], 2 * stage.task(draw=1)[1]], dim=1)
    _require_close(scores[:, :3], stage.ask(classify, others, support.ways)[:, :3], fault)
    singly = [stage.ask(classify, queries[:, [place]], support.ways) for place in range(3)]
    _require_close(scores[:, :3], torch.cat(singly, dim=1), fault)
    return ""


def _between_episodes(stage: Rehearsal) -> None:
    (support, queries, _), (other, other_queries, _) = stage.task(), stage.task(draw=1)
    scores = stage.scores(support, queries)
    for kept in (0, -1):
        x, asked = other.x.clone(), other_queries.clone()
        x[kept], asked[kept] = support.x[kept], queries[kept]
        fault = "an episode's scores depend on the others in its batch; axis 0 is episodes"
        _require_close(scores[kept], stage.scores(support.with_x(x), asked)[kept], fault)


def _chance(stage: Rehearsal) -> str:
    """Queries come in class order here, so guessing from their place shows too."""
    support, queries, labels = stage.task(_CHANCE_EPISODES)
    order = np.random.default_rng(0).permuted(np.tile(np.arange(len(support.y)), (len(queries), 1)), axis=1)
    shuffled = support.with_x(support.x.take_along_dim(torch.from_numpy(order)[..., None], dim=1))
    if shuffled.text is not None:
        shuffled = replace(shuffled, text=shuffled.text.roll(1, 0))
    accuracy = float((stage.scores(shuffled, queries).argmax(-1) == labels).float().mean())
    if abs(accuracy - 1 / WAYS) > _CHANCE_MARGIN:
        raise _Broken(f"{accuracy:.0%} right with shuffled support labels, where chance is {1 / WAYS:.0%}")
    return f"{accuracy:.0%}"


def _direction(stage: Rehearsal) -> None:
    if stage.is_meta_trained:
        raise Unsupported("it has not been meta-trained here")
    support, queries, labels = stage.task(8)
    scores = stage.scores(support, queries)
    best, worst = ((choice == labels).float().mean() for choice in (scores.argmax(-1), scores.argmin(-1)))
    if worst > best + 0.4:
        raise _Broken("the true class tends to score lowest; return the negative of a distance")


def _gradients(stage: Rehearsal) -> None:
    stage, (support, queries, labels) = stage.fresh(), stage.task()
    model = stage.model.train()
    differentiable = model.learner.differentiable and not stage.on_images
    if not differentiable and not stage.is_meta_trained:
        raise Unsupported("it needs none")
    if not differentiable and not any(value.requires_grad for value in model.learner.parameters()):
        raise Unsupported("its hallucinator cannot be meta-trained through this learner")
    advice = "if none can, set differentiable = False on the learner"
    x = stage.as_input(support.x).requires_grad_(differentiable)
    with torch.enable_grad():
        try:
            scores = stage.fit_inputs(support.with_x(x))(stage.as_input(queries).requires_grad_(differentiable))
            torch.nn.functional.cross_entropy(scores.mT, labels.expand(len(scores), -1)).backward()
        except RuntimeError as error:
            stage.scores(support, queries)  # An error that has nothing to do with gradients shows as itself.
            raise _Broken(f"gradients did not pass ({error}); {advice}") from error
    if not all(value.grad.isfinite().all() for value in (x, *model.parameters()) if value.grad is not None):
        raise _Broken("its gradients are not finite")


def _signed(stage: Rehearsal) -> str:
    try:
        signed = Rehearsal(stage.method, signed=True)
        support, queries, _ = signed.task()
        scores = signed.fit(support)(signed.as_input(queries))
    except UserError as error:
        return f"refused: {error}"
    checked_scores(lambda _: scores, queries, support.ways)
    return ""


def _nameless(stage: Rehearsal) -> None:
    if "names" not in stage.method.learner.wants:
        raise Unsupported("it does not say that it can do without them")
    nameless = Rehearsal(stage.method, named=False)
    nameless.scores(*nameless.task()[:2])


_CHECKS: dict[str, Callable[[Rehearsal], str | None]] = {
    "shapes and finite scores": _shapes,
    "model unchanged by a task": _state,
    "deterministic": _deterministic,
    "no state between tasks": _between_tasks,
    "inputs not modified": _inputs,
    "no leak between queries": _between_queries,
    "no leak between episodes": _between_episodes,
    "chance on shuffled labels": _chance,
    "higher is likelier": _direction,
    "gradients": _gradients,
    "signed features": _signed,
    "works without class names": _nameless,
}
