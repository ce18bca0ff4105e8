"""Files from pinned addresses. The only code that fetches data."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock

from benchmark.data.formats.archives import unpack
from benchmark.data.reading import stand_in
from benchmark.errors import UserError
from benchmark.runtime.progress import byte_bar, log

#: Seconds to wait after each try in a row that got no further.
_PAUSES = (1, 2, 4, 8)
_TIMEOUT = 60


@dataclass(frozen=True)
class Download:
    url: str
    #: `sha256:...`, `md5:...`, or `git:...` for the hash that Git gives the file.
    checksum: str
    #: For an archive, the file or folder that it unpacks to.
    unpacks_to: str = ""
    #: Where that is in a second archive, the path of that one within the first.
    inner: str = ""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2].partition("?")[0]

    def into(self, folder: Path) -> Path:
        """A file that is already there is used as it is. One that was cut off goes on from where it stopped."""
        path = folder / self.name
        if not path.exists():
            partial, lock = (folder / f".{self.name}.{suffix}" for suffix in ("partial", "lock"))
            try:
                folder.mkdir(parents=True, exist_ok=True)
                with FileLock(lock):
                    if not path.exists():
                        self._fetch(partial)
                        self._verify(partial)
                        partial.replace(path)
            except OSError as error:
                reason = error.strerror or getattr(getattr(error, "response", None), "reason", type(error).__name__)
                advice = f"Run the command again to resume, or fetch the file yourself and put it in {folder}."
                raise UserError(f"Cannot download {self.url} ({reason}). {advice}") from error
            finally:
                with suppress(OSError):
                    lock.unlink()
        return path

    def place(self, folder: Path) -> None:
        """Leave the file in `folder`, or what it unpacks to. An archive is kept only if the user put it there."""
        if not self.unpacks_to:
            self.into(folder)
        elif not (folder / self.unpacks_to).exists():
            theirs = (folder / self.name).exists()
            unpack(self.into(folder), self.unpacks_to, self.inner)
            if not theirs:
                (folder / self.name).unlink()

    def _fetch(self, partial: Path) -> None:
        import requests  # Slow to import.

        log.info("Downloading %s", self.url)
        furthest, failures = _size(partial), 0
        while True:
            try:
                return self._append(partial)
            except requests.RequestException as error:
                status = HTTPStatus.BAD_GATEWAY if error.response is None else error.response.status_code
                if _size(partial) > furthest:
                    furthest, failures = _size(partial), 0
                passing = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
                if not passing or failures == len(_PAUSES):
                    raise
                time.sleep(_PAUSES[failures])
                failures += 1

    def _append(self, partial: Path) -> None:
        import requests

        headers = {"Range": f"bytes={_size(partial)}-", "Accept-Encoding": "identity"}
        with requests.get(self.url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # All of it is here.
                return
            response.raise_for_status()
            with partial.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
                done, rest = file.tell(), int(response.headers.get("Content-Length", 0))
                with byte_bar(self.name, done + rest if rest else None, done) as bar:
                    for block in response.iter_content(1 << 16):
                        bar.update(file.write(block))

    def _verify(self, partial: Path) -> None:
        kind, _, expected = self.checksum.partition(":")
        start = hashlib.sha1(b"blob %d\0" % _size(partial)) if kind == "git" else hashlib.new(kind)
        with partial.open("rb") as file:
            found = hashlib.file_digest(file, lambda: start).hexdigest()
        if found != expected:
            reason = stand_in(partial)
            partial.unlink()
            raise UserError(
                f"{self.url} did not give the expected file: its checksum differs{reason and '; '}{reason}."
            )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def from_github(repository: str, commit: str, path: str, checksum: str) -> Download:
    return Download(f"https://raw.githubusercontent.com/{repository}/{commit}/{path}", checksum)
