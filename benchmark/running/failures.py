"""How a command that does long work ends when it cannot finish."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmark.errors import UserError

_RESUMES = "Finished work is kept, and the same command resumes."


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def disk_full() -> UserError:
    return UserError(
        f"The disk is full. Free some space (`cache` shows ours), or move --cache or --results. {_RESUMES}"
    )


@contextmanager
def ending_plainly() -> Iterator[None]:
    """Ctrl-C and a full disk each give one line."""
    try:
        yield
    except KeyboardInterrupt:
        print(f"Interrupted. {_RESUMES}", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        if is_disk_full(error):
            raise disk_full() from error
        raise
