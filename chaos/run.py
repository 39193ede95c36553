"""One run: set the stage, play the conversations while the faults strike, and judge.

The seed fixes each conversation's plot and the order of the faults. It cannot fix how processes
interleave, so two runs with one seed are alike but not identical.
"""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from random import Random

from bot.playground.claude import ClaudeStandIn
from bot.playground.loopback import listening
from chaos.bank import Bank
from chaos.faults import BotFaults, RedisFaults, inflict
from chaos.fleet import Fleet
from chaos.model import Model
from chaos.people import PLOTS, Conversation
from chaos.record import Record
from chaos.servers import eventually
from chaos.store import AUDIT_KEY, Store, open_store
from chaos.verdict import judge
from chaos.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    conversations: int = 1_000
    at_once: int = 40
    replicas: int = 3
    sentinels: int = 3
    plots: tuple[str, ...] = tuple(PLOTS)
    bot_faults: tuple[str, ...] = (
        *("kill", "kill_after_effect", "drop_sockets"),
        *("freeze", "freeze_before_start", "freeze_after_effect"),
    )
    redis_faults: tuple[str, ...] = ("restart_primary", "restart_replica", "fail_over", "depose")
    repeat_faults: bool = True
    calm: float = 20
    """The longest pause between two Redis faults. Bots get a fifth of it."""
    fault_rate: float = 0.02
    """The chance of each kind of fault, on each request to Slack or Claude."""
    patience: float = 180
    """Seconds for which people wait for an ending."""
    launcher: tuple[str, ...] = ("bot",)
    """What follows `python -m` to start the bot."""

    def dice(self, purpose):
        return Random(f"{self.seed}:{purpose}")


@dataclass
class Stage:
    plan: Plan
    record: Record
    slack: Workspace
    claude: ClaudeStandIn
    bank: Bank
    store: Store
    fleet: Fleet
    over: asyncio.Future = field(default_factory=asyncio.Future)
    """Done when the last conversation is."""


async def run(plan, folder):
    """Returns the verdict, and how often each fault struck. Logs and data go in `folder`."""
    async with _set_stage(plan, folder) as stage:
        async with asyncio.TaskGroup() as group:
            group.create_task(_converse(stage))

            def again():
                return plan.repeat_faults and not stage.over.done()

            for kind, names, calm in (
                (BotFaults, plan.bot_faults, plan.calm / 5),
                (RedisFaults, plan.redis_faults, plan.calm),
            ):
                dice = plan.dice(kind.__name__)
                group.create_task(inflict(kind(stage, dice), names, dice, calm, again))
        with suppress(TimeoutError):  # Whatever is stuck shows in the verdict.
            await eventually(stage.store.is_idle, plan.patience)
        return await judge(stage), stage.record.faults


async def _converse(stage):
    plan, orders = stage.plan, iter(range(stage.plan.conversations))

    async def one_after_another():
        for order in orders:
            await Conversation(stage, order, plan.dice(order)).play(plan.patience)

    await asyncio.gather(*(one_after_another() for _ in range(plan.at_once)))
    stage.over.set_result(None)


@asynccontextmanager
async def _set_stage(plan, folder):
    record = Record()
    bank, model = Bank(record), Model(record, plan.dice("claude"), plan.fault_rate)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        slack = await enter(Workspace(record, plan.dice("slack"), plan.fault_rate))
        claude = await enter(ClaudeStandIn(default=model.turn))
        store = await enter(open_store(folder / "redis", plan.sentinels))
        environment = {
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "SLACK_API_URL": slack.api_url,
            "ANTHROPIC_API_KEY": claude.api_key,
            "ANTHROPIC_BASE_URL": claude.base_url,
            "REDIS_URL": store.url,
            "SAYSO_AUDIT_KEY": AUDIT_KEY,
            "BANK_URL": await enter(listening(bank.app)),
        }
        fleet = Fleet(folder, environment, plan.launcher)
        stack.push_async_callback(fleet.stop)
        async with asyncio.TaskGroup() as group:
            for _ in range(plan.replicas):
                group.create_task(fleet.add())
        yield Stage(plan, record, slack, claude, bank, store, fleet)
