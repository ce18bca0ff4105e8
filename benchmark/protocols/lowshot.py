"""The protocol of Wang et al. (2018, section 5): novel, base and joint label spaces."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.core.base import Inputs
from benchmark.core.groups import Ints, spans
from benchmark.core.model import Model
from benchmark.core.support import Support
from benchmark.data.catalog import Catalog
from benchmark.errors import UserError
from benchmark.protocols.clouds import hallucination_clouds
from benchmark.protocols.metrics import PRIORS, hits, standing, standing_with_prior
from benchmark.protocols.protocol import Evaluation, Protocol, checked_scores, percentages
from benchmark.protocols.sampling import draw_distinct
from benchmark.result import Figure, PriorCurve
from benchmark.running.job import Job
from benchmark.runtime.compute import generator, on_device
from benchmark.runtime.digest import random_stream
from benchmark.runtime.progress import track

SHOTS = (1, 2, 5, 10, 20)
TRIALS = 5
_TOPS = (5, 1)
_QUERY_CHUNK = 1024
# Choosing a checkpoint looks at these (shots, trial) cells whatever --shots is, on a part of their rows.
_VALIDATION_CELLS = ((1, 0), (1, 1), (5, 2))
_VALIDATION_QUERIES, _VALIDATION_BASE_ROWS = 25, 100
_NONE: Ints = np.empty(0, np.int64)


@dataclass(frozen=True)
class Task:
    """Rows of the data set. Labels are shuffled, so that they tell nothing of the classes."""

    support: Ints
    counts: Ints
    queries: Ints
    labels: Ints
    #: For each label.
    is_novel: NDArray[np.bool_]
    #: What the task was drawn from, to seed the method.
    identity: tuple[object, ...]


class LowShot(Protocol):
    name = "lowshot"
    options = ("shots", "trials")

    def __init__(self, catalog: Catalog, job: Job) -> None:
        super().__init__(catalog, job)
        if catalog.lowshot is None:
            raise UserError(f"{catalog.name} has no base classes, so the lowshot protocol cannot run on it.")
        self._split = split = catalog.lowshot
        self.notes += [split.note] if split.note else []
        self._pool = catalog.sizes - split.held_out
        self._halves = {"val": (split.base_val, split.novel_val), "test": (split.base_test, split.novel_test)}
        if not all(len(classes) for half in self._halves.values() for classes in half):
            raise UserError(f"{catalog.name}: both halves of the split need base and novel classes.")
        self.unseen_classes = novel = np.union1d(split.novel_val, split.novel_test)
        self.training_classes = base = split.base
        used = np.union1d(base, novel)
        catalog.require(used, split.held_out[used], 1, "held-out example to use as a query")
        catalog.require(base, self._pool[base], 2, "training examples")
        self.training_rows = catalog.groups(base, self._pool[base])

        self._most_shots = int(self._pool[novel].min()) if split.trials is None else split.trials.shape[2]
        self.shots = tuple(sorted(set(job.shots or [n for n in SHOTS if n <= max(self._most_shots, 1)])))
        catalog.require(novel, self._pool[novel], self.shots[-1], "training examples besides its queries")
        self.trials = job.trials or (TRIALS if split.trials is None else len(split.trials))
        if split.trials is not None and (self.shots[-1] > self._most_shots or self.trials > len(split.trials)):
            limits = f"{len(split.trials)} fixed trials of up to {self._most_shots} shots"
            raise UserError(f"{catalog.name} has {limits}; ask for no more than that.")
        self.settings = {"split": job.split, "trials": self.trials}
        self.training_defaults = {"ways": 76, "shots": (1, 1, 2, 5), "many_share": 0.3}

    def task(self, base: Ints, novel: Ints, shots: int, trial: int, quick: bool = False) -> Task:
        """Base classes bring their whole training set, and novel ones the trial's first `shots` examples."""
        catalog, held_out = self.catalog, self._split.held_out
        rng = random_stream(self.name, "order", base, novel, trial)
        classes = rng.permutation(np.concatenate([base, novel]))
        is_novel = np.isin(classes, novel)
        base_rows = np.minimum(self._pool[classes], _VALIDATION_BASE_ROWS) if quick else self._pool[classes]
        counts = np.where(is_novel, shots, base_rows)
        support = spans(catalog.starts[classes], counts)
        drawn = catalog.starts[:, None] + self._positions(trial, shots)
        support[np.repeat(is_novel, counts)] = drawn[classes[is_novel]].ravel()
        asked = np.minimum(held_out[classes], _VALIDATION_QUERIES) if quick else held_out[classes]
        order = rng.permutation(asked.sum())
        queries = spans(catalog.starts[classes] + self._pool[classes], asked)[order]
        labels = np.repeat(np.arange(len(classes)), asked)[order]
        return Task(support, counts, queries, labels, is_novel, (classes, shots, trial))

    def _positions(self, trial: int, shots: int) -> Ints:
        """[classes, shots]. More shots extend the same draw, so a trial's support sets are nested."""
        fixed = self._split.trials
        if fixed is not None:
            return fixed[trial % len(fixed), :, :shots]
        return draw_distinct(self._pool, shots, random_stream(self.name, "trial", trial))

    def _scores(self, model: Model, inputs: Inputs, task: Task) -> Iterator[tuple[Tensor, Tensor]]:
        """Fit once, then yield [queries, ways] scores and the true labels, a chunk at a time."""
        support = Support(inputs.take(task.support)[None], task.counts)
        classify = model.fit(support, generator(self.name, self.job.seed, task.identity))
        chunk = len(task.queries) if model.learner.transductive else _QUERY_CHUNK
        for start in range(0, len(task.queries), chunk):
            queries = inputs.take(task.queries[None, start : start + chunk])
            labels = support.on_device(task.labels[start : start + chunk])
            yield checked_scores(classify, queries, support.ways)[0], labels

    def _accuracy(self, model: Model, inputs: Inputs, task: Task) -> Tensor:
        """[top-5, top-1]."""
        chunks = [torch.stack(standing(*chunk)) for chunk in self._scores(model, inputs, task)]
        above, level = torch.cat(chunks, dim=-1).cpu()
        return torch.stack([hits(above, level, k).mean() for k in _TOPS])

    def joint(self, model: Model, inputs: Inputs, task: Task) -> Tensor:
        """[all, novel, base queries] × [top-5, top-1] × [no prior, each of the priors]."""
        chunks, is_novel = [], on_device(task.is_novel)
        for scores, labels in self._scores(model, inputs, task):
            with_prior = torch.stack(standing_with_prior(scores, labels, is_novel, max(_TOPS)))
            chunks.append(torch.cat([torch.stack(standing(scores, labels))[:, None], with_prior], dim=1))
        above, level = torch.cat(chunks, dim=-1).cpu()
        right = torch.stack([hits(above, level, k) for k in _TOPS])
        novel = torch.from_numpy(task.is_novel[task.labels])
        return torch.stack([right.mean(-1), right[..., novel].mean(-1), right[..., ~novel].mean(-1)])

    def validate(self, model: Model, inputs: Inputs) -> float:
        base, novel = self._halves["val"]
        tasks = [
            self.task(with_base, novel, min(shots, self._most_shots), trial, quick=True)
            for shots, trial in _VALIDATION_CELLS
            for with_base in (_NONE, base)
        ]
        inputs.ensure(_rows(tasks))
        return float(torch.stack([self._accuracy(model, inputs, task) for task in tasks]).mean()) * 100

    def test_rows(self) -> Ints:
        widest = [self.task(*self._halves[self.job.split], self.shots[-1], trial) for trial in range(self.trials)]
        return _rows([*widest, self.task(*self._halves["val"], self.shots[-1], 0)])

    def evaluate(self, model: Model, inputs: Inputs) -> Evaluation:
        base, novel = self._halves[self.job.split]
        trials = range(self.trials)
        # No novel example is in it, so the base task is the same for every number of shots and trial.
        base_only = self._accuracy(model, inputs, self.task(base, _NONE, 1, 0)).expand(self.trials, -1)
        cells = [(shots, trial) for shots in self.shots for trial in trials]
        novel_only, joint, chosen = {}, {}, {}
        for shots, trial in track(cells, "evaluate"):
            novel_only[shots, trial] = self._accuracy(model, inputs, self.task(_NONE, novel, shots, trial))
            joint[shots, trial] = self.joint(model, inputs, self.task(base, novel, shots, trial))
            if trial == 0:
                tuning = self.joint(model, inputs, self.task(*self._halves["val"], shots, 0))
                chosen[shots] = _best_prior(tuning[0, :, 1:])

        evaluation = Evaluation([])
        for shots in self.shots:
            by_trial = torch.stack([joint[shots, trial] for trial in trials], dim=1)
            every, novel_in_joint, base_in_joint = by_trial[..., 0]
            ways = len(base) + len(novel)
            metrics = {
                "novel": (len(novel), torch.stack([novel_only[shots, trial] for trial in trials])),
                "base": (len(base), base_only),
                "joint": (ways, every),
                "joint_prior": (ways, by_trial[0, :, :, 1 + chosen[shots]]),
                "novel_in_joint": (ways, novel_in_joint),
                "base_in_joint": (ways, base_in_joint),
                "joint_balanced": (ways, (novel_in_joint + base_in_joint) / 2),
            }
            evaluation.figures += [
                Figure(metric=f"{name}_top{k}", ways=size, shots=shots, scores=percentages(scores[:, column]))
                for column, k in enumerate(_TOPS)
                for name, (size, scores) in metrics.items()
            ]
            evaluation.prior_curves.append(_curve(shots, chosen[shots], by_trial[:, :, 0, 1:].mean(1)))
        if model.hallucinator is not None:
            evaluation.clouds = hallucination_clouds(model.hallucinator, inputs, self.catalog, novel, self.job.seed)
        return evaluation


def _rows(tasks: list[Task]) -> Ints:
    return np.unique(np.concatenate([rows for task in tasks for rows in (task.support, task.queries)]))


def _best_prior(accuracy: Tensor) -> int:
    """The place in `PRIORS` of the best top-5. Top-1 breaks ties, then nearness to one half."""
    top5, top1 = accuracy.tolist()
    return max(range(len(PRIORS)), key=lambda i: (top5[i], top1[i], -abs(float(PRIORS[i]) - 0.5)))


def _curve(shots: int, chosen: int, accuracy: Tensor) -> PriorCurve:
    priors = [round(prior, 2) for prior in PRIORS.tolist()]
    joint, novel, base = ([round(value, 2) for value in percentages(row)] for row in accuracy)
    return PriorCurve(shots=shots, chosen=priors[chosen], priors=priors, novel=novel, base=base, joint=joint)
