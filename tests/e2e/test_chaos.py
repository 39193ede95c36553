"""A short `make chaos`, and the proof that it fails when a safeguard is taken away."""

import asyncio
from dataclasses import replace

import pytest

from chaos.run import Plan, run

SHORT = Plan(
    conversations=24,
    at_once=3,
    replicas=2,
    sentinels=1,
    bot_faults=("kill_after_effect", "freeze_before_start", "drop_sockets"),
    redis_faults=("restart_primary", "depose"),
    repeat_faults=False,
    calm=2,
    fault_rate=0.03,
    patience=60,
)
ONE_REFUND = replace(
    SHORT, conversations=1, plots=("approve",), redis_faults=(), calm=0, fault_rate=0
)


def without(safeguard, fault, replicas):
    launcher = ("tests.support.sabotage", safeguard)
    return replace(ONE_REFUND, launcher=launcher, bot_faults=(fault,), replicas=replicas)


PLANS = {
    "sound": SHORT,
    "unfenced": without("fencing", "freeze_before_start", replicas=2),
    "unrecorded": without("started", "kill_after_effect", replicas=1),
}


@pytest.fixture(scope="module")
async def runs(tmp_path_factory):
    """They mostly wait for leases to end, so they do it side by side."""
    tasks = {
        name: asyncio.create_task(run(plan, tmp_path_factory.mktemp(name)))
        for name, plan in PLANS.items()
    }
    yield tasks
    for task in tasks.values():
        task.cancel()
    await asyncio.gather(*tasks.values(), return_exceptions=True)


@pytest.mark.parametrize("name", ["unfenced", "unrecorded"])
async def test_without_a_safeguard_an_action_runs_twice_and_is_caught(runs, name):
    verdict, _ = await runs[name]
    assert len(verdict.broken["actions run twice"]) == 1


async def test_every_invariant_holds_through_a_short_run(runs):
    verdict, faults = await runs["sound"]
    assert verdict.broken == {}
    assert verdict.figures["conversations"] == SHORT.conversations
    assert {name.split()[0] for name in faults} == {
        *("bot", "sockets", "redis", "sentinel", "slack", "claude", "event", "racing")
    }
