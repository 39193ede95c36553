"""A stand-in for Slack: the Web API and Socket Mode on loopback, with Slack's limits."""

from bot.playground.slack.records import Call, Channel, Ephemeral, Group, Message, User, View
from bot.playground.slack.scopes import SCOPES
from bot.playground.slack.standin import SlackStandIn

__all__ = [
    "SCOPES",
    "Call",
    "Channel",
    "Ephemeral",
    "Group",
    "Message",
    "SlackStandIn",
    "User",
    "View",
]
