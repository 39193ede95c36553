"""`sayso.yaml`, as typed models."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from bot.config.approvals import Approvals
from bot.config.commands import CommandSettings
from bot.config.http import HttpToolSettings
from bot.config.mcp import McpServerSettings
from bot.config.sandbox import SandboxSettings
from bot.config.values import ChannelId, Duration, Many, Section, Switch, Who

DAY = 86_400


class Tools(Section):
    python: Many[Path] = Field(default_factory=list)
    mcp: dict[str, McpServerSettings] = Field(default_factory=dict)
    http: dict[str, HttpToolSettings] = Field(default_factory=dict)
    commands: dict[str, CommandSettings] = Field(default_factory=dict)
    run_python: Annotated[SandboxSettings | None, Switch] = None


class Limits(Section):
    steps: PositiveInt = 10
    context_tokens: PositiveInt = 120_000
    conversations: PositiveInt = 64


class Audit(Section):
    retention: Duration = 400 * DAY
    channel: ChannelId | None = None
    checkpoint_every: Duration = 3_600


class Settings(Section):
    model: str = "claude-sonnet-5-6"
    instructions: str = ""
    tools: Tools = Tools()
    approvals: Approvals = Approvals()
    teams: dict[str, Who] = Field(default_factory=dict)
    admins: Who = Field(default_factory=list)
    limits: Limits = Limits()
    audit: Audit = Audit()
    retention: Duration = 30 * DAY
    namespace: str = Field(default="sayso", pattern=r"^[A-Za-z0-9_.-]{1,64}$")
