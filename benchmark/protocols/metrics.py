"""Top-k accuracy, with and without the novel-class prior of the paper's equation 17."""

import torch
from torch import Tensor

#: Candidates for the probability that a query is of a novel class.
PRIORS = torch.arange(1, 50) / 50


def standing(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """How many classes score above the true one, and how many share its score (itself included)."""
    true = scores.gather(-1, labels[..., None])
    return (scores > true).sum(-1), (scores == true).sum(-1)


def hits(above: Tensor, level: Tensor, k: int) -> Tensor:
    """The chance that the true class is in the top k when ties are broken at random.

    So a method that scores every class alike gets exactly chance, whatever the order of the labels.
    """
    return ((k - above) / level).clamp(0, 1)


def standing_with_prior(scores: Tensor, labels: Tensor, is_novel: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """`standing` for [queries, ways] scores under each of `PRIORS`, as [priors, queries].

    A prior keeps the order within each group, so only the other group's `most` best classes can matter.
    """
    novel_query = is_novel[labels][:, None]
    same_group = is_novel == novel_query
    own, other = (scores.masked_fill(mask, -torch.inf) for mask in (~same_group, same_group))
    above, level = standing(own, labels)
    true = scores.gather(-1, labels[:, None]) - own.logsumexp(-1, keepdim=True)
    rivals = other.topk(min(most, scores.shape[1])).values - other.logsumexp(-1, keepdim=True)
    advantage = PRIORS.to(scores.device).logit()[:, None, None] * torch.where(novel_query, 1, -1)
    return above + (rivals > true + advantage).sum(-1), level.expand(len(PRIORS), -1)
