"""The options of `running/options.py`, as a command takes them."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

from typer import Option

from benchmark.errors import UserError
from benchmark.running.options import FIELDS, flag

Command = Callable[..., None]
Config = Annotated[Path | None, Option(help="A TOML file of these options. Those given here win.")]


def with_options(names: Iterable[str]) -> Callable[[Command], Command]:
    """Add options to a command, which gets those that were given as `**options`. Their models check them."""
    names = list(names)

    def add(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = [_parameter(name) for name in names]

        @wraps(command)
        def call(**options: Any) -> None:
            given = {name: value for name in names if (value := options.pop(name)) not in (None, [])}
            command(**options, **{k: _pairs(k, value) if _is_table(k) else value for k, value in given.items()})

        call.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return call

    return add


def _is_table(name: str) -> bool:
    return get_origin(FIELDS[name].annotation) is dict


def _parameter(name: str) -> inspect.Parameter:
    field, spelling = FIELDS[name], flag(name)
    kind: Any = list[str] if _is_table(name) or name == "plugins" else bool if field.annotation is bool else str
    metavar = "KEY=VALUE" if _is_table(name) else "PATH" if "Path" in repr(field.annotation) else "VALUE"
    option = Option(spelling, metavar=metavar, help=field.description, show_default=False)
    if kind is bool:
        option = Option(f"{spelling}/--no-{spelling[2:]}", help=field.description, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _pairs(name: str, texts: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise UserError(f"{flag(name)} {text}: write it as KEY=VALUE.")
        if key in pairs:
            raise UserError(f"{flag(name)} {key} is given twice.")
        pairs[key] = value
    return pairs
