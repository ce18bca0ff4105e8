"""Meta-Dataset's protocol: episodes of variable ways and shots, scored by top-1 accuracy."""

from benchmark.core.groups import Ints
from benchmark.core.stage import Stage
from benchmark.protocols.episodes import Episodes
from benchmark.protocols.protocol import Protocol
from benchmark.protocols.variable_sampler import Sampler, split_of


class Variable(Protocol):
    """Meta-Dataset's episodes, of 5 to 50 ways and unequal shots."""

    name = "variable"
    stage = Stage("variable", 1)

    episodes: int = 600

    def __post_init__(self) -> None:
        self._sampler = Sampler(self.catalog, self.split)

    def draw(self) -> list[Episodes]:
        return [self._sampler.episode(self.seed, number) for number in range(self.episodes)]

    def new_classes(self) -> tuple[Ints, Ints]:
        split = split_of(self.catalog)
        return split.val, split.test
