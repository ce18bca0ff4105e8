"""Where the files that come with the package are."""

from pathlib import Path
from typing import Literal


def shipped(folder: Literal["methods", "datasets", "results"]) -> Path:
    """Inside the installed package, or else beside it in a checkout; never in the working directory."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "_builtin" / folder
    return packaged if packaged.is_dir() else package.parent / folder
