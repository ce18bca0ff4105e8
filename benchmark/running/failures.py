"""How a command that does long work ends when it cannot finish."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmark.errors import UserError, is_disk_full

_RESUMES = "Finished work is kept, and the same command resumes."


def disk_full() -> UserError:
    return UserError(
        f"The disk is full. Free some space (`cache` shows ours), or move --cache or --results. {_RESUMES}"
    )


def explained(error: BaseException) -> Exception:
    """Settings far out of range fail deep inside a library, with errors that are still the user's to mend."""
    if not isinstance(error, Exception):
        return RuntimeError("a plugin tried to exit")
    text, kind = str(error).partition("\n")[0], type(error).__name__
    if isinstance(error, MemoryError) or kind == "OutOfMemoryError" or "can't allocate memory" in text:
        return UserError("It needs more memory than there is. Lower the settings or options that make it large.")
    if kind.endswith("LinAlgError"):
        return UserError(f"Its linear algebra failed, as it does where a setting makes values extreme ({text})")
    return error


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
    except Exception as error:
        if (plain := explained(error)) is error:
            raise
        raise plain from error
