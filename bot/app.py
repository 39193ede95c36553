"""Wiring: from a project's files to a running bot, and back down again."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

import aiohttp
import structlog

from bot.claude.client import Claude
from bot.config.environment import Environment
from bot.config.project import Project
from bot.config.settings import Settings
from bot.policy.rules import Policy
from bot.slack.api import SlackApi
from bot.slack.audience import could_approve
from bot.slack.courier import Courier
from bot.slack.home import AppHome
from bot.slack.listeners import Listeners
from bot.slack.people import Directory
from bot.slack.presence import Presence
from bot.slack.socket import socket_mode
from bot.store import workspace
from bot.store.audit import AuditLog
from bot.store.opening import audit_key, open_database
from bot.store.queue import Queue, relay_bell
from bot.store.usage import Meter
from bot.telemetry import logs
from bot.words import Words
from bot.worker import chores
from bot.worker.assembly import assemble
from bot.worker.driver import drive
from bot.worker.services import Services
from bot.worker.toolbox import Toolbox

log = structlog.get_logger()

_MAILBOXES = 64
_DRAIN_MARGIN = 10.0
_LAST_DELIVERIES = 0.3


async def run(project: Project) -> None:
    """Serve until SIGINT or SIGTERM. Raises `SetupError` for anything wrong at start-up."""
    environment = Environment.load(project.folder)
    logs.configure(environment.secrets)
    _, app_token, _ = environment.require("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "ANTHROPIC_API_KEY")
    async with AsyncExitStack() as stack:
        assembly = await stack.enter_async_context(assemble(project, environment))
        tools, warnings = assembly.tools, assembly.warnings
        services = await _connect(stack, project.settings, environment, tools)
        audit = AuditLog(services.database, audit_key(environment))
        if not audit.keyed:
            warnings.append("SAYSO_AUDIT_KEY is not set, so the audit log is not tamper-evident.")
        for warning in warnings + await approver_warnings(services.policy, services.directory):
            log.warning("config.warning", problem=warning)
        await _serve(services, audit, app_token)


async def approver_warnings(policy: Policy, directory: Directory) -> list[str]:
    """What can only be found wrong by asking Slack."""
    warnings = []
    for label, rule in [("`approvals`", None), *policy.labelled()]:
        terms = policy.terms(rule)
        inherited = rule and not rule.model_fields_set & {"approvers", "votes", "escalate"}
        if not terms.approvers or inherited or (rule and rule.then == "deny"):
            continue
        roster = await directory.roster(terms.approvers_when(escalated=True))
        warnings += [
            f"{label} names {entry}, which Slack does not know." for entry in roster.unknown
        ]
        if not roster.certain:
            warnings.append(f"The approvers of {label} could not be looked up. Check the scopes.")
        if not await could_approve(directory, roster, terms.votes, barred=set()):
            warnings.append(
                f"Nobody could satisfy {label}: it needs {terms.votes} different full members "
                "among its approvers."
            )
    return warnings


async def _connect(
    stack: AsyncExitStack, settings: Settings, environment: Environment, tools: Toolbox
) -> Services:
    bot_token, api_key = environment.require("SLACK_BOT_TOKEN", "ANTHROPIC_API_KEY")
    database = await stack.enter_async_context(open_database(environment, settings.namespace))
    http = await stack.enter_async_context(aiohttp.ClientSession())
    slack = SlackApi(bot_token, environment.slack_api_url, http)
    identity = await slack.identify()
    await workspace.bind(database, f"{identity.team}/{identity.user}")
    claude = Claude(api_key, environment.get("ANTHROPIC_BASE_URL"))
    stack.push_async_callback(claude.close)
    return Services(
        settings=settings,
        secrets=environment.secrets,
        words=Words(settings.language),
        tools=tools,
        policy=Policy(settings.approvals),
        claude=claude,
        database=database,
        meter=Meter(database, settings.budgets),
        slack=slack,
        identity=identity,
        directory=Directory(slack, identity, settings.teams),
    )


async def _serve(services: Services, audit: AuditLog, app_token: str) -> None:
    database, slack, identity = services.database, services.slack, services.identity
    work, post = Queue(database, database.keys.work), Queue(database, database.keys.post)
    home = AppHome(database, services.directory, services.policy, services.words)
    courier = Courier(slack, identity, Presence(slack, agent=services.settings.slack.agent), home)
    listeners = Listeners(
        slack,
        identity,
        database,
        services.directory,
        services.tools,
        services.words,
        services.settings.access,
    )
    loops = {
        "work": partial(
            work.serve, partial(drive, services), services.settings.limits.conversations
        ),
        "post": partial(post.serve, courier.empty, _MAILBOXES),
        "bell": partial(relay_bell, database, [work, post]),
        "seal": partial(chores.seal_audit_log, services, audit),
        "trim": partial(chores.trim_audit_log, services, audit),
        "pins": partial(chores.keep_pins, services),
    }
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    tasks = {name: asyncio.create_task(_supervise(name, loop)) for name, loop in loops.items()}
    try:
        async with socket_mode(listeners.build_app(), slack, app_token):
            log.info("bot.ready", tools=len(services.tools), redis=database.address)
            await stop.wait()
        log.info("bot.draining")
        stop.clear()
        longest = max(tool.timeout for tool in services.tools.values())
        await _drain(work, tasks["work"], stop, longest + _DRAIN_MARGIN)
        await asyncio.sleep(_LAST_DELIVERIES)
        await _drain(post, tasks["post"], stop, _DRAIN_MARGIN)
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)
    log.info("bot.stopped")


async def _drain(queue: Queue, task: asyncio.Task[None], stop: asyncio.Event, limit: float) -> None:
    """Wait for what a queue has in hand, unless a second signal says not to."""
    queue.close()
    impatience = asyncio.create_task(stop.wait())
    await asyncio.wait([task, impatience], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
    impatience.cancel()


async def _supervise(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await loop()
        except Exception:
            log.exception("loop.crashed", loop=name)
            await asyncio.sleep(1)
