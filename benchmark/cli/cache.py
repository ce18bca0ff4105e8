"""`cache`: show and free disk use."""

import time
from typing import Annotated, Any

from typer import Option

from benchmark.cli.options import with_options
from benchmark.errors import UserError, unknown_name
from benchmark.running.options import Execution

_DAY = 24 * 3600


@with_options(["cache"])
def command(
    clear: Annotated[bool, Option("--clear", help="Delete the entries shown. Only time is lost.")] = False,
    kind: Annotated[str | None, Option(help="Only these kinds, with commas: pixels, features, ...")] = None,
    older_than: Annotated[float, Option(metavar="DAYS", min=0, help="Only entries last written before then.")] = 0,
    **options: Any,
) -> None:
    """Show what the cache holds, or free it."""
    from rich.filesize import decimal

    from benchmark.core.settings import split_list
    from benchmark.storage.cache import Cache
    from benchmark.storage.usage import entries, free

    folder = Cache.at(Execution.of(options).cache)
    found = entries(folder)
    kinds = sorted({entry.kind for entry in found})
    wanted = kinds if kind is None else split_list(kind)
    if found and (absent := [name for name in wanted if name not in kinds]):
        raise unknown_name("kind of cache entry", absent[0], kinds)
    if folder.root.exists() and not folder.root.is_dir():
        raise UserError(f"The cache {folder.root} is not a folder.")
    cutoff = time.time() - older_than * _DAY
    chosen = [entry for entry in found if entry.kind in wanted and (not older_than or entry.written < cutoff)]
    shown = free(folder, chosen) if clear else chosen
    print(f"{'Freed in' if clear else 'Cache'} {folder.root}")
    rows = {name: [entry for entry in shown if entry.kind == name] for name in wanted} | {"total": shown}
    for name, members in rows.items():
        print(f"{name:<10} {len(members):>6,} entries {decimal(sum(entry.size for entry in members)):>10}")
    if kept := len(chosen) - len(shown):
        print(f"Entries in use were kept: {kept:,}.")
