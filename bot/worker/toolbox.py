"""All the tools of a project, checked against its policy."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.config.environment import Environment
from bot.config.project import Project
from bot.policy.review import ToolSketch, review
from bot.tools.base import Tool
from bot.tools.loading import by_name, load_tools
from bot.tools.mcp import McpServer, mcp_servers
from bot.worker.builtins import builtins


@asynccontextmanager
async def open_tools(
    project: Project, environment: Environment
) -> AsyncIterator[tuple[dict[str, Tool], list[str]]]:
    fixed = [*load_tools(project, environment), *builtins()]
    tools = by_name(fixed)
    servers: list[McpServer] = []

    def refresh() -> None:
        new = by_name([*fixed, *(t for s in servers for t in s.tools)])
        tools.clear()
        tools.update(new)

    async with mcp_servers(project, environment, refresh) as servers:
        refresh()
        sketches = {
            name: ToolSketch(tool.kind, list(tool.parameters))
            for name, tool in tools.items()
            if tool.governed
        }
        yield tools, review(project, sketches)
