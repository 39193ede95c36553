"""The `sayso` command. Each command imports what it needs, so that `--help` is quick."""

import io
import sys

from bot.cli.commands import app
from bot.core.errors import SetupError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal may not have every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="sayso")
    except SetupError as error:
        sys.exit(f"sayso: {error}")
