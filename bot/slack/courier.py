"""Delivering the outbox.

A letter is done only when Slack confirms it. Slack has no idempotency key, so each post carries a
marker, and a post that may have arrived is looked for before it is made again. A mailbox's posts
keep their order; nothing else waits for anything.
"""

import re
from contextlib import suppress
from functools import partial

import structlog

from bot.core.base import Json
from bot.slack import markdown
from bot.slack.api import Identity, SlackApi, SlackError
from bot.slack.home import AppHome
from bot.slack.live import LIVE
from bot.slack.presence import Presence
from bot.store.database import patiently
from bot.store.outbox import HeldMailbox, Letter, Pending, Receipt, send
from bot.store.queue import LEASE, Lease, LeaseLost
from bot.store.records import TooNew

log = structlog.get_logger()

MARKER = "sayso_message"
PACE = 3.0
"""Seconds between updates that only show progress."""
_LONGEST_WAIT = 60.0
_PATIENCE, _BRIEF_PATIENCE = 86_400.0, 600.0
"""Seconds of trying for a message, and for the things that soon go stale."""
_LINK_JOINT = re.compile(r"(?<=:)(?=//)|(?<=\w)(?=\.[^\W\d])")
"""An update cannot be told not to unfurl, so the addresses in its `text` are broken here."""
_BAD_BLOCKS = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}


class Courier:
    def __init__(
        self, api: SlackApi, identity: Identity, presence: Presence, home: AppHome
    ) -> None:
        self._api, self._identity, self._presence, self._home = api, identity, presence, home

    async def empty(self, lease: Lease) -> None:
        """Deliver all that can go now, then release the mailbox until the rest can."""
        mailbox = HeldMailbox(lease)
        try:
            waits = await self._round(mailbox, lease)
            while lease.news.is_set():
                waits = await self._round(mailbox, lease)
        except TooNew as version:
            log.warning("record.too_new", mailbox=lease.item, format=str(version))
            waits = [lease.now() + LEASE]
        await lease.release(min(waits, default=None))

    async def _round(self, mailbox: HeldMailbox, lease: Lease) -> list[float]:
        """Returns the times at which the letters that are left can go."""
        waits, blocked = [], set()
        for pending in await mailbox.pending():
            letter, receipt = pending.letter, pending.receipt
            posts = letter.action == "show" and not (letter.ts or receipt.ts)
            if posts and letter.place.id in blocked:
                continue
            due = max(receipt.retry_at, receipt.updated_at + PACE if letter.paced else 0)
            if due <= lease.now() and letter.paced and not await _has_turn(mailbox, pending, lease):
                due = lease.now() + PACE
            if due <= lease.now():
                try:
                    if await self._attempt(mailbox, pending, lease):
                        continue
                except LeaseLost:
                    if posts:
                        await self._retract_double(pending, lease)
                    raise
                due = pending.receipt.retry_at
            waits.append(due)
            if posts and not letter.paced:
                blocked.add(letter.place.id)
        return waits

    async def _attempt(self, mailbox: HeldMailbox, pending: Pending, lease: Lease) -> bool:
        """Returns whether the letter is finished with."""
        letter, receipt = pending.letter, pending.receipt
        updating = receipt.ts is not None
        try:
            await self._deliver(mailbox, pending)
        except SlackError as error:
            age = lease.now() - letter.written_at
            if error.passing and age < (
                _PATIENCE if letter.action in ("show", "remove") else _BRIEF_PATIENCE
            ):
                receipt.failures += 1
                backoff = min(0.25 * 2 ** min(receipt.failures, 10), _LONGEST_WAIT)
                receipt.retry_at = lease.now() + (error.retry_after or backoff)
                log.warning(
                    "delivery.delayed", mailbox=lease.item, key=letter.key, error=error.code
                )
                await mailbox.note(pending)
                return False
            log.error("delivery.abandoned", mailbox=lease.item, key=letter.key, error=error.code)
            await mailbox.finish(pending, error=error.code)
            return True
        pending.receipt = Receipt(ts=receipt.ts, updated_at=lease.now() if updating else 0)
        await mailbox.finish(pending)
        return True

    async def _deliver(self, mailbox: HeldMailbox, pending: Pending) -> None:
        letter, write = pending.letter, self._api.write
        channel = letter.place.channel
        match letter.action:
            case "working":
                pending.receipt.ts = await self._presence.working(letter)
            case "idle":
                await self._presence.idle(letter, pending.receipt.ts)
            case "activity":
                await self._presence.activity(letter)
            case "remove":
                await self._locate(pending)
                if ts := letter.ts or pending.receipt.ts:
                    await self._delete(channel, ts)
            case "whisper":
                where = {"channel": channel, "thread_ts": letter.place.thread}
                await write("chat.postEphemeral", user=letter.user, **where, **letter.content)
            case "home":
                view = await self._home.draw(letter.user or "", letter.content)
                await write("views.publish", user_id=letter.user, view=view)
            case "show":
                try:
                    await self._show(mailbox, pending, letter.content)
                except SlackError as error:
                    # An open card is shown whole or not at all.
                    if letter.card or error.code not in _BAD_BLOCKS:
                        raise
                    await self._show(mailbox, pending, _as_plain_text(letter.content))

    async def _show(self, mailbox: HeldMailbox, pending: Pending, content: Json) -> None:
        letter, receipt = pending.letter, pending.receipt
        await self._locate(pending)
        if receipt.ts and not letter.changes:
            return
        if ts := letter.ts or receipt.ts:
            where = {"channel": letter.place.channel, "ts": ts}
            content = content | {"text": _LINK_JOINT.sub("\u200b", content["text"])}
            await mailbox.secure()
            await self._api.write("chat.update", parse="none", **where, **content)
            return
        receipt.posting, receipt.after = True, letter.after
        await mailbox.note(pending)
        await mailbox.secure()
        try:
            posted = await self._api.write(
                "chat.postMessage",
                channel=letter.place.channel,
                thread_ts=letter.place.thread,
                unfurl_links=False,
                unfurl_media=False,
                metadata={"event_type": MARKER, "event_payload": {"key": letter.key}},
                **content,
            )
        except SlackError as error:
            receipt.posting = error.passing and error.retry_after is None
            raise
        receipt.ts = posted["ts"]

    async def _delete(self, channel: str, ts: str) -> None:
        try:
            await self._api.write("chat.delete", channel=channel, ts=ts)
        except SlackError as error:
            if error.code != "message_not_found":  # An earlier try worked, and its reply was lost.
                raise

    async def _retract_double(self, pending: Pending, lease: Lease) -> None:
        """We lost the lease while posting, so our post may have come after the next holder's."""
        letter = pending.letter
        with suppress(SlackError):
            if len(copies := await self._find(letter, letter.after)) > 1:
                ts, now = pending.receipt.ts or max(copies, key=float), lease.now()
                removal = Letter(key=ts, action="remove", place=letter.place, ts=ts, written_at=now)
                await patiently(partial(send, lease.database, lease.item, removal))

    async def _locate(self, pending: Pending) -> None:
        receipt = pending.receipt
        if receipt.posting and receipt.ts is None:
            copies = await self._find(pending.letter, receipt.after)
            receipt.ts, receipt.posting = min(copies, key=float, default=None), False

    async def _find(self, letter: Letter, after: str | None) -> set[str]:
        """The `ts` of each try at posting a letter that has arrived."""
        place = letter.place
        method = "conversations.replies" if place.thread else "conversations.history"
        where = {"channel": place.channel, "ts": place.thread, "oldest": after}
        copies = set()
        try:
            async for page in self._api.pages(method, 10, include_all_metadata=True, **where):
                for message in page["messages"]:
                    if marker_of(message, self._identity) == letter.key:
                        copies.add(str(message["ts"]))
        except SlackError as error:
            if error.passing:
                raise
            # We may be able to post where we cannot read. Twice is better than never.
        return copies


async def _has_turn(mailbox: HeldMailbox, pending: Pending, lease: Lease) -> bool:
    """Whether a letter that only shows progress may go now."""
    letter = pending.letter
    # A card gives way only briefly: until it is updated, it offers buttons that do nothing.
    if not letter.key.startswith(LIVE) and lease.now() >= letter.written_at + PACE:
        return True
    return await mailbox.may_show_progress(posting=pending.receipt.ts is None)


def marker_of(message: Json, identity: Identity) -> str:
    """The key of the letter that a message came from, if we posted it."""
    payload = (message.get("metadata") or {}).get("event_payload") or {}
    return str(payload.get("key", "")) if identity.wrote(message) else ""


def _as_plain_text(content: Json) -> Json:
    written = [block["text"] for block in content["blocks"] if block["type"] == "markdown"]
    return {"text": markdown.escape(written[0]) if written else content["text"], "blocks": []}
