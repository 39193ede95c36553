"""What happened, as seen from outside the bot."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from bot.playground.slack import Message


@dataclass
class Click:
    user: str
    label: str
    card: str
    """What the card said."""
    at: float = field(default_factory=time.time)
    acked: bool = False


@dataclass
class Effect:
    amount: int
    approved_by: list[str]
    pid: int
    at: float = field(default_factory=time.time)


@dataclass
class Story:
    """One conversation, which is about one order."""

    mentions: list[Message] = field(default_factory=list)
    clicks: list[Click] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    most_live_cards: int = 0

    @property
    def conversation(self):
        return f"{self.mentions[0].channel}:{self.mentions[0].ts}"


@dataclass
class Outage:
    """A time for which one bot process, or else Redis, was out of action."""

    pid: int | None
    began: float = field(default_factory=time.time)
    ended: float = float("inf")


class Record:
    def __init__(self):
        self.stories = defaultdict(Story)
        self.outages = []
        self.faults = Counter()

    def outage(self, fault, pid=None):
        self.faults[fault] += 1
        self.outages.append(Outage(pid))
        return self.outages[-1]
