"""What waiting costs. Two bots each post their own cards, then idle side by side."""

import asyncio
import time

from benchmarks.contender_harness import Broken, running
from benchmarks.cycle import CycleRunner
from benchmarks.resources import cpu_ms, memory_mb
from bot.store.conversations import call_index
from bot.store.keys import Keys

_AT_ONCE = 25
_IDLE_SECONDS = 10
"""The bot has chores every 1, 2, 5 and 10 seconds. A shorter time would catch some by chance."""
_KEYS = Keys("sayso")


async def compare(contender, cards, runs):
    """Figures for a tenth of `cards`, and for all of them."""
    async with running(contender) as few, running(contender) as many:
        harnesses = {"few": few, "many": many}
        counts = {"few": cards // 10, "many": cards}
        stored = await asyncio.gather(*(_fill(harnesses[name], counts[name]) for name in harnesses))
        results = {name: [] for name in harnesses}
        for _ in range(runs):
            idle = await asyncio.gather(*map(_idle, harnesses.values()))
            for name, *figures in zip(harnesses, stored, idle, strict=True):
                results[name].append(figures[0] | figures[1])
        return results


async def _fill(harness, count):
    await harness.fsync("everysec")
    await CycleRunner(harness).cycle()
    empty = await _stored(harness)
    for opened in range(0, count, _AT_ONCE):
        batch = range(min(_AT_ONCE, count - opened))
        await asyncio.gather(*(CycleRunner(harness).open_card(next(harness.orders)) for _ in batch))
        harness.claude.requests.clear()
        harness.slack.calls.clear()
    full = await _stored(harness)
    waiting = await harness.redis.zcard(_KEYS.index(call_index.OPEN))
    if waiting != count or harness.tool_runs():
        raise Broken(harness, f"{waiting} of {count} cards are waiting")
    everything, messages = (
        (now - was) / count / 1000 for was, now in zip(empty, full, strict=True)
    )
    return {"cards": count, "redis_kb": everything - messages, "messages_kb": messages}


async def _stored(harness):
    """The bytes that Redis holds in all, audit log included, and in transcripts alone."""
    await harness.settle(sealed=True)
    everything = (await harness.redis.info("memory"))["used_memory"]
    async with harness.redis.pipeline(transaction=False) as sizes:
        for key in await harness.redis.keys(_KEYS.conversation("*").transcript):
            sizes.memory_usage(key, samples=0)
        return everything, sum(await sizes.execute())


async def _idle(harness):
    pid = harness.bot.process.pid
    began = time.monotonic()
    bot = cpu_ms(pid)
    redis = cpu_ms(harness.redis_pid)
    await asyncio.sleep(_IDLE_SECONDS)
    seconds = time.monotonic() - began
    return {
        "idle_cpu_ms": (cpu_ms(pid) - bot) / seconds,
        "idle_redis_cpu_ms": (cpu_ms(harness.redis_pid) - redis) / seconds,
        "memory_mb": memory_mb(pid),
    }
