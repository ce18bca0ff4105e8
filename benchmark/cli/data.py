"""`data check` and `data download`: which data sets are here, and fetching those that may be fetched."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from benchmark.data.health import Health

app = typer.Typer(help="Check and download data sets.", no_args_is_help=True, rich_markup_mode=None)

# These are whatever the user points at, so they are checked only by name.
_USERS_OWN = ("folder", "features", "tfds:NAME")

Root = Annotated[Path | None, Option(help="Where data is. Default: $LOWSHOT_DATA, or ./data.")]
CacheFolder = Annotated[Path | None, Option(help="Default: $LOWSHOT_CACHE, or the user's cache folder.")]
Plugins = Annotated[list[Path] | None, Option("--plugin", help="A plugin file, or a folder of them.")]


@app.command()
def check(
    name: Annotated[str | None, Argument(help="Names with commas, or a group. Default: all.")] = None,
    data_root: Root = None,
    every_image: Annotated[bool, Option("--every-image", help="Decode all images, not a sample.")] = False,
    as_json: Annotated[bool, Option("--json", help="A list of objects.")] = False,
    cache: CacheFolder = None,
    plugins: Plugins = None,
) -> None:
    """Say whether data sets are here and whole, and how to get them. Exits with 2 if a named one is not."""
    found = _examine(name, data_root, cache, plugins, every_image=every_image)
    print(json.dumps(list(map(asdict, found)), indent=1) if as_json else _table(found))
    if name:
        _exit_unless_whole(found)


@app.command()
def download(
    name: Annotated[str, Argument(help="Names with commas, or a group.")],
    data_root: Root = None,
    cache: CacheFolder = None,
    plugins: Plugins = None,
) -> None:
    """Fetch what is missing from pinned addresses, or say how to get it by hand."""
    found = _examine(name, data_root, cache, plugins, fetch=True)
    print(_table(found))
    _exit_unless_whole(found)


def _examine(
    name: str | None,
    root: Path | None,
    cache: Path | None,
    plugins: list[Path] | None,
    fetch: bool = False,
    every_image: bool = False,
) -> list["Health"]:
    from benchmark.core.settings import split_list
    from benchmark.data.dataset import Location
    from benchmark.data.health import examine
    from benchmark.plugins.registry import Registry
    from benchmark.running.options import Data
    from benchmark.storage.cache import Cache

    registry = Registry(plugins or [])
    names = registry.dataset_names(split_list(name)) if name else [n for n in registry.datasets if n not in _USERS_OWN]
    root = Data.of({"data_root": root}).root
    location = Location(root, Cache.at(cache), download=fetch)
    return [examine(registry.dataset(each), location, every_image) for each in names]


def _exit_unless_whole(found: list["Health"]) -> None:
    if any(health.status not in ("ok", "custom") for health in found):
        raise typer.Exit(2)


def _table(found: list["Health"]) -> str:
    width = max((len(health.name) for health in found), default=0)
    lines = []
    for health in found:
        counts = []
        if health.classes is not None:
            split = " ({} / {} / {})".format(*health.split) if health.split else ""
            counts.append(f"{health.classes:,} classes{split}, {health.examples:,} examples")
        if health.official:
            counts.append("official: {:,} classes, {:,} examples".format(*health.official))
        lines.append(f"{health.name:<{width}}  {health.status:<7}  {'; '.join(counts)}".rstrip())
        lines += [textwrap.indent(note, "    ") for note in health.notes]
    return "\n".join(lines)
