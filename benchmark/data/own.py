"""From a user's classes to a catalog: which classes are kept, how they are split, and the board's name."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmark.core.groups import Ints
from benchmark.data.catalog import Catalog, ClassSplit, Embeddings, ExampleSplit, Images
from benchmark.data.names import SPLIT_NAMES, SPLITS, plain, readable
from benchmark.data.splits import lowshot_from
from benchmark.errors import UserError, listing
from benchmark.runtime.digest import digest

#: What `--set data.KEY=VALUE` may change on a data set that `own_catalog` makes.
OPTIONS = {"split": "auto", "split_seed": "0", "min_examples": "0"}
_WAYS = 5
_FEWEST = 2  # The fewest classes that can be told apart, and the fewest examples that give a shot and a query.


def _whole_number(options: Mapping[str, str], key: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", options[key]):
        raise UserError(f"data.{key}={options[key]} is not valid. It must be a whole number.")
    return int(options[key])


def own_catalog(
    name: str,
    classes: Sequence[str],
    sizes: Sequence[int] | Ints,
    examples: Images | Embeddings,
    content: str,
    options: Mapping[str, str] = OPTIONS,
    placed: Mapping[str, Sequence[str]] | None = None,
    sides: Ints | None = None,
    tested_only: bool = False,
) -> Catalog:
    """A catalog for every protocol.

    Where the data has a split, `placed` lists each side's classes, and `sides` has each row's place in `SPLITS`.
    The name ends in a digest of the examples and the split, so different data never shares a board's name.
    """
    catalog = Catalog(name, tuple(classes), np.asarray(sizes, np.int64), examples, content, names=readable(classes))
    fewest = _whole_number(options, "min_examples")
    large = [name for name, size in zip(classes, sizes, strict=True) if size >= fewest]
    parts, how = _split(classes, large, options, placed or {}, tested_only)
    number = {name: place for place, name in enumerate(classes)}
    split = ClassSplit(*(np.array(sorted(number[name] for name in part), np.int64) for part in parts))
    used = np.concatenate([split.train, split.val, split.test])
    catalog.require(used, catalog.sizes[used], _FEWEST, "examples (data.min_examples leaves out smaller ones)")
    counts = ", ".join(f"{len(part)} {side}" for side, part in zip(SPLITS, parts, strict=True))
    notes = [f"Classes: {counts}, {how}; --set data.split=TRAIN,VAL,TEST changes this."]
    if sides is not None and len(sides) and not (placed and _are_apart(placed)):
        catalog, more = _with_sides(catalog, sides, used)
        notes += more
    if left_out := sorted(set(classes).difference(*parts)):
        notes.append(f"Classes left out: {listing(left_out)}.")
    catalog = replace(catalog, split=split, lowshot=lowshot_from(split, catalog.sizes), notes=tuple(notes))
    return replace(catalog, name=f"{name}-{catalog.fingerprint[:6]}")


def _with_sides(catalog: Catalog, sides: Ints, classes: Ints) -> tuple[Catalog, list[str]]:
    """With no test side, the validation side is tested. With neither, the data has no split of its examples."""
    kept = np.isin(catalog.classes_of(np.arange(len(sides))), classes)
    train, val, test = (np.flatnonzero(kept & (sides == place)) for place in range(len(SPLITS)))
    if not len(train) or not len(val) + len(test):
        return catalog, []
    if len(test):
        return replace(catalog, sides=ExampleSplit(train, val, test)), []
    note = "It has no labelled test side, so where a protocol tests on one, that is its validation side."
    return replace(catalog, sides=ExampleSplit(train, test, val)), [note]


def _are_apart(placed: Mapping[str, Sequence[str]]) -> bool:
    return len(set().union(*placed.values())) == sum(map(len, placed.values()))


def _split(
    every: Sequence[str],
    classes: Sequence[str],
    options: Mapping[str, str],
    placed: Mapping[str, Sequence[str]],
    tested_only: bool,
) -> tuple[list[list[str]], str]:
    """The three sides of `classes`, which are those of `every` that are large enough, and how they came about."""
    given, seed = options["split"], _whole_number(options, "split_seed")

    def rank(name: str) -> str:
        """Adding a class to the data leaves the others in their order."""
        return digest("split", seed, name)

    if given == "auto" and _is_class_split(placed):
        return _completed(placed, set(classes), rank), "as the data has them"
    if given == "auto" and tested_only:
        return [[], [], list(classes)], "since nothing is trained on it"
    if given == "auto":
        counts = _usual_counts(len(classes))
    elif re.fullmatch(r"[0-9, ]+", given):
        counts = [int(count) for count in re.findall(r"[0-9]{1,9}", given)]
        if len(counts) != len(SPLITS) or sum(counts) > len(classes):
            raise UserError(f"data.split={given}: give three counts that add up to {len(classes)} or fewer.")
    else:
        path = Path(given).expanduser()
        return _completed(_read_split(path, every), set(classes), rank), f"from {path.name}"
    shuffled, ends = sorted(classes, key=rank), np.cumsum(counts)
    pooled = f" after pooling {' and '.join(placed)}" if len(placed) > 1 else ""
    parts = [shuffled[end - count : end] for count, end in zip(counts, ends, strict=True)]
    return parts, f"drawn with data.split_seed={seed}{pooled}"


def _usual_counts(classes: int) -> list[int]:
    """A quarter for testing and a fifth for validation, but enough for 5-way tests above all."""
    if classes < _WAYS + 2 * _FEWEST:
        return [0, 0, classes]
    test = max(classes // 4, _WAYS)
    val = max(classes // 5, _WAYS) if classes >= 3 * _WAYS else _FEWEST
    return [classes - val - test, val, test]


def _is_class_split(placed: Mapping[str, Sequence[str]]) -> bool:
    """Few-shot data splits its classes. Ordinary data has the same classes on every side, and is pooled."""
    sides = [set(names) for names in placed.values()]
    every = set[str]().union(*sides)
    if len(sides) < 2 or every in sides:
        return False
    if shared := sorted(name for name in every if sum(name in side for side in sides) > 1):
        raise UserError(
            f"Some classes are in several of {listing(placed)} and others are not: {listing(shared)}. Put each "
            "class on one side, or pool them all and split afresh with --set data.split=TRAIN,VAL,TEST (counts)."
        )
    return True


def _completed(sides: Mapping[str, Sequence[str]], kept: set[str], rank: Callable[[str], str]) -> list[list[str]]:
    """Where no validation classes are given, a fifth of the training classes serve."""
    train, val, test = (sorted(kept.intersection(sides.get(side, ())), key=rank) for side in SPLITS)
    if not val and len(train) >= 2 * _FEWEST:
        count = max(len(train) // 5, _WAYS if len(train) >= 2 * _WAYS else _FEWEST)
        train, val = train[count:], train[:count]
    return [train, val, test]


def _read_split(path: Path, classes: Sequence[str]) -> dict[str, list[str]]:
    form = 'It should be JSON such as {"train": ["cat", ...], "val": [...], "test": [...]}.'
    try:
        given = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"Cannot read the split file {path}: {error}. {form}") from error
    if not isinstance(given, dict) or not all(k in SPLIT_NAMES and isinstance(v, list) for k, v in given.items()):
        raise UserError(f"The split file {path} has another form. {form}")
    sides: dict[str, list[str]] = {}
    unused = set(classes)
    for side, names in given.items():
        for name in (plain(str(name)) for name in names):
            if name not in unused:
                fault = "is listed twice" if name in classes else "is not in the data"
                raise UserError(f"The split file {path}: the class {name!r} {fault}.")
            unused.remove(name)
            sides.setdefault(SPLIT_NAMES[side], []).append(name)
    return sides
