"""Errors that the user can act on."""

import difflib
import errno
from collections.abc import Iterable


class UserError(Exception):
    """Bad input. The command line prints the message alone and exits with status 2."""


class MissingData(UserError):
    """A data set is not on this machine. The message says what to get and where to put it."""


class Unsupported(UserError):
    """A method cannot take this protocol or data. A sweep goes on without it."""


def is_disk_full(error: BaseException) -> bool:
    """Our own writing causes that, so it is never the fault of the file that was being read."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a misspelt name, with the nearest known ones."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=3)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {listing(names, 60)}."
    return UserError(f"Unknown {kind} {name!r}. {hint}")


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
