"""All that a worker works with."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.claude.client import Claude, Pin
from bot.config.environment import Secrets
from bot.config.settings import Settings
from bot.policy.rules import Policy
from bot.slack.api import Identity, SlackApi
from bot.slack.people import Directory
from bot.store.database import Database
from bot.tools.base import Tool
from bot.words import Words


@dataclass(frozen=True)
class Services:
    settings: Settings
    secrets: Secrets
    words: Words
    tools: Mapping[str, Tool]
    policy: Policy
    pin: Pin
    claude: Claude
    database: Database
    slack: SlackApi
    identity: Identity
    directory: Directory
