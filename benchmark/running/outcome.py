"""What became of a sweep's jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmark.errors import Unsupported, UserError, is_disk_full
from benchmark.result import Result
from benchmark.running.failures import explained
from benchmark.runtime.progress import log


@dataclass
class Outcome:
    #: In the order asked for, however they were run.
    results: list[Result] = field(default_factory=list)
    #: Runs that failed. `UserError`s and `OSError`s are the user's to mend; anything else is a fault.
    errors: list[Exception] = field(default_factory=list)
    #: Why runs were left out: an unfit method, or an absent member of a group of data sets.
    skipped: list[str] = field(default_factory=list)
    _announced: int = field(default=0, init=False, repr=False)

    def add(self, result: Result, jobs: int) -> None:
        self.results.append(result)
        if jobs > 1:
            log.info("Done %d of %d: %s on %s", len(self.results), jobs, result.method, result.dataset)

    def skip(self, reason: str) -> None:
        if reason not in self.skipped:
            self.skipped.append(reason)

    def announce_skipped(self) -> None:
        for reason in self.skipped[self._announced :]:
            log.warning("Skipped: %s.", reason)
        self._announced = len(self.skipped)

    @contextmanager
    def catching(self, dataset: str, method: str | None = None) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.fail(error, dataset, method)

    def fail(self, raised: BaseException, dataset: str, method: str | None = None) -> None:
        """Record what stopped one method, or all of them, on a data set."""
        error = explained(raised)
        if is_disk_full(error):
            raise error  # Every other run would meet it too.
        what = f"{method} on {dataset}" if method else dataset
        if isinstance(error, Unsupported) and method:
            self.skip(f"{method} cannot run on {dataset}: {error}")
            return
        if not isinstance(error, UserError):
            error.add_note(f"while running {what}")
        elif method:
            error = UserError(f"{what}: {error}")
        if not isinstance(error, UserError | OSError) or str(error) not in map(str, self.errors):
            self.errors.append(error)
