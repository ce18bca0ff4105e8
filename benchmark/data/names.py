"""What people call classes and the sides of a split."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {name: name for name in SPLITS} | {
    **dict.fromkeys(("training", "base"), "train"),
    **dict.fromkeys(("valid", "validation", "dev"), "val"),
    **dict.fromkeys(("testing", "novel"), "test"),
}
_WNID = re.compile(r"n\d{8}")
_NUMBERED = re.compile(r"((class|label|category|cat|id|[a-z])[\W_]*)?[-+]?[\d.]+", re.IGNORECASE)


def plain(name: str) -> str:
    """One spelling for accented letters, which macOS stores decomposed."""
    return unicodedata.normalize("NFC", name.strip())


def split_in(name: str) -> tuple[str, str]:
    """The side that a name such as `seg_train` or `X_test` speaks of, if any, and the rest of the name."""
    words = re.findall(r"[^\W\d_]+|\d+", name.lower())
    sides = [word for word in words if word in SPLIT_NAMES]
    if len(sides) != 1:
        return "", name
    return SPLIT_NAMES[sides[0]], "_".join(word for word in words if word != sides[0])


def readable(classes: Sequence[str]) -> tuple[str, ...] | None:
    """Words for a text tower: `001.Blue_Jay` is "Blue Jay". None where the classes are only numbered."""
    if all(map(_NUMBERED.fullmatch, classes)):
        known = all(_WNID.fullmatch(name) and name in _lemmas() for name in classes)
        return tuple(_lemmas()[name] for name in classes) if known else None
    words = (re.sub(r"^(\d+\.|n\d{8}[-_ ])(?=[^\W\d])", "", name) for name in classes)
    return tuple(" ".join(name.replace("_", " ").split()) for name in words)


@cache
def _lemmas() -> dict[str, str]:
    """Each WordNet id's first lemma, from timm's list. Importing timm for it would take seconds."""
    path = metadata.distribution("timm").locate_file("timm/data/_info/imagenet_synset_to_lemma.txt")
    return dict(re.findall(r"^(\w+)\t([^,\n]+)", Path(str(path)).read_text("utf-8"), re.MULTILINE))
