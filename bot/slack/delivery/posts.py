"""Making an outbox message into exactly one Slack message.

Slack has no idempotency key, so each post carries a marker, and a post that may have arrived is
looked for before it is made again. One that Slack never answered can still arrive after that, so
the search goes on, in a "sweep", and removes it.
"""

import re

from bot.base.data import Json
from bot.base.place import Place
from bot.slack.api import Identity, SlackApi, SlackError
from bot.slack.cards.signature import signed
from bot.slack.delivery import delivery_errors as errors
from bot.slack.delivery.card_links import linked
from bot.slack.delivery.holder import Holder
from bot.slack.text import markdown, markdown_answer
from bot.store.delivery.held_outbox import THREAD_GONE, Pending
from bot.store.delivery.outbox_records import OutboxMessage

MARKER = "sayso_message"
SEARCHED_PAGES = 10
"""Of a thread or a channel, for a post or a file that may have arrived."""
_LINK_JOINT = re.compile(r"(?<=:)(?=//)|(?<=\w)(?=\.[^\W\d])")
"""An update cannot be told not to unfurl, so the addresses in its `text` are broken here."""


class Posts:
    """Each method raises `SlackError`."""

    def __init__(self, api: SlackApi, identity: Identity) -> None:
        self._api, self._identity = api, identity

    async def show(self, outbox: Holder, pending: Pending) -> None:
        message = pending.message
        content = linked(message, outbox, self._identity.url)
        try:
            await self._show(outbox, pending, signed(content, outbox.installation))
        except SlackError as error:
            # An open card is shown whole or not at all.
            if message.card or error.code not in errors.BAD_BLOCKS:
                raise
            await self._show(outbox, pending, _as_plain_text(message.content))

    async def show_privately(self, message: OutboxMessage) -> None:
        where = {"channel": message.place.channel, "thread_ts": message.place.thread}
        await self._api.write("chat.postEphemeral", user=message.user, **where, **message.content)

    async def remove(self, pending: Pending) -> None:
        await self._locate(pending)
        if ts := pending.message.ts or pending.receipt.ts:
            await self._delete(pending.message.place, ts)

    async def sweep(self, message: OutboxMessage) -> None:
        """Delete each post whose marker is the message's key, but for the one that it names."""
        for ts in await self.find(message.place, message.key, message.after) - {message.ts}:
            await self._delete(message.place, ts)

    async def find(self, place: Place, marker: str, after: str | None) -> set[str]:
        """The `ts` of each try at a post that has arrived. One outside its thread is deleted."""
        pages = self._api.history(place, SEARCHED_PAGES, oldest=after, include_all_metadata=True)
        copies = set()
        try:
            async for page in pages:
                for message in page["messages"]:
                    if marker_of(message, self._identity) == marker:
                        copies.add(str(message["ts"]))
        except SlackError as error:
            if errors.is_passing(error):
                raise
            if error.code == THREAD_GONE and place.thread:
                for ts in await self.find(Place(channel=place.channel), marker, after):
                    await self._delete(place, ts)
            # We may be able to post where we cannot read. Twice is better than never.
        return copies

    async def _show(self, outbox: Holder, pending: Pending, content: Json) -> None:
        message, receipt = pending.message, pending.receipt
        await self._locate(pending)
        if receipt.ts and not message.changes:
            return
        if ts := message.ts or receipt.ts:
            where = {"channel": message.place.channel, "ts": ts}
            content = content | {"text": _LINK_JOINT.sub("\u200b", content["text"])}
            await outbox.secure()
            await self._api.write("chat.update", parse="none", **where, **content)
        else:
            await self._post(outbox, pending, content)

    async def _post(self, outbox: Holder, pending: Pending, content: Json) -> None:
        message, receipt = pending.message, pending.receipt
        receipt.posting = receipt.unanswered = True
        if not receipt.stray:
            receipt.after = message.after
        await outbox.note_post(pending)
        await outbox.secure()
        pending.sent_alone = not receipt.stray
        try:
            posted = await self._api.write(
                "chat.postMessage",
                channel=message.place.channel,
                thread_ts=message.place.thread,
                unfurl_links=False,
                unfurl_media=False,
                metadata={"event_type": MARKER, "event_payload": {"key": pending.marker}},
                **content,
            )
        except SlackError as error:
            receipt.posting = receipt.stray or not errors.had_no_effect(error)
            receipt.unanswered = errors.went_unanswered(error)
            raise
        if message.place.thread and not posted["message"].get("thread_ts"):
            # Slack puts a reply to a deleted message in the channel. Should this fail, the
            # receipt still says that a post was begun, so the next try looks for it.
            await self._delete(message.place, posted["ts"])
            receipt.posting = False
            raise SlackError(THREAD_GONE, passing=False)
        receipt.ts = posted["ts"]

    async def _locate(self, pending: Pending) -> None:
        receipt = pending.receipt
        if receipt.posting and receipt.ts is None:
            copies = await self.find(pending.message.place, pending.marker, receipt.after)
            receipt.ts = min(copies, key=float, default=None)
            if receipt.unanswered and not copies:
                receipt.stray = True

    async def _delete(self, place: Place, ts: str) -> None:
        try:
            await self._api.write("chat.delete", channel=place.channel, ts=ts)
        except SlackError as error:
            if error.code != "message_not_found":  # An earlier try worked, and its reply was lost.
                raise


def leftovers(pending: Pending, now: float) -> list[OutboxMessage]:
    """What clears away all but the one post that a delivered message became."""
    receipt = pending.receipt
    messages = [removal(pending.message.place, ts, now) for ts in receipt.superseded]
    if receipt.stray:
        messages.append(sweep_of(pending, now))
    return messages


def sweep_of(pending: Pending, now: float) -> OutboxMessage:
    return OutboxMessage(
        key=pending.marker,
        action="sweep",
        place=pending.message.place,
        written_at=now,
        ts=pending.receipt.ts,
        after=pending.receipt.after,
    )


def removal(place: Place, ts: str, now: float) -> OutboxMessage:
    return OutboxMessage(key=ts, action="remove", place=place, ts=ts, written_at=now)


def marker_of(message: Json, identity: Identity) -> str:
    """The marker of a message, if we posted it."""
    payload = (message.get("metadata") or {}).get("event_payload") or {}
    return str(payload.get("key", "")) if identity.wrote(message) else ""


def _as_plain_text(content: Json) -> Json:
    written = markdown_answer.written(content["blocks"])
    return {"text": markdown.escape(written) if written else content["text"], "blocks": []}
