"""Mining analogies between the cluster centres of base classes (Hariharan and Girshick 2017)."""

import torch
from torch import Tensor
from torch.nn import functional

from benchmark.learners.layers import nearness
from benchmark.runtime.compute import current
from benchmark.runtime.progress import track

_ROUNDS = 15
_BLOCK = 512
_CHUNK_VALUES = 1 << 22


def k_means(points: Tensor, k: int) -> Tensor:
    """[classes, k, dim] centres of [classes, n, dim] points, starting from the first k."""
    centres = points[:, :k]
    for _ in range(_ROUNDS):
        members = functional.one_hot(nearness(points, centres).argmax(-1), k).to(points.dtype).mT
        sizes = members.sum(-1, keepdim=True)
        centres = torch.where(sizes > 0, members @ points / sizes.clamp(min=1), centres)
    return centres


def best_analogies(centres: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """For each (class, a, b) in `pairs`: the (other class, c, d) whose c - d is most parallel to a - b.

    Returns those triples and the cosines. Since u · (c - d) = u · c - u · d, projecting k centres gives all
    k² of a class's differences with no more work in feature space.
    """
    classes, k, _ = centres.shape
    centres = centres - centres.mean(1, keepdim=True)
    first, second = torch.triu_indices(k, k, 1, device=centres.device)
    differences = (functional.one_hot(first, k) - functional.one_hot(second, k)).T.to(centres.dtype)
    lengths = torch.cdist(centres, centres, compute_mode="donot_use_mm_for_euclid_dist")[:, first, second]
    inverse = torch.where(lengths > 1e-3 * lengths.mean(), 1 / lengths, 0)
    scaled = differences.to(current().reduced_type) * inverse[:, None].to(current().reduced_type)
    bits = torch.int16 if scaled.itemsize == 2 else torch.int32
    at_once = max(_CHUNK_VALUES // (_BLOCK * len(first)), 1)
    found, cosines = [], []
    for block in track(pairs.split(_BLOCK), "mine analogies"):
        own, a, b = block.T
        directions = functional.normalize(centres[own, a] - centres[own, b], dim=-1)
        projections = (directions @ centres.flatten(0, 1).T).unflatten(1, (classes, k))
        # Finding the class is nearly all the work, and needs little precision.
        low = projections.transpose(0, 1).to(scaled.dtype, memory_format=torch.contiguous_format)
        chunks = zip(low.split(at_once), scaled.split(at_once), strict=True)
        # Floats without a sign are ordered as their bits are, and the maximum of integers is much quicker.
        by_class = torch.cat([(part @ matrices).abs_().view(bits).amax(-1) for part, matrices in chunks]).T
        other = by_class.scatter(1, own[:, None], -1).argmax(1)
        signed = projections[torch.arange(len(block)), other] @ differences * inverse[other]
        cosine, place = signed.abs().max(1)
        forwards = signed.gather(1, place[:, None])[:, 0] > 0
        c, d = first[place], second[place]
        found.append(torch.stack([other, torch.where(forwards, c, d), torch.where(forwards, d, c)], dim=1))
        cosines.append(cosine)
    return torch.cat(found), torch.cat(cosines)
