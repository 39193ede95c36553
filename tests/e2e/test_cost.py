"""What Redis is sent, and what stays in memory. `make bench` measures the time."""

import json
import shutil
from pathlib import Path

import pytest

from bot.testing.claude import Turn, call
from tests.support.world import LEAD, new_world

WIDE_STEP = Path(__file__).parents[2] / "benchmarks/contenders/wide_step"


@pytest.fixture
async def world(tmp_path):
    async with new_world(tmp_path) as world:
        for name in ("sayso.yaml", "tools.py"):
            shutil.copy(WIDE_STEP / name, tmp_path)
        world.env["BENCH_RUNS"] = str(tmp_path / "effects.jsonl")
        await world.start()
        yield world
        world.check()


async def play(world, tool, calls):
    turn = Turn(*(call(tool, number=number) for number in range(calls)))
    thread = await world.ask("Do them all.", turn, "Done.")
    if tool == "approved":
        await world.until(lambda: thread.cards, 60)
        await world.settled()
        for card in thread.cards:
            label = next(label for label in card.buttons if label.startswith("Approve"))
            await world.click(LEAD, card, label)
    assert await thread.answer(60) == "Done."
    await world.settled()
    return thread


async def sent_so_far(redis, monitor):
    """The commands that came from clients, and not from inside a script."""
    await redis.echo("over")
    commands = []
    while (seen := await monitor.next_command())["command"] != "ECHO over":
        if seen["client_type"] != "lua":
            commands.append(seen["command"])
    return commands


async def round_trips_of_a_cycle(world):
    """Those that name its conversation, which leaves out idle polling."""
    async with world.redis() as redis, redis.monitor() as monitor:
        thread = await play(world, "approved", 1)
        return sum(thread.id in command for command in await sent_so_far(redis, monitor))


async def bytes_written_by_a_step(world, tool, calls):
    async with world.redis() as redis:
        await redis.config_set("auto-aof-rewrite-percentage", 0)
        before = (await redis.info("persistence"))["aof_current_size"]
        await play(world, tool, calls)
        return (await redis.info("persistence"))["aof_current_size"] - before


async def test_a_cycle_makes_at_most_16_round_trips(world):
    # A busy machine can only add to them, by a commit on a timer.
    fewest = min([await round_trips_of_a_cycle(world) for _ in range(3)])

    assert 4 <= fewest <= 16


@pytest.mark.parametrize("tool", ["staggered", "capped", "approved"])
async def test_a_step_writes_in_proportion_to_its_calls(world, tool):
    few = await bytes_written_by_a_step(world, tool, 10)
    many = await bytes_written_by_a_step(world, tool, 100)

    assert len(world.effects) == 110
    # The margin is for the audit log, which is sealed a moment later. A square would be 100.
    assert few < many < 20 * few


async def test_calls_under_a_cap_start_in_one_commit(world):
    async with world.redis() as redis, redis.monitor() as monitor:
        await play(world, "capped", 20)
        commands = await sent_so_far(redis, monitor)

    # Sealing the audit log writes the entries again, at a moment of its own.
    commits = [command for command in commands if "{sayso}:conversation:" in command]
    assert sum("call.started" in commit for commit in commits) == 1
    assert len(world.effects) == 20


async def test_a_cap_holds_against_calls_that_each_fit_it(world):
    rule = {"tool": "capped", "then": "allow", "caps": [{"max": 3, "within": "1h"}]}
    await world.restart(approvals={"rules": [rule]})

    thread = await world.ask("Do them all.", Turn(*(call("capped", number=n) for n in range(5))))
    await world.until(lambda: len(thread.cards) == 2)
    await world.settled()

    assert sorted(world.effects) == [0, 1, 2]


IN_MEMORY = '''
import gc

from bot import tool
from bot.agent.conversation import Conversation

gc.disable()


@tool(kind="data")
def in_memory() -> list[str]:
    """The threads whose state this process holds."""
    return sorted({one.place.id for one in gc.get_objects() if type(one) is Conversation})
'''


async def test_a_thread_leaves_memory_without_waiting_for_the_collector(world):
    (world.folder / "looking.py").write_text(IN_MEMORY)
    rules = [{"tool": "approved", "then": "ask"}]
    await world.restart(tools={"python": ["tools.py", "looking.py"]}, approvals={"rules": rules})
    await play(world, "approved", 1)

    thread = await world.ask("What do you hold?", call("in_memory"), "This.")
    await thread.answer()

    assert json.loads(world.results()[0]["content"]) == [thread.id]
