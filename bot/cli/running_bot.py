"""Reaching the data of a bot that may be running."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import typer

from bot.base.errors import SetupError
from bot.cli.invocation import load_environment
from bot.config.environment import Environment
from bot.config.project import Project
from bot.store.connection.database import Database
from bot.store.connection.opening import has_store, open_database
from bot.store.installation import heartbeat, namespace

SAME_STORE = "Use the same REDIS_URL, SAYSO_DATA_DIR and `namespace` as the bot."
_RUN_IT_FIRST = f"{SAME_STORE} In a new project, `sayso run` comes first."


@asynccontextmanager
async def open_store(project: Project) -> AsyncIterator[tuple[Database, Environment]]:
    """Open the store, but never make a new data folder. Raises `SetupError`."""
    environment = load_environment(project)
    folder = environment.data_dir
    if not has_store(environment):
        raise SetupError(f"No bot has run with the data folder {folder}. {_RUN_IT_FIRST}")
    async with open_database(environment, project.settings.namespace, visiting=True) as database:
        yield database, environment


@asynccontextmanager
async def open_for_reading(project: Project) -> AsyncIterator[tuple[Database, Environment]]:
    """For reading. Raises `SetupError` where no bot has ever run, since that would only mislead."""
    async with open_store(project) as (database, environment):
        if not await heartbeat.is_running(database, lately=heartbeat.SILENCE):
            if not await namespace.is_bound(database):
                raise SetupError(never_ran(project, database))
            store = store_name(project, environment, database)
            note = f"No running bot was heard from in {store}. This is what was left there."
            typer.echo(note, err=True)
        yield database, environment


def never_ran(project: Project, database: Database) -> str:
    name = project.settings.namespace
    return f"No bot has run as `{name}` at {database.address}. {_RUN_IT_FIRST}"


def store_name(project: Project, environment: Environment, database: Database) -> str:
    place = f"the data folder {environment.data_dir}"
    if environment.get("REDIS_URL"):
        place = f"Redis at {database.address}"
    return f"{place} (namespace `{project.settings.namespace}`)"
