from bot.config.environment import Environment
from bot.config.project import Project
from bot.tools.base import Tool


def http_tools(project: Project, environment: Environment) -> list[Tool]:
    return []
