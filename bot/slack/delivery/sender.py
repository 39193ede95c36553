"""Delivering an outbox.

A message is done only when Slack confirms it. An outbox's posts keep their order; nothing else
waits for anything, but for its turn at a limit of Slack's. An open card is given up on only when
it can be neither updated nor posted.
"""

from contextlib import suppress
from functools import partial

import structlog

from bot.slack.api import Identity, SlackApi, SlackError
from bot.slack.cards.home import AppHome
from bot.slack.delivery import retries, uploads
from bot.slack.delivery.card_links import CARD
from bot.slack.delivery.live_message import LIVE
from bot.slack.delivery.posts import Posts, removal
from bot.slack.delivery.presence import Presence
from bot.slack.delivery.priorities import limit_of, place_of, rank_of
from bot.slack.delivery.retries import Next
from bot.store.connection.database import retry_until_available
from bot.store.delivery import lines
from bot.store.delivery.held_outbox import HeldOutbox, Pending
from bot.store.delivery.outbox import Contents, send
from bot.store.queue import waking
from bot.store.queue.lease import Lease, LeaseLost
from bot.store.records.formats import TooNew

log = structlog.get_logger()

PACE = 3.0
"""Seconds between updates that only show progress."""


class Sender:
    def __init__(
        self, api: SlackApi, identity: Identity, presence: Presence, home: AppHome
    ) -> None:
        self._api = api
        self._presence = presence
        self._home = home
        self._posts = Posts(api, identity)

    async def empty(self, lease: Lease, contents: Contents | None = None) -> None:
        """Deliver all that can go now, then release the outbox until the rest can."""
        if lease.item.startswith(lines.LINE):
            await lines.move(lease)
            return
        outbox = HeldOutbox(lease)
        posted: list[Pending] = []
        try:
            await outbox.release(await self._rounds(outbox, contents, posted))
        except LeaseLost:
            for pending in posted:
                await self._retract_double(pending, lease)
            raise

    async def _rounds(
        self, outbox: HeldOutbox, contents: Contents | None, posted: list[Pending]
    ) -> float | None:
        """Returns when to come back."""
        lease = outbox.lease
        try:
            all_pending = await outbox.pending(contents)
            if lease.crash_count:
                retries.taken_over(outbox, all_pending)
            waits = await self._round(outbox, all_pending, posted)
            while lease.news.is_set():
                waits = await self._round(outbox, await outbox.pending(), posted)
        except TooNew as version:
            log.warning("record.too_new", mailbox=lease.item, format=str(version))
            return lease.now() + waking.LEASE
        return min(waits, default=None)

    async def _round(
        self, outbox: HeldOutbox, all_pending: list[Pending], posted: list[Pending]
    ) -> list[float]:
        """Returns the times at which the messages that are left, and in no line, can go."""
        waits: list[float] = []
        blocked: set[str] = set()
        for pending in sorted(all_pending, key=rank_of) if outbox.is_limited else all_pending:
            message, is_post = pending.message, pending.is_post
            if is_post and message.place.id in blocked:
                continue
            limit = limit_of(pending)
            if limit and outbox.must_wait_for(limit) and pending.due_at <= outbox.lease.now():
                outbox.wait_in_line(limit, place_of(pending))
                await self._tell_homes(outbox, pending)
            elif (due_at := await _due_at(outbox, pending)) > outbox.lease.now():
                waits.append(due_at)
            else:
                outbox.use_turn(limit)
                if is_post:
                    posted.append(pending)
                match await self._attempt(outbox, pending):
                    case Next.NOTHING:
                        continue
                    case Next.WHEN_DUE:
                        waits.append(pending.due_at)
            if is_post and not message.paced:
                blocked.add(message.place.id)
        return waits

    async def _attempt(self, outbox: HeldOutbox, pending: Pending) -> Next:
        was_update = pending.receipt.ts is not None
        try:
            await self._deliver(outbox, pending)
        except LeaseLost:
            raise
        except SlackError as error:
            return retries.failed(outbox, pending, error)
        except Exception as crash:
            log.exception("delivery.crashed", mailbox=outbox.lease.item, key=pending.message.key)
            unknown = SlackError(f"crashed: {type(crash).__name__}", passing=False)
            return retries.failed(outbox, pending, unknown)
        return retries.delivered(outbox, pending, was_update=was_update)

    async def _deliver(self, outbox: HeldOutbox, pending: Pending) -> None:
        message = pending.message
        if message.action not in ("show", "upload"):  # Those do it just before they write.
            await outbox.secure()
        match message.action:
            case "working":
                pending.receipt.ts = await self._presence.working(message)
            case "idle":
                await self._presence.idle(message, pending.receipt.ts)
            case "activity":
                await self._presence.activity(message)
            case "ephemeral":
                await self._posts.show_privately(message)
            case "home":
                await self._home.deliver(message, outbox.lease, outbox.installation)
            case "show":
                await self._tell_homes(outbox, pending)
                if pending.is_post:
                    self._presence.posted(message.place)
                await self._posts.show(outbox, pending)
            case "remove":
                await self._posts.remove(pending)
            case "upload":
                await uploads.upload(self._api, outbox, pending)
            case "sweep":
                await self._posts.sweep(message)

    async def _tell_homes(self, outbox: HeldOutbox, pending: Pending) -> None:
        """App Home has a limit of its own, so it does not wait for a card's turn."""
        if pending.message.key.startswith(CARD):
            await self._home.card_changed(outbox.watchers)

    async def _retract_double(self, pending: Pending, lease: Lease) -> None:
        """We have lost the lease, so our post may have come after the next holder's.

        That holder sweeps away every copy but the one it keeps, for a few minutes. So ours is
        only retracted where it is certainly not that one.
        """
        ours, place = pending.receipt.ts, pending.message.place
        if not (ours and pending.sent_alone):
            return
        with suppress(SlackError):
            copies = await self._posts.find(place, pending.marker, pending.message.after)
            if any(float(ts) < float(ours) for ts in copies):  # A search keeps the earliest.
                late = removal(place, ours, lease.now())
                await retry_until_available(partial(send, lease.database, lease.item, late))


async def _due_at(outbox: HeldOutbox, pending: Pending) -> float:
    if not pending.message.paced:
        return pending.due_at
    due_at = max(pending.due_at, pending.receipt.updated_at + PACE)
    if due_at > outbox.lease.now() or await _has_allowance(outbox, pending):
        return due_at
    return outbox.lease.now() + PACE


async def _has_allowance(outbox: HeldOutbox, pending: Pending) -> bool:
    """Whether a message that only shows progress may go now."""
    message = pending.message
    # A card gives way only briefly: until it is updated, it offers buttons that do nothing.
    if not message.key.startswith(LIVE) and outbox.lease.now() >= message.written_at + PACE:
        return True
    return await outbox.may_show_progress(posting=pending.receipt.ts is None)
