"""The `sayso` command. Each command imports what it needs, so that `--help` is quick."""

import sys

from bot.cli.commands import app
from bot.core.errors import SetupError


def main() -> None:
    try:
        app(prog_name="sayso")
    except SetupError as error:
        sys.exit(f"sayso: {error}")
