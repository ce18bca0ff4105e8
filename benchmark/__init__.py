"""lowshot-bench: benchmarks for few-shot image classification.

Names are imported on first use, so that commands which only read results never import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmark.api import available as available
    from benchmark.api import check as check
    from benchmark.api import export as export
    from benchmark.api import fit as fit
    from benchmark.api import load as load
    from benchmark.api import rerun as rerun
    from benchmark.api import run as run
    from benchmark.core.base import Base as Base
    from benchmark.core.method import Method as Method
    from benchmark.core.method import Training as Training
    from benchmark.core.parts import Hallucinator as Hallucinator
    from benchmark.core.parts import Learner as Learner
    from benchmark.core.recipe import Recipe as Recipe
    from benchmark.core.support import Classifier as Classifier
    from benchmark.core.support import Support as Support
    from benchmark.data.dataset import Dataset as Dataset
    from benchmark.errors import UserError as UserError
    from benchmark.interop import learn2learn_dataset as learn2learn_dataset
    from benchmark.learners.scikit import Scikit as Scikit
    from benchmark.network import Network as Network
    from benchmark.protocols.episodes import Episodes as Episodes
    from benchmark.protocols.protocol import Protocol as Protocol
    from benchmark.reporting.api import compare as compare
    from benchmark.reporting.api import figures as figures
    from benchmark.reporting.api import leaderboard as leaderboard

_HOMES = {
    "run": "api",
    "available": "api",
    "check": "api",
    "export": "api",
    "fit": "api",
    "load": "api",
    "Protocol": "protocols.protocol",
    "Episodes": "protocols.episodes",
    "rerun": "api",
    "compare": "reporting.api",
    "figures": "reporting.api",
    "leaderboard": "reporting.api",
    "Network": "network",
    "Scikit": "learners.scikit",
    "learn2learn_dataset": "interop",
    "Recipe": "core.recipe",
    "Base": "core.base",
    "Method": "core.method",
    "Training": "core.method",
    "Hallucinator": "core.parts",
    "Learner": "core.parts",
    "Classifier": "core.support",
    "Support": "core.support",
    "Dataset": "data.dataset",
    "UserError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'benchmark' has no attribute {name!r}")
    return getattr(import_module(f"benchmark.{_HOMES[name]}"), name)
