"""Reaching the data of a bot that may be running."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.config.environment import Environment
from bot.config.project import Project
from bot.core.errors import SetupError
from bot.store import workspace
from bot.store.database import Database, Unavailable
from bot.store.opening import open_database
from bot.telemetry import logs


@asynccontextmanager
async def visit(project: Project) -> AsyncIterator[tuple[Database, Environment]]:
    """Raises `SetupError` where no bot has ever run, since acting there would only mislead."""
    environment, namespace = Environment.load(project.folder), project.settings.namespace
    logs.configure(environment.secrets, quiet=True)
    fix = "Use the same REDIS_URL, SAYSO_DATA_DIR and `namespace` as the bot."
    if not (environment.get("REDIS_URL") or environment.data_dir.is_dir()):
        raise SetupError(f"No bot has run with the data folder {environment.data_dir}. {fix}")
    try:
        async with open_database(environment, namespace, visiting=True) as database:
            if not await workspace.is_bound(database):
                raise SetupError(f"No bot has run as `{namespace}` at {database.address}. {fix}")
            yield database, environment
    except Unavailable as error:
        raise SetupError(f"{error} Try again.") from None
