"""A small sample of real and hallucinated examples, stored with a result for the t-SNE figure."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from benchmark.core.base import Inputs
from benchmark.core.groups import Ints
from benchmark.core.parts import Hallucinator
from benchmark.core.support import Support
from benchmark.data.catalog import Catalog
from benchmark.result import Cloud
from benchmark.runtime.compute import generator
from benchmark.runtime.digest import random_stream

_CLASSES, _REAL, _HALLUCINATED, _AXES = 5, 24, 12, 12
_SEEDS = (1, 2, 4)


def hallucination_clouds(
    hallucinator: Hallucinator, inputs: Inputs, catalog: Catalog, novel: Ints, seed: int
) -> list[Cloud]:
    classes = random_stream("clouds").permutation(novel)[:_CLASSES]
    count = min(_REAL, int(catalog.sizes[classes].min()))
    real = inputs.take(catalog.starts[classes, None] + np.arange(count))
    sets: list[tuple[Literal["real", "seed", "hallucinated"], int | None, Tensor]] = [("real", None, real)]
    for seeds in (n for n in _SEEDS if n <= count):
        support = Support(real[:, :seeds].flatten(0, 1)[None], np.full(len(classes), seeds))
        made = hallucinator.generate(support, np.full(len(classes), _HALLUCINATED), generator("clouds", seed))
        sets += [("seed", seeds, real[:, :seeds]), ("hallucinated", seeds, made[0].unflatten(0, (len(classes), -1)))]
    points = torch.cat([examples for *_, examples in sets], dim=1).cpu()
    points = points - points.mean((0, 1))
    points = points @ torch.linalg.svd(points.flatten(0, 1), full_matrices=False).Vh[:_AXES].T
    points = (points * 999 / points.abs().max().clamp(min=1e-12)).round().long()
    parts = points.split([examples.shape[1] for *_, examples in sets], dim=1)
    return [
        Cloud(name=catalog.classes[number], kind=kind, seeds=seeds, points=cloud.tolist())
        for (kind, seeds, _), part in zip(sets, parts, strict=True)
        for number, cloud in zip(classes, part, strict=True)
    ]
