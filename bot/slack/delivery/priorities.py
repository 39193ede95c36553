"""Which of Slack's limits a message counts against, and what goes first under it."""

from enum import IntEnum

from bot.slack.api import limit_on
from bot.slack.delivery.live_message import LIVE
from bot.store.delivery import lines
from bot.store.delivery.held_outbox import Pending

_METHODS = {"ephemeral": "chat.postEphemeral", "activity": "agents.sessions.setStatus"}
_OPENING_GIVES_WAY = 20.0
"""Seconds for which people's later answers and cards go ahead of a routine's opening post.

With a lower rank, a channel that stayed busy would hold an alert's work up for as long as it did.
"""


class Rank(IntEnum):
    AWAITED = 0
    """Answers, new cards, decided cards, and whatever else is not named below."""
    OPEN_CARD = 1
    PROGRESS = 2
    INCIDENTAL = 3


def rank_of(pending: Pending) -> Rank:
    """Posts that must keep their order all have the same."""
    message = pending.message
    if message.action != "show":
        return Rank.AWAITED
    if pending.is_repeat:
        return Rank.INCIDENTAL
    if message.key.startswith(LIVE):
        return Rank.PROGRESS
    if pending.is_post or message.final or message.paced:
        return Rank.AWAITED
    return Rank.INCIDENTAL if message.incidental else Rank.OPEN_CARD


def place_of(pending: Pending) -> int:
    """Its place in a line."""
    message = pending.message
    giving_way = _OPENING_GIVES_WAY if message.opens else 0
    return lines.place(rank_of(pending), message.written_at + giving_way)


def limit_of(pending: Pending) -> str | None:
    """None if only trying can tell. Such a message joins a line once it has been refused."""
    message = pending.message
    if pending.is_post:
        return limit_on("chat.postMessage", message.place.channel)
    if message.action == "show":
        return "chat.update"
    if message.action == "remove" and (message.ts or pending.receipt.ts):
        return "chat.delete"
    return _METHODS.get(message.action)
