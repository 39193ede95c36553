"""Taking turns under Slack's rate limits."""

import time
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from bot.agent.change import SwitchMove
from bot.agent.routine_events import Firing
from bot.config.routine_settings import Routine
from bot.routines import routine_posts
from bot.slack.api import SlackApi
from bot.store.connection.transaction import Transaction
from bot.store.conversations import pause_switch
from bot.store.delivery import outbox
from bot.store.queue import waking
from bot.words import Words
from tests.unit.test_sender import OPEN, Delivery, delivery  # noqa: F401

pytestmark = pytest.mark.usefixtures("delivery")


@pytest.fixture
def thread(request):
    """Makes one more thread, with its sender in a replica of its own."""
    first = request.getfixturevalue("delivery")
    slack = first.slack

    async def make(channel="C1"):
        api = SlackApi(slack.bot_token, slack.api_url, first.api.session)
        root = await slack.say("U1", channel, "hi")
        return Delivery(slack, api, await api.identify(), first.database, root)

    return make


async def try_now(one, text, **fields):
    await one.send(text, **fields)
    await one.sender.empty(await one.claim("now"))


async def refused(one, method, text, **fields):
    one.slack.fail(method, retry_after=0)
    await try_now(one, text, **fields)


def sent(one, method):
    calls = (call for call in one.slack.calls if call.method == method and not call.error)
    return [call.params["text"] for call in calls]


async def test_one_refusal_holds_every_replica_and_posts_then_go_oldest_first(thread):
    threads = [await thread() for _ in range(5)]
    first = threads[0]
    with capture_logs() as logs:
        await refused(first, "chat.postMessage", "0")
        for number, one in enumerate(threads[1:], 1):
            await try_now(one, str(number))
        await try_now(first, "5", key="later", order=(2, 0))
        assert first.count("chat.postMessage") == 1
        await first.drain()
    assert sent(first, "chat.postMessage") == list("012345")
    assert [entry["event"] for entry in logs] == ["delivery.delayed"]
    for pattern in ("*lines*", "*outbox*", "*post:*"):
        assert await first.database.command("KEYS", pattern) == []


async def test_a_limit_on_one_channel_holds_up_no_other(thread):
    busy = await thread()
    busy.slack.add_channel("C2", "quiet")
    quiet = await thread("C2")
    await refused(busy, "chat.postMessage", "waits")
    await try_now(quiet, "goes")
    assert (busy.shown, quiet.shown) == ([], ["goes"])


async def test_decided_cards_go_before_votes_progress_and_redraws_for_a_pause(thread):
    kinds = {
        "paused": OPEN | {"incidental": True},
        "progress": {"key": "live:1", "final": False, "paced": True},
        "voted": OPEN,
        "decided": {},
    }
    threads = {text: await thread() for text in kinds}
    for text, one in threads.items():
        await try_now(one, "new", key=kinds[text].get("key", "card"), final=False)
    one.slack.fail("chat.update", retry_after=0)
    for text, one in threads.items():
        await try_now(one, text, **kinds[text])
    await one.drain()
    assert sent(one, "chat.update") == ["decided", "voted", "progress", "paused"]


async def test_a_card_that_is_only_drawn_again_after_a_takeover_goes_last(thread):
    taken_over, other = await thread(), await thread()
    for one in (taken_over, other):
        await try_now(one, "new", **OPEN)
    await taken_over.claim("dead")
    await try_now(taken_over, "again")
    taken_over.ahead = 5
    await refused(other, "chat.update", "voted", **OPEN)
    await taken_over.sender.empty(await taken_over.claim("repeating"))
    await taken_over.drain(within=1)
    assert sent(other, "chat.update") == ["again", "voted", "again"]


async def test_a_turn_goes_to_the_message_that_earned_it(thread):
    one = await thread()
    for key in "ab":
        await try_now(one, "new", key=key, **OPEN)
    await refused(one, "chat.update", "paused", key="a", incidental=True, order=(1, 0), **OPEN)
    await try_now(one, "decided", key="b", order=(2, 0))
    await one.drain()
    assert sent(one, "chat.update") == ["decided", "paused"]


async def test_turns_slow_down_at_a_refusal_and_no_turn_comes_before_slack_allows(thread):
    one, other = await thread(), await thread()
    database, limit = one.database, "chat.postMessage:C1"

    async def move():
        await one.sender.empty(await one.claim("mover", f"line:{limit}"))

    async def gap():
        return float(await database.command("HGET", database.keys.line_gaps, limit))

    one.slack.fail("chat.postMessage", retry_after=600, times=2)
    await try_now(one, "first")
    await try_now(other, "second")
    await move()
    assert await database.command("ZCARD", database.keys.line(limit)) == 2

    await database.command("DEL", database.keys.line_barred_until)  # The time has passed.
    at_first = await gap()
    await move()
    assert await database.command("ZRANGE", database.keys.line(limit), 0, -1) == [other.place.id]
    assert await gap() < at_first
    await other.sender.empty(await one.claim("turn"))
    assert one.count("chat.postMessage") == 2 and await gap() > at_first


async def test_a_turn_that_is_lost_with_its_worker_is_given_again(thread):
    one = await thread()
    await refused(one, "chat.postMessage", "answer")
    await one.database.command("DEL", one.database.keys.line_barred_until)
    await one.sender.empty(await one.claim("mover", "line:chat.postMessage:C1"))
    assert await one.database.command("DEL", one.database.keys.line_turns) == 1
    await one.drain(within=60)
    assert one.shown == ["answer"]


async def test_a_request_is_not_queued_behind_the_wake_ups_of_a_pause(thread):
    database = (await thread()).database
    keys, transaction = database.keys, Transaction()
    concerned = {f"C1:{number}" for number in range(2_500)}
    pause_switch.add(transaction, keys, SwitchMove(True, None, "U1", 0), concerned)
    transaction.do(waking.wake(keys.work, "request"))
    await database.run(transaction)
    assert await database.command("ZCARD", keys.work.due) == 2_501
    assert await database.command("ZRANK", keys.work.due, "request") <= 25


@pytest.mark.parametrize(("age", "place"), [(1, 2), (60, 0)])
async def test_a_routines_opening_post_gives_way_to_people_but_not_for_ever(thread, age, place):
    routine, card, answer = [await thread() for _ in range(3)]
    post = routine_posts.opening(
        Words(),
        Routine(schedule="0 9 * * *", channel="C1", owner="U1", task="Go."),
        Firing(routine="r", trigger="schedule"),
        None,
        time.time() - age,
    )
    routine.slack.fail("chat.postMessage", retry_after=0)
    await outbox.send(routine.database, post.key, replace(post, opens="r.1"))
    await routine.sender.empty(await routine.claim("now", post.key))
    await try_now(card, "card", **OPEN)
    await try_now(answer, "answer")
    await routine.drain()
    posts = sent(routine, "chat.postMessage")
    assert posts.pop(place) == post.content["text"]
    assert posts == ["card", "answer"]
