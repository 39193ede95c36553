"""The `sayso` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import io
import sys

from bot.cli.commands import app
from bot.core.errors import SetupError


def main() -> None:
    gc.set_threshold(50_000)  # At the default, collecting is over a third of the SDKs' import time.
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal may not have every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="sayso")
    except SetupError as error:
        sys.exit(f"sayso: {error}")
