"""What becomes of an outbox message once Slack has taken it, or has not."""

from enum import Enum, auto

import structlog

from bot.slack.api import SlackError
from bot.slack.delivery import delivery_errors as errors
from bot.slack.delivery.posts import leftovers, sweep_of
from bot.slack.delivery.priorities import place_of
from bot.slack.delivery.uploads import apology
from bot.store.delivery.held_outbox import HeldOutbox, Pending
from bot.store.delivery.outbox_records import Receipt

log = structlog.get_logger()

_LONGEST_WAIT = 60.0
_PATIENCE = 86_400.0
"""Seconds of trying for a message."""
_BRIEF_PATIENCE = 600.0
"""The same for the things that soon go stale."""
_MOST_UNEXPECTED = 5
"""Tries after an error that is known neither to pass nor to be final."""
_REPEATS = (4.0, 15.0, 60.0, 300.0)
"""Seconds after a write went unanswered at which we undo what it may have done since."""


class Next(Enum):
    NOTHING = auto()
    WHEN_DUE = auto()
    IN_TURN = auto()


def delivered(outbox: HeldOutbox, pending: Pending, *, was_update: bool) -> Next:
    message, receipt, now = pending.message, pending.receipt, outbox.lease.now()
    tidying = leftovers(pending, now)
    pending.receipt = Receipt(
        ts=receipt.ts,
        reposts=receipt.reposts,
        updated_at=now if was_update else 0,
        timed_out_at=receipt.timed_out_at,
    )
    unanswered_at = {"sweep": message.written_at, "show": receipt.timed_out_at}
    since = unanswered_at.get(message.action, 0)
    if repeats := [since + wait for wait in _REPEATS if since + wait > now]:
        pending.repeat_at(repeats[0])
        outbox.keep(pending, tidying)
        return Next.WHEN_DUE
    outbox.finish(pending, tidying)
    return Next.NOTHING


def failed(outbox: HeldOutbox, pending: Pending, error: SlackError) -> Next:
    message, receipt, now = pending.message, pending.receipt, outbox.lease.now()
    about = {"mailbox": outbox.lease.item, "key": message.key, "error": error.code}
    if receipt.ts and receipt.stray:  # The copy to keep is known, and delivery may never succeed.
        receipt.stray = False
        outbox.keep(pending, [sweep_of(pending, now)])
    if error.retry_after:
        outbox.bar(error.limit, error.retry_after)
        if _is_worth_retrying(pending, error, now):
            log.warning("delivery.delayed", **about)
            outbox.keep(pending)
            outbox.wait_in_line(error.limit, place_of(pending))
            return Next.IN_TURN

    receipt.failures += 1
    if not errors.is_passing(error):
        receipt.unexpected_failures += 1
    if receipt.ts and errors.timed_out(error):
        receipt.timed_out_at = now

    if _is_worth_retrying(pending, error, now):
        backoff = min(0.25 * 2 ** min(receipt.failures, 10), _LONGEST_WAIT)
        receipt.retry_at = now + backoff
        log.warning("delivery.delayed", **about)
    elif pending.is_repeat and message.action == "show":
        # Slack has had it, so a refusal is no reason to post it afresh or withdraw its card.
        receipt.failures = receipt.unexpected_failures = 0
        outbox.finish(pending)
        return Next.NOTHING
    elif message.card and receipt.ts:
        superseded = (*receipt.superseded, receipt.ts)
        pending.receipt = Receipt(reposts=receipt.reposts + 1, superseded=superseded, retry_at=now)
        log.warning("delivery.reposting", **about)
    else:
        log.error("delivery.abandoned", **about)
        receipt.failures = receipt.unexpected_failures = 0
        outbox.give_up(pending, error.code, apology(message, error, now))
        return Next.NOTHING
    outbox.keep(pending)
    return Next.WHEN_DUE


def taken_over(outbox: HeldOutbox, all_pending: list[Pending]) -> None:
    """The last holder's update may be on its way still, or be sent when that holder wakes."""
    for pending in all_pending:
        message, receipt = pending.message, pending.receipt
        if message.changes and (receipt.ts or receipt.posting):
            receipt.timed_out_at = outbox.lease.now()
            outbox.keep(pending)


def _is_worth_retrying(pending: Pending, error: SlackError, now: float) -> bool:
    lasting = pending.message.action in ("show", "remove", "sweep", "upload")
    if errors.is_passing(error):
        return now - pending.message.written_at < (_PATIENCE if lasting else _BRIEF_PATIENCE)
    has_tries_left = pending.receipt.unexpected_failures < _MOST_UNEXPECTED
    return lasting and has_tries_left and not errors.is_final(error)
