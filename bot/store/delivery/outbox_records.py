"""What each Slack message should now look like, and how its delivery stands."""

from dataclasses import dataclass, field
from typing import Literal

from bot.base.data import Json
from bot.base.place import Place

Action = Literal[
    "show", "remove", "sweep", "upload", "ephemeral", "home", "working", "idle", "activity"
]


@dataclass(frozen=True, kw_only=True)
class OutboxMessage:
    """It replaces any undelivered one with the same key."""

    key: str
    action: Action = "show"
    place: Place
    order: tuple[int, int] = (0, 0)
    written_at: float = 0
    content: Json = field(default_factory=dict)
    user: str | None = None
    ts: str | None = None
    """The Slack message that it concerns, if that is not one with a receipt."""
    after: str | None = None
    """If it is posted, it gets a later `ts` than this."""
    changes: bool = False
    """Other messages may have had this key."""
    final: bool = True
    """No later one will."""
    paced: bool = False
    """It only shows progress, so it can wait for a later one to replace it."""
    incidental: bool = False
    """It redraws a card whose own calls have not changed, as for a pause."""
    card: str | None = None
    """The open card or question to close if this cannot be delivered."""
    opens: str | None = None
    """The routine's thread of which it is the first message."""

    @property
    def may_be_posted(self) -> bool:
        """It is, unless its receipt names a Slack message to update."""
        return self.action == "show" and self.ts is None


@dataclass(kw_only=True)
class Receipt:
    """Remembers which Slack message a key became, for as long as that may still change."""

    ts: str | None = None
    """For `working`, which posts nothing, it is the means that showed it: see `Presence`."""
    posting: bool = False
    """A post was begun, and may have arrived."""
    after: str | None = None
    """That of the message that it was begun for, which a later one may have replaced."""
    unanswered: bool = False
    """Slack has not said how the last try at posting ended."""
    stray: bool = False
    """Such a try was looked for and not found, so it may yet arrive."""
    file: str | None = None
    """The id of an upload whose bytes Slack has, and which may have been completed."""
    reposts: int = 0
    superseded: tuple[str, ...] = ()
    """Messages that Slack would not update, to be deleted once their successor is posted."""
    updated_at: float = 0
    timed_out_at: float = 0
    """When an update, or its sender's lease, last timed out. It may yet overwrite a later one."""
    failures: int = 0
    unexpected_failures: int = 0
    """Those among them that are not known to pass."""
    retry_at: float = 0
    repeat: tuple[str, float] = ("", 0)
    """The fingerprint of a message that has been delivered, and when to deliver it again."""
