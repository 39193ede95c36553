"""Delivery through Slack's faults."""

import asyncio
import time

import aiohttp
import pytest
from structlog.testing import capture_logs

from bot.base.place import Place
from bot.slack.api import SlackApi, no_reply
from bot.slack.delivery.presence import Presence
from bot.slack.delivery.sender import Sender
from bot.store.connection.database import Database
from bot.store.connection.embedded import embedded_server
from bot.store.connection.transaction import Transaction
from bot.store.conversations.news import InboxItem
from bot.store.delivery import lines, outbox
from bot.store.delivery.held_outbox import HeldOutbox
from bot.store.delivery.outbox_records import OutboxMessage
from bot.store.queue.lease import Lease, LeaseLost
from bot.testing.slack import SlackStandIn
from tests.support.queue_worker import serving


class Hurried(Lease):
    ahead = 0

    def now(self):
        return super().now() + self.ahead


class Delivery:
    """One thread's outbox, and a sender."""

    def __init__(self, slack, api, identity, database, root):
        self.slack, self.api, self.database, self.root = slack, api, database, root
        self.place = Place(channel=root.channel, thread=root.ts)
        self.sender = Sender(api, identity, presence=Presence(api, agent=False), home=None)
        self.ahead = 0

    @property
    def shown(self):
        return [m.text for m in self.slack.thread(self.root) if m.user == self.slack.bot_user_id]

    def message(self, text="", **fields):
        usual = {"key": "card", "content": {"text": text}, "changes": True}
        return OutboxMessage(place=self.place, written_at=time.time(), **usual | fields)

    async def send(self, text="", **fields):
        await outbox.send(self.database, self.place.id, self.message(text, **fields))

    async def commit(self, *messages):
        """Store messages as a commit does. Returns the lease and the contents that it took."""
        async with serving(self.database, self.database.keys.post) as worker:
            transaction, offering = Transaction(), outbox.Outbox(self.database, worker.queue)
            with offering.offer(transaction, self.place.id, messages) as offer:
                offer.conclude(await self.database.run(transaction))
            return await worker.taken.get()

    async def receipts(self):
        return set(await self.database.command("HKEYS", self.database.keys.receipts(self.place.id)))

    async def claim(self, token, item=None):
        queue, item = self.database.keys.post, item or self.place.id
        was_free = await self.database.command("HSET", queue.leases, item, token)
        lease = Hurried(self.database, queue, item, token, crash_count=0 if was_free else 1)
        lease.ahead = self.ahead
        return lease

    async def drain(self, within=1_000):
        """Deliver all that falls due in the next seconds, without waiting for them to pass."""
        end, due = self.ahead + within, self.database.keys.post.due
        while first := await self.database.command("ZRANGE", due, 0, 0, "WITHSCORES"):
            item, ahead = first[0], float(first[1]) / 1000 - time.time()
            if ahead > end:
                return
            self.ahead = max(self.ahead, ahead)
            await self.sender.empty(await self.claim("next", item))

    async def lose_the_lease(self):
        """Deliver as a sender that the test has arranged to be overtaken."""
        with pytest.raises(LeaseLost):
            await self.sender.empty(await self.claim("frozen"))

    async def time_out(self, method):
        """Make one try, which Slack holds for longer than the sender waits."""
        stall = self.slack.stall(method)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("bot.slack.api.TIMEOUT", 0.2)
            await self.sender.empty(await self.claim("first"))
        await self.slack.until(lambda: stall.request)
        return stall

    async def withdrawals(self):
        inbox = self.database.keys.conversation(self.place.id).inbox
        stored = await self.database.command("LRANGE", inbox, 0, -1)
        return [InboxItem.parse(one, 0).event.error for one in stored]

    def count(self, method):
        return [call.method for call in self.slack.calls].count(method)


@pytest.fixture
async def delivery(tmp_path):
    async with (
        SlackStandIn() as slack,
        aiohttp.ClientSession() as http,
        embedded_server(tmp_path) as url,
    ):
        slack.add_user("U1", "Someone")
        slack.add_channel("C1", "support")
        api, database = SlackApi(slack.bot_token, slack.api_url, http), Database(url, "sayso")
        yield Delivery(
            slack, api, await api.identify(), database, await slack.say("U1", "C1", "hi")
        )
        await database.close()


async def test_a_card_whose_reply_was_lost_is_found_though_people_have_spoken_since(delivery):
    delivery.slack.fail("chat.postMessage", drop=True, after_effect=True)
    await delivery.send("open", final=False, after=delivery.root.ts)
    await delivery.sender.empty(await delivery.claim("first"))
    later = await delivery.slack.say("U1", "C1", "well?", thread_ts=delivery.root.ts)
    await delivery.send("done", after=later.ts)
    await delivery.drain()
    assert delivery.shown == ["done"]


async def test_a_deletion_whose_reply_was_lost_is_no_error(delivery):
    await delivery.send("working", final=False)
    await delivery.drain()
    delivery.slack.fail("chat.delete", drop=True, after_effect=True)
    await delivery.send(action="remove")
    with capture_logs() as logs:
        await delivery.drain()
    assert delivery.shown == [] and [entry["event"] for entry in logs] == ["delivery.delayed"]


@pytest.mark.parametrize(
    ("owner", "frozen_in", "posts"), [(HeldOutbox, "note_post", 1), (Lease, "secure", 2)]
)
async def test_a_sender_that_froze_as_it_posted_leaves_no_second_card(
    delivery, monkeypatch, owner, frozen_in, posts
):
    """It sleeps until the next holder has stopped searching."""
    step = getattr(owner, frozen_in)

    async def overtaken(*arguments):
        monkeypatch.undo()
        await step(*arguments)
        await delivery.send("done")
        await delivery.drain()

    monkeypatch.setattr(owner, frozen_in, overtaken)
    await delivery.send("open", final=False)
    await delivery.lose_the_lease()
    await delivery.drain()
    assert delivery.shown == ["done"]
    assert delivery.count("chat.postMessage") == posts


OPEN = {"final": False, "card": "id"}


async def test_a_sender_that_froze_with_a_post_it_only_found_does_not_retract_it(
    delivery, monkeypatch
):
    async def overtaken(lease):
        monkeypatch.undo()
        await delivery.sender.empty(await delivery.claim("next"))
        raise LeaseLost

    await delivery.send("open", **OPEN)
    stalls = [await delivery.time_out("chat.postMessage")]
    delivery.ahead = 1
    stalls.append(await delivery.time_out("chat.postMessage"))
    for stall in stalls:
        await stall.finish()
    assert delivery.shown == ["open", "open"]

    delivery.ahead = 3
    monkeypatch.setattr(Lease, "secure", overtaken)
    await delivery.lose_the_lease()
    await delivery.send("done")
    await delivery.drain()
    assert delivery.shown == ["done"]


async def test_a_sender_that_froze_after_a_second_try_leaves_the_choice_to_the_next(
    delivery, monkeypatch
):
    async def overtaken(*_):
        monkeypatch.undo()
        await first_try.finish()
        await delivery.sender.empty(await delivery.claim("next"))
        raise LeaseLost

    await delivery.send("open", **OPEN)
    first_try = await delivery.time_out("chat.postMessage")
    delivery.ahead = 1
    monkeypatch.setattr(HeldOutbox, "release", overtaken)
    await delivery.lose_the_lease()
    await delivery.send("done")
    await delivery.drain()
    assert delivery.shown == ["done"]


async def test_a_second_try_that_the_sweep_will_keep_is_not_retracted(delivery, monkeypatch):
    """The first try lands just before it. The next message's note then stores its receipt."""
    await delivery.send("open", order=(1, 0), **OPEN)
    first_try = await delivery.time_out("chat.postMessage")
    await delivery.send("answer", key="answer", order=(2, 0), changes=False)
    write = delivery.api.write

    async def after_the_first(method, **body):
        delivery.api.write = write
        await first_try.finish()
        return await write(method, **body)

    async def lost(*_):
        monkeypatch.undo()
        raise LeaseLost

    delivery.api.write, delivery.ahead = after_the_first, 1
    monkeypatch.setattr(HeldOutbox, "release", lost)
    await delivery.lose_the_lease()
    await delivery.drain()
    assert delivery.shown == ["open", "answer"]


async def post_between_the_next_search_and_post(delivery, monkeypatch, reply_lost):
    write = delivery.api.write

    async def frozen(method, **body):
        reply = {}

        async def overtaken(method, **next_body):
            monkeypatch.undo()
            reply.update(await write(method, **body))
            if reply_lost == "the next holder's":
                delivery.slack.fail(method, drop=True, after_effect=True)
            return await write(method, **next_body)

        monkeypatch.setattr(delivery.api, "write", overtaken)
        for delivery.ahead in (0, 1):
            await delivery.sender.empty(await delivery.claim("next"))
        if reply_lost == "its own":
            raise no_reply(TimeoutError())
        return reply

    monkeypatch.setattr(delivery.api, "write", frozen)
    await delivery.lose_the_lease()
    await delivery.drain()


@pytest.mark.parametrize("reply_lost", ["its own", "the next holder's"])
@pytest.mark.parametrize("failed_deletions", [0, 1])
async def test_a_frozen_senders_post_between_the_next_search_and_post_leaves_one_copy(
    delivery, monkeypatch, reply_lost, failed_deletions
):
    delivery.slack.fail("chat.delete", error="not_yet_documented", times=failed_deletions)
    await delivery.send("answer", changes=False)
    await post_between_the_next_search_and_post(delivery, monkeypatch, reply_lost)
    assert delivery.shown == ["answer"]


@pytest.mark.parametrize("fields", [OPEN, {"final": False}], ids=["reposted", "given up"])
async def test_a_double_is_swept_though_the_kept_copy_cannot_be_updated(
    delivery, monkeypatch, fields
):
    delivery.slack.fail("chat.update", error="edit_window_closed")
    await delivery.send("open", **fields)
    await post_between_the_next_search_and_post(delivery, monkeypatch, "the next holder's")
    assert delivery.shown == ["open"]


@pytest.mark.parametrize("seconds_late", [11, 200])
@pytest.mark.parametrize("noted_by", ["commit", "sender", "a damaged receipt"])
async def test_a_killed_senders_post_that_slack_completes_late_leaves_no_second_card(
    delivery, seconds_late, noted_by
):
    if noted_by == "commit":
        held = await delivery.commit(delivery.message("open", **OPEN))
    else:
        await delivery.send("open", **OPEN)
        held = [await delivery.claim("killed")]
    stall = delivery.slack.stall("chat.postMessage")
    killed = asyncio.create_task(delivery.sender.empty(*held))
    await delivery.slack.until(lambda: stall.request)
    killed.cancel()
    if noted_by == "a damaged receipt":
        receipts = delivery.database.keys.receipts(delivery.place.id)
        await delivery.database.command("HSET", receipts, "card", "rubbish")
    # A failover may lose the lease, so that nobody knows of a takeover.
    await delivery.database.command("DEL", delivery.database.keys.post.leases)
    await delivery.drain(within=seconds_late)
    assert delivery.shown == ["open"]
    await stall.finish()
    await delivery.send("done")
    await delivery.drain()
    assert delivery.shown == ["done"]


async def vote_on_a_card(delivery):
    await delivery.send("0 of 2", **OPEN)
    await delivery.drain()
    await delivery.send("1 of 2", **OPEN)


@pytest.mark.parametrize(
    ("error", "times"),
    [
        ("update_failed", 12),
        ("external_channel_migrating", 12),
        ("org_login_required", 12),
        ("not_yet_documented", 2),
    ],
)
async def test_an_update_that_fails_for_a_while_withdraws_nothing(delivery, error, times):
    delivery.slack.fail("chat.update", error=error, times=times)
    await vote_on_a_card(delivery)
    await delivery.drain()
    assert delivery.shown == ["1 of 2"] and delivery.count("chat.postMessage") == 1
    assert await delivery.withdrawals() == []


@pytest.mark.parametrize("error", ["edit_window_closed", "message_not_found", "not_yet_documented"])
@pytest.mark.parametrize("reply_lost", [False, True])
async def test_an_open_card_that_cannot_be_updated_is_posted_afresh(delivery, error, reply_lost):
    await vote_on_a_card(delivery)
    old = delivery.slack.thread(delivery.root)[0].ts
    delivery.slack.fail("chat.update", error=error, times=None, when=lambda p: p["ts"] == old)
    delivery.slack.fail("chat.postMessage", drop=True, after_effect=True, times=int(reply_lost))
    await delivery.drain()
    assert delivery.shown == ["1 of 2"] and await delivery.withdrawals() == []
    await delivery.send("done")
    await delivery.drain()
    assert delivery.shown == ["done"]


async def test_a_card_that_can_be_neither_updated_nor_posted_is_withdrawn(delivery):
    await vote_on_a_card(delivery)
    delivery.slack.channels["C1"].archived = True
    await delivery.drain(within=0.2)
    assert await delivery.withdrawals() == ["is_archived"]


async def test_a_card_that_was_not_replaced_is_still_the_one_to_settle(delivery):
    await vote_on_a_card(delivery)
    for method in ("chat.update", "chat.postMessage"):
        delivery.slack.fail(method, error="invalid_blocks")
    await delivery.drain()
    await delivery.send("withdrawn")
    await delivery.drain()
    assert delivery.shown == ["withdrawn"]


@pytest.mark.parametrize("seconds_late", [1, 200])
@pytest.mark.parametrize("then", [{"text": "done"}, {"action": "remove"}])
async def test_a_post_that_slack_completes_late_leaves_no_second_card(delivery, seconds_late, then):
    await delivery.send("open", **OPEN)
    stall = await delivery.time_out("chat.postMessage")
    await delivery.drain(within=seconds_late)
    assert delivery.shown == ["open"]
    await delivery.send(**then)
    await delivery.drain(within=0.2)
    await stall.finish()
    await delivery.drain()
    assert delivery.shown == (["done"] if "text" in then else [])


async def test_a_late_post_of_a_message_that_is_no_longer_wanted_is_removed(delivery):
    await delivery.send("working", final=False)
    stall = await delivery.time_out("chat.postMessage")
    await delivery.send(action="remove")
    await delivery.drain(within=1)
    await stall.finish()
    await delivery.drain()
    assert delivery.shown == []


async def test_the_search_for_a_double_spares_a_card_that_was_posted_afresh(delivery):
    await delivery.send("0 of 2", **OPEN)
    stall = await delivery.time_out("chat.postMessage")
    await delivery.drain(within=1)
    delivery.slack.fail("chat.update", error="edit_window_closed")
    await delivery.send("1 of 2", **OPEN)
    await delivery.drain(within=20)
    await stall.finish()
    await delivery.drain()
    assert delivery.shown == ["1 of 2"]


async def test_a_post_that_never_arrives_appears_once_and_the_search_for_it_ends(delivery):
    delivery.slack.fail("chat.postMessage", drop=True)
    await delivery.send("answer", changes=False)
    await delivery.drain()
    assert delivery.shown == ["answer"]
    assert await delivery.database.command("KEYS", "*outbox*") == []


async def test_an_update_that_slack_completes_late_does_not_bring_the_buttons_back(delivery):
    await vote_on_a_card(delivery)
    stall = await delivery.time_out("chat.update")
    await delivery.send("done")
    await delivery.drain(within=5)
    assert delivery.shown == ["done"]
    await stall.finish()
    await delivery.drain()
    assert delivery.shown == ["done"]
    assert await delivery.database.command("KEYS", "*outbox*") == []


@pytest.mark.parametrize("seconds_frozen", [11, 200])
@pytest.mark.parametrize("barred_at_takeover", [False, True])
async def test_a_sender_that_froze_as_it_updated_does_not_bring_the_buttons_back(
    delivery, monkeypatch, seconds_frozen, barred_at_takeover
):
    secure = Lease.secure

    async def overtaken(lease):
        monkeypatch.undo()
        await secure(lease)
        await delivery.send("done")
        if barred_at_takeover:
            await delivery.database.do(lines.bar(delivery.database.keys, "chat.update", 0))
            await delivery.sender.empty(await delivery.claim("next"))
            assert delivery.shown == ["0 of 2"]
        await delivery.drain(within=seconds_frozen)
        assert delivery.shown == ["done"]

    await vote_on_a_card(delivery)
    monkeypatch.setattr(Lease, "secure", overtaken)
    await delivery.lose_the_lease()
    assert delivery.shown == ["1 of 2"]
    await delivery.drain()
    assert delivery.shown == ["done"]
    assert await delivery.database.command("KEYS", "*outbox*") == []


async def test_a_message_that_crashes_the_sender_does_not_block_its_thread(delivery):
    await delivery.send(key="broken", content={"channel": "twice"}, order=(1, 0), **OPEN)
    await delivery.send("answer", order=(2, 0))
    with capture_logs() as logs:
        await delivery.drain(within=10)
    assert delivery.shown == ["answer"] and await delivery.withdrawals() == ["crashed: TypeError"]
    assert {"delivery.crashed", "delivery.abandoned"} <= {entry["event"] for entry in logs}


async def test_a_post_that_was_noted_in_the_commit_and_never_tried_leaves_no_receipt(delivery):
    first = delivery.message("first", key="first", order=(1, 0))
    second = delivery.message("second", key="second", order=(1, 1))
    lease, contents = await delivery.commit(first, second)
    assert await delivery.receipts() == {"first", "second"}
    delivery.slack.fail("chat.postMessage", drop=True)
    await delivery.sender.empty(lease, contents)
    assert delivery.count("chat.postMessage") == 1 and await delivery.receipts() == {"first"}
    await delivery.drain()
    assert delivery.shown == ["first", "second"]


@pytest.mark.parametrize("noted_in_the_commit", [True, False])
async def test_a_sender_that_dies_between_posting_and_release_does_not_post_twice(
    delivery, noted_in_the_commit
):
    class Died(Exception):
        pass

    async def die(*arguments):
        raise Died

    if noted_in_the_commit:
        lease, contents = await delivery.commit(delivery.message("answer", changes=False))
    else:
        await delivery.send("answer", changes=False)
        lease, contents = await delivery.claim("first"), None
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Died):
        patch.setattr(HeldOutbox, "release", die)
        await delivery.sender.empty(lease, contents)
    assert delivery.shown == ["answer"]
    assert (
        await delivery.database.command("HLEN", delivery.database.keys.outbox(delivery.place.id))
        == 1
    )
    await delivery.drain()
    assert delivery.shown == ["answer"] and delivery.count("chat.postMessage") == 1
    assert await delivery.database.command("KEYS", "*outbox*") == []


async def take_over_a_card(delivery, text, **fields):
    """Its update has been delivered, and only the repeats are left."""
    await vote_on_a_card(delivery)
    await delivery.send(text, **fields)
    await delivery.claim("dead")
    await delivery.drain(within=1)
    assert delivery.shown == [text]


@pytest.mark.parametrize("fields", [OPEN, {}])
@pytest.mark.parametrize("error", ["message_not_found", "edit_window_closed", "is_archived"])
async def test_a_repeat_that_slack_refuses_changes_nothing(delivery, error, fields):
    await take_over_a_card(delivery, "latest", **fields)
    delivery.slack.fail("chat.update", error=error, times=None)
    delivery.slack.channels["C1"].archived = error == "is_archived"
    with capture_logs() as logs:
        await delivery.drain()
    assert delivery.count("chat.postMessage") == 1 and await delivery.withdrawals() == []
    assert [entry for entry in logs if entry["log_level"] == "error"] == []
    assert await delivery.database.command("KEYS", "*letters") == []


async def test_a_card_whose_repeat_was_refused_is_posted_afresh_when_it_next_changes(delivery):
    await take_over_a_card(delivery, "1 of 3", **OPEN)
    delivery.slack.fail("chat.update", error="edit_window_closed", times=None)
    await delivery.drain()
    await delivery.send("2 of 3", **OPEN)
    await delivery.drain()
    assert delivery.shown == ["2 of 3"]


async def test_a_sender_that_wakes_without_its_lease_sets_no_old_status(delivery, monkeypatch):
    read = HeldOutbox.pending

    async def overtaken(*arguments):
        monkeypatch.undo()
        all_pending = await read(*arguments)
        await delivery.drain()
        delivery.slack.calls.clear()
        return all_pending

    await delivery.send(action="activity", content={"activity": "working"}, changes=False)
    monkeypatch.setattr(HeldOutbox, "pending", overtaken)
    await delivery.lose_the_lease()
    assert delivery.slack.calls == []


@pytest.mark.parametrize("posted_meanwhile", [False, True])
async def test_a_sender_that_froze_as_it_posted_leaves_no_live_message(
    delivery, monkeypatch, posted_meanwhile
):
    secure = Lease.secure

    async def overtaken(lease):
        monkeypatch.undo()
        await secure(lease)
        if posted_meanwhile:
            await delivery.drain(within=1)
        await delivery.send(key="live:1", action="remove", changes=False)
        await delivery.drain(within=11)

    await delivery.send("working", key="live:1", final=False, paced=True)
    monkeypatch.setattr(Lease, "secure", overtaken)
    await delivery.lose_the_lease()
    await delivery.drain()
    assert delivery.shown == []
