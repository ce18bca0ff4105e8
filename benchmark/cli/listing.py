"""`list`: what can be run."""

import json
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from benchmark.cli.imports import uncollected
from benchmark.cli.options import with_options
from benchmark.running.options import Changes


class Kind(StrEnum):
    METHODS = "methods"
    HALLUCINATORS = "hallucinators"
    DATASETS = "datasets"
    BACKBONES = "backbones"
    PROTOCOLS = "protocols"


@with_options(["plugins"])
def command(
    kind: Annotated[Kind, Argument()] = Kind.METHODS,
    as_json: Annotated[bool, Option("--json", help="A list of objects, with every setting.")] = False,
    **options: Any,
) -> None:
    """List methods, hallucinators, data sets, backbones or protocols."""
    with uncollected():
        from benchmark.plugins.inventory import inventory

        entries = inventory(kind.value, Changes.of(options).plugins)
    if as_json:
        print(json.dumps(entries, indent=1))
        return
    width = max(len(entry["name"]) for entry in entries)
    for entry in entries:
        groups = f" [{', '.join(entry['groups'])}]" if entry.get("groups") else ""
        problem = f" (cannot run: {entry['error']})" if entry.get("error") else ""
        print(f"{entry['name']:<{width}}  {entry['description']}{groups}{problem}")
