from bot.config.project import Project
from bot.tools.base import Tool


def sandbox_tools(project: Project) -> list[Tool]:
    return []
