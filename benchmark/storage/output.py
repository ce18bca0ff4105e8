"""The one writer of the files that a user names: guarded, and atomic."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmark.errors import UserError
from benchmark.storage.cache import write_atomically

#: Known by their content, so that no name or link disguises them.
_PRECIOUS = {
    "a stored result": rb'(?=\s*\{\s*"format_version").*"features_fingerprint".*"figures"',
    "a file of weights, such as a backbone": rb'.{4}\x00{4}\{\s*"|PK\x03\x04.{26}[^/]*/data\.pkl',
}


def check_output(path: Path, *, inputs: Iterable[Path] = (), force: bool = False, own: bytes | None = None) -> None:
    """Refuse what `write_output` would refuse. Call it before long work, so that the refusal comes first.

    `inputs` are the files and folders that the command reads. `own` is a regular expression that matches the start
    of the command's earlier output, which is replaced without asking. `force` replaces any other file, but never an
    input, a stored result or weights.
    """
    path = path.expanduser()
    if path.is_dir():
        raise UserError(f"The output {path} is a folder. Name a file.")
    if not path.is_file():
        return
    places = [place.expanduser() for place in inputs]
    if not _is_among(path, places):
        if not os.access(path, os.W_OK):
            raise UserError(f"The output {path} is read-only. Choose another name.")
        # Earlier output may lie in an input folder, such as predictions beside the photos.
        if not path.stat().st_size or (own and _starts_with(path, own)):
            return
        for kind, pattern in _PRECIOUS.items():
            if _starts_with(path, pattern):
                raise UserError(f"The output {path} is {kind}, which is never replaced. Choose another name.")
        if not _is_among(path, _files_under(places)):
            if force:
                return
            raise UserError(f"The output {path} exists. Choose another name, or add --force to replace it.")
    raise UserError(f"The output {path} is one of the inputs. Choose another name.")


def write_output(
    path: Path,
    content: bytes | Iterable[bytes],
    *,
    inputs: Iterable[Path] = (),
    force: bool = False,
    own: bytes | None = None,
) -> None:
    """If anything fails, making the chunks included, the old file stays. A link stays a link."""
    check_output(path, inputs=inputs, force=force, own=own)
    path = path.expanduser()
    chunks = [content] if isinstance(content, bytes) else content
    try:
        if path.exists() and not path.is_file():  # A pipe or a device, which a new file must not take the place of.
            with path.open("wb") as stream:
                stream.writelines(chunks)
        else:
            write_atomically(Path(os.path.realpath(path)), chunks)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error}") from error


def _starts_with(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.match(pattern, content, re.DOTALL))


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    return any(other.is_file() and other.samefile(path) for other in others)


def _files_under(folders: Iterable[Path]) -> Iterator[Path]:
    """Through links too, each folder once."""
    seen = set()
    for folder in folders:
        for parent, subfolders, names in os.walk(folder, followlinks=True):
            if (real := os.path.realpath(parent)) in seen:
                subfolders.clear()
            else:
                seen.add(real)
                yield from (Path(parent, name) for name in names)
