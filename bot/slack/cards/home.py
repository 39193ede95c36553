"""Publishing App Home, so that no request's button moves under the pointer.

Cards are rearranged only when the person opens Home or presses Refresh. Any other redraw leaves
each card in its place. A person's redraws all go through one outbox, so they come one at a time.
"""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from bot.base.data import Json
from bot.base.place import Place
from bot.policy.judge import Policy
from bot.slack.api import SlackApi, SlackError
from bot.slack.cards.home_view import HomeView
from bot.slack.cards.signature import signed
from bot.slack.delivery import delivery_errors as errors
from bot.slack.people.directory import Directory
from bot.slack.text import blocks
from bot.store.connection.database import Database, retry_until_available
from bot.store.delivery import homes, outbox
from bot.store.delivery.home_records import HomeLayout
from bot.store.delivery.outbox_records import OutboxMessage
from bot.store.queue.lease import Lease
from bot.words import Words

Cause = Literal["opened", "refresh", "click", "change"]
_Publish = Callable[[list[Json]], Awaitable[None]]

_REARRANGE_WITHIN = {"opened": 2.5, "refresh": math.inf}
"""Slack shows the last view while it waits for ours, so after this they may be clicking in it."""


async def ask_redraw(database: Database, user: str, cause: Cause, at: float) -> None:
    """What a person did last replaces what they did before. Raises `Unavailable`."""
    await outbox.send(database, homes.OUTBOX + user, _request(user, cause, at, {}))


class AppHome:
    def __init__(
        self,
        api: SlackApi,
        database: Database,
        directory: Directory,
        policy: Policy,
        words: Words,
        workspace_url: str,
    ) -> None:
        self._api = api
        self._database = database
        self._directory = directory
        self._words = words
        self._workspace_url = workspace_url
        approvers = (terms.approvers_when(escalated=True) for terms in policy.all_terms())
        self._entries = list(dict.fromkeys(entry for entries in approvers for entry in entries))
        self._has_facts = any(part.facts for terms in policy.all_terms() for part in terms.quorum)

    async def card_changed(self, watchers: list[str]) -> None:
        for user in watchers:
            await retry_until_available(
                partial(ask_redraw, self._database, user, "change", time.time())
            )

    async def deliver(self, message: OutboxMessage, lease: Lease, installation: str) -> None:
        """Raises `SlackError` and `LeaseLost`."""
        database = self._database
        user = message.user or ""
        if lease.item != homes.OUTBOX + user:  # A conversation is answering a click in Home.
            await retry_until_available(partial(homes.watch, database, lease.item, user))
            request = _request(user, "click", message.written_at, message.content)
            transaction = lease.transaction()
            outbox.add(transaction, database.keys, homes.OUTBOX + user, [request])
            await lease.run(transaction)
            return
        cause = message.content.get("cause", "opened")
        shown = await retry_until_available(partial(homes.layout, database, user))
        if cause == "change" and shown is None:
            return
        publish = partial(self._publish, user, installation)
        member = await self._directory.is_member(user)
        if member:
            shown = shown or HomeLayout(screen_unknown=cause == "click")
            await self._redraw(lease, publish, message, cause, shown)
        elif cause != "change":
            why = self._words("unsure_who" if member is None else "not_member")
            await publish([blocks.section(why)])

    async def _redraw(
        self,
        lease: Lease,
        publish: _Publish,
        message: OutboxMessage,
        cause: Cause,
        shown: HomeLayout,
    ) -> None:
        user = message.user or ""
        rearranging = time.time() - message.written_at < _REARRANGE_WITHIN.get(cause, -math.inf)
        layout = HomeLayout() if rearranging else shown
        if cause != "change":
            layout.notice = message.content.get("notice", {})
        mine = await self._entries_listing(user)
        new_view = partial(HomeView, self._database, self._words, self._workspace_url, user, mine)
        body = await retry_until_available(lambda: new_view().draw(layout))
        save = partial(homes.save, lease, user, renew=cause != "change")
        if not (rearranging and shown.slots):
            await save(layout)
            await publish(body)
            return
        await save(HomeLayout(screen_unknown=True))  # Until Slack answers, it may be either view.
        try:
            await publish(body)
        except SlackError as error:
            if errors.had_no_effect(error):
                await save(shown)
            raise
        await save(layout)

    async def _entries_listing(self, user: str) -> list[str]:
        """Of all the entries in lists of approvers, those that include this person."""
        roster = await self._directory.roster(self._entries, about=[user])
        entries = list(roster.entries_listing(user))
        if self._has_facts:  # Those name people by id or by email.
            entries.append(user)
            with suppress(SlackError):
                entries += filter(None, [(await self._directory.person(user)).email])
        return entries

    async def _publish(self, user: str, installation: str, body: list[Json]) -> None:
        view = signed({"type": "home", "blocks": body}, installation)
        await self._api.write("views.publish", user_id=user, view=view)


def _request(user: str, cause: Cause, at: float, notice: Json) -> OutboxMessage:
    return OutboxMessage(
        key="change" if cause == "change" else "home",
        action="home",
        place=Place(channel=""),
        user=user,
        written_at=at,
        content={"cause": cause, "notice": notice},
    )
