"""The two kinds of part that a method is made of."""

import copy
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import torch
from torch import Tensor, nn

from benchmark.core.base import Base
from benchmark.core.bounds import ExampleCount
from benchmark.core.code import is_ours
from benchmark.core.frame import FRAME, Frame
from benchmark.core.groups import Ints
from benchmark.core.identity import code_identity, differences
from benchmark.core.support import Classifier, Support

Need = Literal["names", "images"]


@dataclass_transform(eq_default=False, kw_only_default=True)
class Configured(nn.Module):
    """A module whose annotated class attributes are its settings, as in a dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, eq=False, kw_only=True)

    def __post_init__(self) -> None:
        nn.Module.__init__(self)


class Part(Configured):
    """The instance in a `Method` holds settings only. Each run builds a copy of its own."""

    #: Whether it gets its features in the standard frame. A plugin's class does only if it says so itself.
    standardised: ClassVar[bool] = False

    def build(self, base: Base) -> None:
        """Create layers, parameters and buffers. Called in every run, before weights are loaded."""

    def prepare(self, base: Base, rng: torch.Generator) -> None:
        """Slow work on the base classes. What it leaves in parameters and buffers is cached."""

    def built(self, base: Base) -> Self:
        """A copy with its layers, for features as `base` has them."""
        part = replace(self)
        part.build(base)
        return part

    @property
    def is_standardised(self) -> bool:
        return self.standardised and (is_ours(type(self).__module__) or "standardised" in vars(type(self)))

    def base_for_run(self, base: Base) -> Base:
        """What `build` and `prepare` get in a run."""
        return base.standardised if self.is_standardised else base

    def built_for_run(self, base: Base) -> Self:
        """As `built`, but in the standard frame if it asks for that. `Model` then moves each task into it."""
        part = self.built(self.base_for_run(base))
        if self.is_standardised and not base.is_empty:
            part.standard_frame = copy.deepcopy(base.frame)
        return part

    def frame_for(self, support: Support) -> Frame | None:
        """That of the base classes, or with none of those the support set's own."""
        return (getattr(self, "standard_frame", None) or Frame.of(support.x)) if self.is_standardised else None

    def settings(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"class": type(self).__name__, **values}

    def identity(self) -> object:
        """Built-in classes count by their `stage`, and others by their code."""
        settings = {name: value for name, value in self.settings().items() if name != "class"}
        return code_identity(type(self), Part) + [FRAME] * self.is_standardised, differences(self, settings)


class Learner(Part):
    """Turns a support set into a classifier. Its parameters, if it has any, are meta-trained."""

    #: Whether a query's scores may depend on the other queries. It then gets all of them at once.
    transductive: ClassVar[bool] = False
    #: Whether it is built for one number of ways.
    fixed_ways: ClassVar[bool] = False
    #: Whether gradients reach the support set, as training a hallucinator or a backbone needs.
    differentiable: ClassVar[bool] = True
    #: As `needs`, for what it uses where that can be had, and otherwise does without. Only `names` can be wanted.
    wants: ClassVar[tuple[Need, ...]] = ()

    @property
    def needs(self) -> tuple[Need, ...]:
        """What it must be given: `names` puts `text` on the support set, and `images` calls `fit_images`.

        With neither, it gets feature vectors alone. A subclass may simply assign a tuple.
        """
        return ()

    @property
    def is_standardised(self) -> bool:
        """A backbone gives its features as they are."""
        return super().is_standardised and "images" not in self.needs

    def fit(self, support: Support) -> Classifier:
        """Keep nothing on `self`: whatever depends on the task belongs to the returned function."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(support)")

    def fit_images(self, backbone: nn.Module, support: Support) -> Classifier:
        """As `fit`, for one episode of images. `backbone` maps them to features, and is this task's own to change."""
        raise NotImplementedError(
            f"{type(self).__name__} needs images, so it must define fit_images(backbone, support)"
        )


class Hallucinator(Part):
    """Makes up examples for classes that have few."""

    #: Classes are topped up to this many examples.
    n_aug: ExampleCount = 10

    def generate(self, support: Support, counts: Ints, rng: torch.Generator) -> Tensor:
        """[episodes, sum(counts), dim]: `counts[k]` new examples of each class k, in class order."""
        raise NotImplementedError(f"{type(self).__name__} must define generate(support, counts, rng)")
