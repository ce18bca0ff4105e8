"""Wall and processor time of a stage."""

import time

from benchmark.result import Seconds


class Stopwatch:
    def __init__(self, wall: float = 0.0, cpu: float = 0.0) -> None:
        """Starts at once, from the given readings."""
        self._wall, self._cpu = time.perf_counter() - wall, time.process_time() - cpu

    def read(self) -> Seconds:
        wall, cpu = time.perf_counter() - self._wall, time.process_time() - self._cpu
        return Seconds(wall=round(wall, 3), cpu=round(cpu, 3))
