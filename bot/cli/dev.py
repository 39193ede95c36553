"""`sayso demo` and `sayso dev`."""

from pathlib import Path

import typer

from bot.config.environment import Secrets
from bot.playground import demo, workbench
from bot.playground.hosting import until_interrupted
from bot.telemetry import logs


def open_demo(port: int) -> None:
    logs.configure(Secrets({}), quiet=True)
    until_interrupted(demo.serve(port, typer.echo))


def open_workbench(config: Path, port: int) -> None:
    logs.configure(Secrets({}), quiet=True)
    until_interrupted(workbench.serve(config, port, typer.echo))
