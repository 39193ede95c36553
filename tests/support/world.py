"""A real `sayso run` process and a real Redis, between the two stand-ins."""

import asyncio
import json
import shutil
import signal
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from redis.asyncio import Redis
from ruamel.yaml import YAML

from bot.store.connection.database import Database
from bot.store.connection.embedded import embedded_server, embedded_url
from bot.testing.bot_process import BotProcess
from bot.testing.claude import ClaudeStandIn
from bot.testing.harness import Harness
from bot.testing.slack import SlackStandIn
from bot.testing.thread_watcher import ThreadWatcher
from chaos.repeats import hold_only_repeats
from tests.support.forking import fork

AGENT, LEAD, LEAD2, FINANCE, CONTROLLER = "U0AGENT", "U0LEAD", "U0LEAD2", "U0FINANCE", "U0CONTROL"
BYSTANDER, GUEST, OUTSIDER, OTHER_BOT = "U0BYSTANDER", "U0GUEST", "U0OUTSIDER", "U0OTHERBOT"
SUPPORT, APPROVALS = "C0SUPPORT", "C0APPROVALS"
SECRET = "shop-secret-0123456789"
BASE = {
    "tools": {"python": ["tools.py"]},
    "approvals": {"approvers": [LEAD, LEAD2]},
    "limits": {"requests_per_person": {"max": 10_000, "within": "1m"}},
}
TAKEOVER = 15
"""Seconds within which a dead worker's thread must have been taken over."""


Bot = BotProcess


class Thread(ThreadWatcher):
    @property
    def world(self):
        return self.harness


class World(Harness):
    """The harness, with the suite's people, tools and settings. Its processes are forked."""

    def __init__(self, folder, slack, claude, redis_url):
        super().__init__(folder, slack, claude, redis_url, spawn=fork)
        self.env["SHOP_API_TOKEN"] = SECRET
        # A bot that has started its own Redis needs the chance to stop it.
        self.stop_signal = signal.SIGKILL if redis_url else signal.SIGTERM
        for tools in ("tools.py", "slow_tools.py"):
            shutil.copy(Path(__file__).with_name(tools), folder)

    def configure(self, **settings):
        """Write sayso.yaml. The keys of a section are merged into the usual ones."""
        merged = BASE | settings
        merged |= {key: BASE[key] | settings[key] for key in BASE.keys() & settings.keys()}
        YAML().dump(json.loads(json.dumps(merged)), self.folder / "sayso.yaml")

    async def start(self, *options, **settings):
        if settings or not (self.folder / "sayso.yaml").exists():
            self.configure(**settings)
        return await self.start_bot(*options)

    async def restart(self, how=signal.SIGKILL, **settings):
        await self.bot.stop(how)
        return await self.start(**settings)

    async def ask(self, text, *steps, user=AGENT, channel=SUPPORT, **extra):
        """Script Claude's next turns, and mention the bot in a new thread."""
        self.claude.script(*steps)
        return await Thread.begin(self, text, user, channel, **extra)

    async def click(self, user, card, label="Approve", **options):
        assert await self.slack.click(user, card, card.button(label) or label, **options)

    def withhold_status(self, threads=1):
        """The next threads get no status, so their live message is not held back."""
        self.slack.fail("assistant.threads.setStatus", error="channel_not_found", times=threads)

    async def told_privately(self, user, text):
        def find():
            return [e for e in self.slack.ephemerals if e.user == user and text in e.plain]

        return (await self.until(find))[-1]

    async def posted(self, channel, text):
        def find():
            return next((m for m in self.slack.messages(channel) if text in m.plain), None)

        return await self.until(find)

    async def home(self, user, text=""):
        """Open their App Home, and wait until it has this text."""
        await self.slack.open_home(user)
        await self.until(lambda: (view := self.slack.home(user)) and text in view.plain)
        return self.slack.home(user)

    async def card_says(self, card, text, timeout=10):
        await self.until(lambda: text in card.plain, timeout)

    @property
    def effects(self):
        path = self.folder / "effects.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def dial(self, name, value):
        """Set a value that the test tools read."""
        draft = self.folder / "dial.new"
        draft.write_text(json.dumps(value))
        draft.rename(self.folder / f"{name}.dial")

    def results(self, request=-1):
        """The `tool_result`s that a request to Claude ends with."""
        blocks = self.claude.requests[request]["messages"][-1]["content"]
        return [block for block in blocks if block["type"] == "tool_result"]

    def told(self, request=-1):
        """The text of a request's last message, without its results."""
        blocks = self.claude.requests[request]["messages"][-1]["content"]
        return "\n".join(block["text"] for block in blocks if block["type"] == "text")

    @property
    def _store_url(self):
        return self.redis_url or embedded_url(self.folder / ".sayso")

    @asynccontextmanager
    async def redis(self):
        async with Redis.from_url(self._store_url, decode_responses=True) as client:
            yield client

    async def eventually(self, check, timeout=10):
        """Poll an async check, for conditions that only Redis can tell."""
        async with asyncio.timeout(timeout):
            while not (value := await check()):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return value

    async def settled(self):
        """Wait until nothing is being worked on or delivered."""

        async def idle():
            async with self.redis() as redis, redis.pipeline() as step:
                step.time().exists("{sayso}:work:leases").zrange("{sayso}:post:due", 0, -1)
                step.zrange("{sayso}:work:due", 0, 0, withscores=True)
                (seconds, micros), busy, outboxes, first = await step.execute()
            is_due = first and first[0][1] <= seconds * 1000 + micros / 1000
            return not (busy or is_due) and await hold_only_repeats(database, outboxes)

        database = Database(self._store_url, "sayso")
        try:
            await self.eventually(idle, TAKEOVER)
        finally:
            await database.close()

    async def audit(self):
        async with self.redis() as redis, redis.pipeline() as step:
            step.xrange("{sayso}:audit:log").lrange("{sayso}:audit:unsealed", 0, -1)
            sealed, unsealed = await step.execute()
        return [json.loads(text) for text in [row["entry"] for _, row in sealed] + unsealed]

    async def audited(self, event):
        return [entry for entry in await self.audit() if entry["event"] == event]

    def check(self):
        """What must hold after every test."""
        assert self.violations == []
        assert self.slack.unfurls == []
        crashes = ("job.crashed", "loop.crashed", "observer.crashed", "lease.abandoned")
        assert [e for bot in self.bots for e in bot.logged(*crashes)] == []

    def reset(self):
        """Forget one test, so that the next can share the bot."""
        self.claude.reset()
        self.slack.clear_faults()
        for record in (self.slack.violations, self.slack.ephemerals, self.slack.calls):
            record.clear()
        self.slack.pings.clear()
        self.slack.unfurls.clear()
        for path in [*self.folder.glob("*.dial"), *self.folder.glob("effects.jsonl")]:
            path.unlink()


@asynccontextmanager
async def new_world(folder, *, embedded=False):
    async with AsyncExitStack() as stack:
        slack = SlackStandIn(retry_delays=(3, 3, 3))
        _populate(slack)
        url = None if embedded else await stack.enter_async_context(embedded_server(folder / "db"))
        world = await stack.enter_async_context(World(folder, slack, ClaudeStandIn(), url))
        stack.callback(world.dial, "release", True)
        yield world


def _populate(slack):
    names = {
        AGENT: "Support agent",
        LEAD: "Support lead",
        LEAD2: "Second lead",
        FINANCE: "Finance",
        CONTROLLER: "Controller",
        BYSTANDER: "지원팀 동료",
    }
    for id, name in names.items():
        slack.add_user(id, name, email=f"{id[2:].lower()}@shop.example")
    slack.add_user(GUEST, "Guest", guest=True)
    slack.add_user(OUTSIDER, "Supplier", outsider=True)
    slack.add_user(OTHER_BOT, "Other bot", bot=True)
    slack.add_channel(SUPPORT, "support")
    slack.add_channel(APPROVALS, "approvals")
    slack.add_group("S0LEADS", "support-leads", [LEAD, LEAD2])
    slack.add_group("S0FINANCE", "finance", [FINANCE, CONTROLLER])
