"""What the policy says about a call, and who that turns out to mean in Slack."""

from typing import Literal

from bot.core.base import Place, Record


class Terms(Record):
    """Who may approve a call, and how. Durations are in seconds."""

    approvers: list[str] = []
    votes: int = 1
    self_approval: bool = False
    expires: float = 86_400
    break_glass: bool = False
    remind_after: float | None = None
    escalate_after: float | None = None
    escalate_to: list[str] = []
    channel: str | None = None
    post_in: Literal["thread", "channel"] = "thread"

    def approvers_when(self, escalated: bool) -> list[str]:
        return self.approvers + self.escalate_to if escalated else self.approvers


class Charge(Record):
    """An amount to add to a windowed counter, if the total then stays within the limit."""

    counter: str
    amount: int
    limit: int
    window: float


class Verdict(Record):
    """The policy's answer. Even `allow` has terms, for when the call must ask after all."""

    then: Literal["allow", "ask", "deny"]
    rule: str | None = None
    error: str | None = None
    terms: Terms = Terms()
    charges: list[Charge] = []


class Audience(Record):
    """The terms as they stand in the workspace: whom a card names, and where it goes."""

    place: Place
    link: str | None = None
    """Leads back to the request, from a card that goes elsewhere."""
    mentions: list[str] = []
    """User and group ids."""
    backup: list[str] = []
    """The same, for those that an escalation adds."""
    anyone: bool = False
    short: bool = False
    """Too few people are left to give the votes."""
    unseen: bool = False
    """No approver is in the card's channel."""
