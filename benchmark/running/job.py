"""One run. It holds only names and paths, so any worker can take it."""

from dataclasses import dataclass
from typing import Any

from benchmark.running.options import Changes, Data, Tasks

#: Settings that start so concern all methods alike.
SHARED = ("data.", "backbone.", "protocol.")


@dataclass(frozen=True)
class Setup:
    """What the rows of a board share."""

    dataset: str
    #: None takes the default.
    backbone: str | None
    data: Data
    tasks: Tasks
    settings: dict[str, str]


@dataclass(frozen=True)
class Job:
    setup: Setup
    method: str
    seed: int
    changes: Changes

    def recorded(self) -> dict[str, Any]:
        """As options of `run`, without those that are at their defaults."""
        setup, options = self.setup, dict[str, Any]()
        for group in (setup.data, setup.tasks, self.changes):
            options |= group.model_dump(mode="json", exclude_defaults=True, exclude={"download"})
        named = {"method": self.method, "dataset": setup.dataset, "seed": self.seed}
        return named | ({"backbone": setup.backbone} if setup.backbone else {}) | options
