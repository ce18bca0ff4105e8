"""`check`: the contract tests, for plugin authors."""

from typing import Annotated, Any

import typer
from typer import Option

from benchmark.cli.imports import uncollected
from benchmark.cli.options import with_options
from benchmark.running.failures import ending_plainly
from benchmark.running.options import Changes


@with_options(["plugins"])
def command(
    method: Annotated[str, Option(help="Names, a group or all. Default: what the plugins export.")] = "",
    verbose: Annotated[bool, Option("--verbose", help="Show the checks that pass, too.")] = False,
    **options: Any,
) -> None:
    """Test methods against the contract. The exit status is 1 if any breaks it."""
    failed = False
    with ending_plainly():
        with uncollected():
            from benchmark.core.settings import split_list
            from benchmark.plugins.checking import findings

        for name, found in findings(split_list(method), Changes.of(options).plugins):
            statuses = [finding.status for finding in found]
            failed |= "failed" in statuses
            verdict = "FAILED" if "failed" in statuses else "ok" if "passed" in statuses else "not checked"
            print(f"{name}: {verdict}")
            for finding in found:
                if verbose or finding.status == "failed" or verdict == "not checked":
                    print(f"  {finding.status:<8}{finding.check}{': ' * bool(finding.detail)}{finding.detail}")
    if failed:
        raise typer.Exit(1)
