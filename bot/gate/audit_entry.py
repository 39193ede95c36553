"""One line of the audit log."""

from dataclasses import asdict, dataclass, replace

from bot.base.data import Json
from bot.gate.calls import Call
from bot.gate.quorum import describe
from bot.gate.terms import MILLIONTHS, Terms

FIRING = "firing"
"""The outcome of a `request.received` that a routine made in its owner's name."""
FOLLOW_UP = "follow_up"
"""The outcome of one that came with no mention."""
_USUAL_TERMS = asdict(Terms())


@dataclass(frozen=True, kw_only=True)
class AuditEntry:
    at: float
    event: str
    conversation: str | None = None
    run: str | None = None
    routine: str | None = None
    call: str | None = None
    tool: str | None = None
    version: int | None = None
    plan: str | None = None
    """The id of the call that proposed the plan that this call is part of."""
    role: str | None = None
    """What it is to that plan, such as "undo of step 2"."""
    user: str | None = None
    requesters: tuple[str, ...] = ()
    approved_by: tuple[str, ...] = ()
    authority: str | None = None
    """What a start used: a rule, votes, a plan or a grant."""
    under: str | None = None
    """The id of the plan or the grant."""
    seats: dict[str, str] | None = None
    """For each approver who filled a seat, that seat's approvers."""
    rule: str | None = None
    outcome: str | None = None
    arguments: Json | None = None
    facts: dict[str, str] | None = None
    detail: str | None = None
    inputs: Json | None = None
    """All that the policy judged a call on. Empty for a call that no rule governs."""
    terms: Json | None = None
    """Those on which a card asks."""

    def about(self, call: Call) -> "AuditEntry":
        return replace(
            self,
            call=call.id,
            routine=call.request.routine or None,
            tool=call.tool,
            version=call.approval.version,
            plan=call.request.plan.id if call.request.plan else None,
            role=call.request.plan.name if call.request.plan else None,
            requesters=call.request.requesters,
            rule=call.check.decision.rule if call.check else None,
        )

    def with_values_of(self, call: Call) -> "AuditEntry":
        facts = {fact.name: fact.text for fact in call.check.facts} if call.check else {}
        return replace(self, arguments=call.request.arguments, facts=facts or None)


def terms_on_record(terms: Terms) -> Json:
    """The quorum as the policy has it, and any other setting that is not at its default."""
    given = {name: value for name, value in asdict(terms).items() if value != _USUAL_TERMS[name]}
    if terms.escalate_to:
        given["escalate_to"] = list(terms.escalate_to)
    if offer := terms.grant:
        caps = [asdict(cap) for cap in offer.caps]
        for cap in caps:
            cap["max"] = cap.pop("limit") / MILLIONTHS
        given["grant"] = {"for": offer.lasts, "same": list(offer.same), "caps": caps}
    return given | {"quorum": describe(terms.quorum)}
