"""Delivery faults that the chaos test found."""

import asyncio

import aiohttp
import pytest
from structlog.testing import capture_logs

from bot.core.base import Place
from bot.playground.slack import SlackStandIn
from bot.slack.api import SlackApi
from bot.slack.courier import Courier
from bot.store import outbox
from bot.store.database import Database
from bot.store.embedded import embedded_server
from bot.store.queue import Lease, LeaseLost


class Office:
    """One thread's mailbox, and a courier."""

    def __init__(self, slack, api, identity, database, root):
        self.slack, self.api, self.database, self.root = slack, api, database, root
        self.place = Place(channel=root.channel, thread=root.ts)
        self.courier = Courier(api, identity, presence=None, home=None)

    @property
    def shown(self):
        return [m.text for m in self.slack.thread(self.root) if m.user == self.slack.bot_user_id]

    async def send(self, text="", **fields):
        fields |= {"content": {"text": text}, "changes": True, "written_at": 2**33}
        letter = outbox.Letter(key="card", place=self.place, **fields)
        await outbox.send(self.database, self.place.id, letter)

    async def claim(self, token):
        queue = self.database.keys.post
        await self.database.command("HSET", queue.leases, self.place.id, token)
        return Lease(self.database, queue, self.place.id, token, 0)

    async def drain(self):
        async with asyncio.timeout(10):
            while await self.database.command("EXISTS", self.database.keys.letters(self.place.id)):
                await self.courier.empty(await self.claim("next"))


@pytest.fixture
async def office(tmp_path):
    async with (
        SlackStandIn() as slack,
        aiohttp.ClientSession() as http,
        embedded_server(tmp_path) as url,
    ):
        slack.add_user("U1", "Someone")
        slack.add_channel("C1", "support")
        api, database = SlackApi(slack.bot_token, slack.api_url, http), Database(url, "sayso")
        yield Office(slack, api, await api.identify(), database, await slack.say("U1", "C1", "hi"))
        await database.close()


async def test_a_card_whose_reply_was_lost_is_found_though_people_have_spoken_since(office):
    office.slack.fail("chat.postMessage", drop=True, after_effect=True)
    await office.send("open", final=False, after=office.root.ts)
    await office.courier.empty(await office.claim("first"))
    later = await office.slack.say("U1", "C1", "well?", thread_ts=office.root.ts)
    await office.send("done", after=later.ts)
    await office.drain()
    assert office.shown == ["done"]


async def test_a_deletion_whose_reply_was_lost_is_no_error(office):
    await office.send("working", final=False)
    await office.drain()
    office.slack.fail("chat.delete", drop=True, after_effect=True)
    await office.send(action="remove")
    with capture_logs() as logs:
        await office.drain()
    assert office.shown == [] and [entry["event"] for entry in logs] == ["delivery.delayed"]


@pytest.mark.parametrize(("frozen_in", "posts"), [("note", 1), ("secure", 2)])
async def test_a_courier_that_froze_as_it_posted_leaves_no_second_card(
    office, monkeypatch, frozen_in, posts
):
    step = getattr(outbox.HeldMailbox, frozen_in)

    async def overtaken(*arguments):
        monkeypatch.undo()
        await step(*arguments)
        await office.send("done")
        await office.drain()

    monkeypatch.setattr(outbox.HeldMailbox, frozen_in, overtaken)
    await office.send("open", final=False)
    with pytest.raises(LeaseLost):
        await office.courier.empty(await office.claim("frozen"))
    await office.drain()
    assert office.shown == ["done"]
    assert [call.method for call in office.slack.calls].count("chat.postMessage") == posts
