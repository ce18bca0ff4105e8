"""`list`: what can be run."""

import json
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from benchmark.cli.run import Plugins


class Kind(StrEnum):
    METHODS = "methods"
    HALLUCINATORS = "hallucinators"
    DATASETS = "datasets"
    BACKBONES = "backbones"


def command(
    kind: Annotated[Kind, Argument()] = Kind.METHODS,
    as_json: Annotated[bool, Option("--json", help="A list of objects, with every setting.")] = False,
    plugins: Plugins = None,
) -> None:
    """List methods, hallucinators, data sets or backbones."""
    from benchmark.plugins.inventory import inventory

    entries = inventory(kind.value, plugins or [])
    if as_json:
        print(json.dumps(entries, indent=1))
        return
    width = max(len(entry["name"]) for entry in entries)
    for entry in entries:
        groups = f" [{', '.join(entry['groups'])}]" if entry.get("groups") else ""
        problem = f" (cannot run: {entry['error']})" if entry.get("error") else ""
        print(f"{entry['name']:<{width}}  {entry['description']}{groups}{problem}")
