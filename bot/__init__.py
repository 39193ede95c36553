"""Sayso's public Python API: all that a tools file needs."""

from bot.core.errors import ToolError
from bot.tools.definition import Info, ToolContext, tool

__all__ = ["Info", "ToolContext", "ToolError", "tool"]
