"""Everything that one `run` was asked for, from options and from a config file."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from benchmark.core.settings import split_list
from benchmark.errors import UserError, unknown_name
from benchmark.running.options import FIELDS, FLAGS, Changes, Data, Execution, Grid, Tasks

_TABLES = ("settings", "tune")
_PLACES = ("data_root", "features", "results", "cache", "plugins")
_MAY_HOLD_PLACES = ("dataset", "train_on", "backbone")


@dataclass(frozen=True)
class Study:
    grid: Grid
    changes: Changes
    data: Data
    tasks: Tasks
    execution: Execution

    @classmethod
    def of(cls, config: str | Path | None = None, **options: Any) -> Self:
        """Options win over the file's; settings and grids are merged key by key."""
        if unknown := [name for name in options if name not in FIELDS]:
            raise unknown_name("option", unknown[0], FIELDS)
        given = {name: value for name, value in options.items() if value is not None}
        if config is not None:
            stored = read_config(Path(config).expanduser())
            mine = {name: given.get(name, {}) for name in _TABLES}
            keys = [key for table in mine.values() for key in table]
            theirs = {name: {k: v for k, v in stored.get(name, {}).items() if k not in keys} for name in _TABLES}
            given = stored | given | {name: {**theirs[name], **mine[name]} for name in _TABLES}
        study = cls(Grid.of(given), Changes.of(given), Data.of(given), Tasks.of(given), Execution.of(given))
        if study.execution.scheduler and study.execution.workers > 1:
            raise UserError("Give --workers or --scheduler, not both.")
        return study


def read_config(path: Path) -> dict[str, Any]:
    """Its options, under their names in Python, with paths made relative to the file."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the config file {path}: {error}") from error
    spellings = {name: name for name in FIELDS} | {flag: name for name, flag in FLAGS.items()}
    options: dict[str, Any] = {}
    for key, value in written.items():
        name = spellings.get(key.lower().replace("-", "_"))
        if name is None:
            raise UserError(f"{path}: {unknown_name('option', key, (FLAGS.get(each, each) for each in FIELDS))}")
        if name in options:
            raise UserError(f"{path} gives {key} twice.")
        if isinstance(value, dict) != (name in _TABLES):
            raise UserError(f"{path}: [set] and [tune] are tables, and no other option is; see {key}.")
        options[name] = _placed(name, value, path.parent)
    return options


def _placed(option: str, value: Any, folder: Path) -> Any:
    if option in _TABLES:
        return {key: _name_in(folder, v) if key == "data.split" else v for key, v in _flattened(value)}
    if option in _MAY_HOLD_PLACES:
        return [_name_in(folder, name) for name in split_list(value)]
    if option in _PLACES and isinstance(value, list):
        return [_placed(option, each, folder) for each in value]
    return folder / Path(value).expanduser() if option in _PLACES and isinstance(value, str) else value


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `training.steps = 5` as a table within a table."""
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _name_in(folder: Path, name: Any) -> Any:
    """`NAME:PATH` and a file's name hold a path. Any other name stays, even if a folder is called that."""
    if not isinstance(name, str):
        return name
    kind, colon, rest = name.partition(":")
    place = folder / Path(rest if colon else name).expanduser()
    if colon and rest and (kind in ("folder", "features") or os.path.lexists(place)):
        return f"{kind}:{place}"
    return str(place) if not colon and (place.is_file() or ("/" in name and place.exists())) else name
