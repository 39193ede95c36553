from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bot.config.environment import Environment
from bot.config.project import Project
from bot.tools.base import Tool


class McpServer:
    name: str
    tools: list[Tool]
    problem: str | None


@asynccontextmanager
async def mcp_servers(
    project: Project, environment: Environment, on_change: Callable[[], None]
) -> AsyncIterator[list[McpServer]]:
    yield []
