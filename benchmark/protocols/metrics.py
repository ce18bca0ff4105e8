"""Top-k accuracy."""

from torch import Tensor


def standing(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """How many classes score above the true one, and how many share its score (itself included)."""
    true = scores.gather(-1, labels[..., None])
    return (scores > true).sum(-1), (scores == true).sum(-1)


def hits(above: Tensor, level: Tensor, k: int) -> Tensor:
    """The chance that the true class is in the top k when ties are broken at random.

    So a method that scores every class alike gets exactly chance, whatever the order of the labels.
    """
    return ((k - above) / level).clamp(0, 1)


def percentages(fractions: Tensor) -> list[float]:
    return (fractions.cpu().double() * 100).round(decimals=4).tolist()
