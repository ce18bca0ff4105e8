"""The protocols that need no plugin."""

from benchmark.protocols.episodic import Episodic
from benchmark.protocols.kshot import KShot
from benchmark.protocols.lowshot import LowShot
from benchmark.protocols.protocol import Protocol
from benchmark.protocols.variable import Variable

PROTOCOLS: list[type[Protocol]] = [LowShot, Episodic, Variable, KShot]
