"""Files from pinned addresses. The only code that fetches data."""

from dataclasses import dataclass
from pathlib import Path

from benchmark.data.formats.archives import unpack
from benchmark.errors import UserError
from benchmark.runtime.progress import log


@dataclass(frozen=True)
class Download:
    url: str
    #: `sha256:...` or `md5:...`.
    checksum: str
    #: For an archive, the file or folder that it unpacks to.
    unpacks_to: str = ""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2].partition("?")[0]

    def into(self, folder: Path) -> Path:
        """A file that is already there is used as it is. A bad download leaves nothing behind."""
        import pooch  # Slow to import.

        if not (folder / self.name).exists():
            log.info("Downloading %s", self.url)
            pooch.get_logger().disabled = True
            try:
                pooch.retrieve(self.url, self.checksum, self.name, folder)
            except ValueError as error:
                raise UserError(f"{self.url} did not give the expected file: its checksum differs.") from error
            except OSError as error:
                advice = f"You can fetch it yourself and put it in {folder}."
                raise UserError(f"Cannot download {self.url} ({type(error).__name__}). {advice}") from error
        return folder / self.name

    def place(self, folder: Path) -> None:
        """Leave the file in `folder`, or what it unpacks to. An archive is kept only if the user put it there."""
        if not self.unpacks_to:
            self.into(folder)
        elif not (folder / self.unpacks_to).exists():
            theirs = (folder / self.name).exists()
            unpack(self.into(folder), self.unpacks_to)
            if not theirs:
                (folder / self.name).unlink()


def from_github(repository: str, commit: str, path: str, checksum: str) -> Download:
    return Download(f"https://raw.githubusercontent.com/{repository}/{commit}/{path}", checksum)
