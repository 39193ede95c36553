"""What several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("sayso.yaml")

Config = Annotated[Path, typer.Option("--config", help="The project's configuration file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def group(help: str) -> typer.Typer:
    # Typer's own tracebacks print local variables, and those can hold secrets.
    return typer.Typer(
        help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
