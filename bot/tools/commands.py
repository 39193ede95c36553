from bot.config.environment import Environment
from bot.config.project import Project
from bot.tools.base import Tool


def command_tools(project: Project, environment: Environment) -> list[Tool]:
    return []
