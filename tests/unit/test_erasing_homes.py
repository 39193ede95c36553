"""A worker that read a value for App Home before an erasure does not store it afterwards."""

import time
from types import SimpleNamespace

import pytest

from bot.base.place import Place
from bot.config.settings import Settings
from bot.policy.judge import Policy
from bot.slack.cards.home import AppHome, ask_redraw
from bot.slack.delivery.sender import Sender
from bot.slack.text import blocks
from bot.store.delivery import outbox
from bot.store.delivery.outbox_records import OutboxMessage
from bot.store.erasing.edits import NOBODY
from bot.store.erasing.erasure import Erasure
from bot.store.erasing.spellings import Value
from bot.store.queue.lease import Lease, LeaseLost
from bot.words import Words
from tests.unit import test_erasing_store as erasing
from tests.unit.test_erasing_store import JANE, THREAD, erase, holding

url, database, log = erasing.url, erasing.database, erasing.log


class Slack:
    """Stands for both the API and the directory."""

    def __init__(self):
        self.published = []

    async def is_member(self, user):
        return True

    async def roster(self, entries, about):
        return SimpleNamespace(entries_listing=lambda user: [])

    async def write(self, method, **body):
        self.published.append(body)


async def answer_a_click(database):
    answer = OutboxMessage(
        key="home:U1",
        action="home",
        place=Place(channel="C1"),
        user="U1",
        written_at=time.time(),
        content={"blocks": [blocks.section(f"to {JANE}")]},
    )
    await outbox.send(database, THREAD, answer)


async def deliver(database, slack, item):
    queue = database.keys.post
    await database.command("HSET", queue.leases, item, "token")
    home = AppHome(slack, database, slack, Policy.of(Settings()), Words(), "https://x")
    await Sender(slack, None, None, home).empty(Lease(database, queue, item, "token"))


def erasing_before(monkeypatch, owner, name, log):
    """The thread's lease runs out meanwhile. That of the Home does not."""
    step = getattr(owner, name)

    async def frozen(*arguments):
        monkeypatch.undo()
        await log.database.command("ZADD", log.database.keys.post.due, 1, THREAD)
        assert not (await erase(log)).left
        return await step(*arguments)

    monkeypatch.setattr(owner, name, frozen)


async def test_a_home_that_was_being_drawn_is_drawn_again_without_the_value(
    database, log, monkeypatch
):
    slack = Slack()
    await answer_a_click(database)
    await deliver(database, slack, THREAD)
    await deliver(database, slack, "home:U1")
    assert JANE in str(slack.published.pop())

    await ask_redraw(database, "U1", "change", time.time())
    erasing_before(monkeypatch, slack, "is_member", log)
    with pytest.raises(LeaseLost):
        await deliver(database, slack, "home:U1")
    assert await holding(database) == []
    await deliver(database, slack, "home:U1")
    assert len(slack.published) == 1 and JANE not in str(slack.published)


async def test_an_answer_to_a_click_in_home_is_not_passed_on_with_the_value(
    database, log, monkeypatch
):
    await answer_a_click(database)
    erasing_before(monkeypatch, AppHome, "deliver", log)
    with pytest.raises(LeaseLost):
        await deliver(database, Slack(), THREAD)
    assert await holding(database) == []


async def test_a_redraw_that_is_under_way_is_given_time_to_finish(database, log, monkeypatch):
    """One that is cut off may leave the person with an empty Home until they refresh it."""
    leases, holders = database.keys.post.leases, []
    await database.command("HSET", leases, "home:U1", "token", "home:U2", NOBODY, THREAD, "token")

    async def finish(seconds):
        holders.append(await database.command("HGET", leases, "home:U1"))
        await database.command("HDEL", leases, "home:U1")

    monkeypatch.setattr("bot.store.erasing.erasure.asyncio", SimpleNamespace(sleep=finish))
    erasure = Erasure(log, Value(JANE))
    assert not (await erasure.run(await erasure.find(), "operator", patience=5)).left
    assert holders == ["token"]
    assert await database.command("HMGET", leases, "home:U1", THREAD) == [None, "token"]
