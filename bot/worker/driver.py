"""Driving one conversation for as long as it has something to do.

Slow work runs beside the loop, so the inbox is still read while Claude or a tool is busy.
"""

import asyncio
import math
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import structlog

from bot.agent import agent_rules
from bot.agent.agent_events import Crashed
from bot.agent.agent_rules import AgentJob, Event, Job
from bot.agent.conversation import Conversation
from bot.base.place import Place
from bot.gate import timers
from bot.gate.calls import Call
from bot.gate.gate_events import Finished, PauseChanged, TakenOver
from bot.gate.gate_rules import RunCall
from bot.gate.transitions import Stage
from bot.store.connection.database import retry_until_available
from bot.store.conversations.held import HeldConversation, Release
from bot.store.conversations.inbox import Inbox
from bot.store.conversations.news import FirstRead, News
from bot.store.queue import waking
from bot.store.queue.lease import Lease
from bot.store.records.formats import TooNew, Unreadable
from bot.worker.engine import Input
from bot.worker.engines import Engines
from bot.worker.helper_agents import HelperAgents
from bot.worker.inbox.inbox_events import Intake
from bot.worker.inbox.inbox_reader import InboxReader
from bot.worker.jobs.context import JobContext
from bot.worker.progress_timer import ProgressTimer
from bot.worker.toolsets.toolbox import Toolbox

log = structlog.get_logger()

# When this many workers in a row die on a conversation, its next event goes, and then all of it.
_BLAME_EVENT = 5
_BLAME_STATE = 8


@dataclass(frozen=True)
class Drivers:
    hold: Callable[[Lease], HeldConversation]
    engines: Engines
    intake: Intake
    toolbox: Toolbox
    shows_status: Callable[[Place], bool]

    async def drive(self, lease: Lease, first: FirstRead | None) -> None:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(conversation=lease.item)
        held = self.hold(lease)
        first = first or await held.first_read()
        try:
            state = await _open(held, lease, first)
            await _Driver(self, lease, held, state, first.news).run()
        except TooNew as version:
            log.warning("record.too_new", format=str(version), action="left for a newer replica")
            await lease.release(lease.now() + waking.LEASE)


async def _open(held: HeldConversation, lease: Lease, first: FirstRead) -> Conversation | None:
    """None if the state has had to be set aside. Raises `TooNew`."""
    try:
        state = held.open(first)
        if lease.crash_count < _BLAME_STATE:
            return state
    except Unreadable:
        pass
    log.error("state.set_aside")
    await held.set_state_aside(first)
    return None


class _Driver:
    def __init__(
        self,
        parts: Drivers,
        lease: Lease,
        held: HeldConversation,
        state: Conversation | None,
        news: News,
    ) -> None:
        self._lease = lease
        self._held = held
        self._state_is_lost = state is None
        place = Place.of(lease.item)
        if state is None:
            state = Conversation.at(place)
            state.needs_rollover = True
        context = JobContext(
            lease=lease,
            toolset=partial(parts.toolbox.toolset_for, place),
            history=held.history,
            files=held.history,
            run_helper=HelperAgents(parts.engines, parts.toolbox, lease, held).run,
        )
        # In a cycle, the transcript would stay in memory until the next garbage collection.
        driver = weakref.proxy(self)
        self._engine = parts.engines.new(state, context, held, lambda: driver._inbox.caught_up_to)
        self._inbox = InboxReader(self._engine, parts.intake, held, context, news)
        self._shows_status = partial(parts.shows_status, place)
        self._progress = ProgressTimer(lease.now())

    async def run(self) -> None:
        try:
            await self._recover()
            await self._loop()
            await self._release()
        except Exception:
            await self._hand_over()
            raise
        finally:
            await self._engine.jobs.drop_all_but()

    async def _recover(self) -> None:
        """From whatever became of the last worker."""
        engine = self._engine
        if self._state_is_lost:
            await engine.apply(Input(Crashed("state_lost")))
        if engine.state.gate.calls_at(Stage.RUNNING, Stage.CLEARED):
            await self._held.helper_calls.end_open_calls()
            await engine.apply(Input(TakenOver()))
        if self._lease.crash_count >= _BLAME_EVENT and self._inbox.has_events:
            log.error("event.set_aside", strikes=self._lease.crash_count)
            await self._inbox.set_next_aside()

    async def _loop(self) -> None:
        engine = self._engine
        inbox = self._inbox
        lease = self._lease
        while not lease.leaving or self._unrepeatable():
            if lease.news.is_set():
                await inbox.read_news()
            elif inbox.paused != engine.state.gate.paused:
                await engine.apply(Input(PauseChanged(inbox.paused)))
            elif inbox.next_at <= lease.now():
                await inbox.take_next()
                await engine.jobs.drop_all_but(self._wanted_jobs(engine.state))  # As after Stop.
            elif await engine.step(self._wanted_jobs, self._may_start):
                pass
            elif (wake_at := self._wake_at()) <= lease.now():
                await self._fire_timers(wake_at)
            elif not engine.jobs:
                break
            elif self._progress.next_at <= lease.now():
                await self._show_progress()
            else:
                await self._wait(min(wake_at, self._progress.next_at, engine.commit_at))

    def _wanted_jobs(self, state: Conversation) -> list[Job]:
        jobs = agent_rules.jobs(state)
        if self._lease.beyond_limit:
            return [job for job in jobs if not isinstance(job, AgentJob)]
        return jobs

    def _may_start(self, call: Call) -> bool:
        if self._inbox.has_events:
            return False
        return not (self._lease.leaving and call.runs_once)

    def _wake_at(self) -> float:
        if self._inbox.has_events:  # No timer fires ahead of an event that was stored before it.
            return self._inbox.next_at
        return timers.next_at(self._engine.state.gate) or math.inf

    async def _fire_timers(self, due_at: float) -> None:
        if due_at <= self._inbox.caught_up_to:
            await self._engine.apply()
        else:
            self._lease.news.set()  # A click that beat the timer may not have been read yet.

    async def _show_progress(self) -> None:
        if self._progress.fire(self._lease.now(), shows_status=self._shows_status()):
            await self._engine.apply(Input(self._engine.jobs.progress))

    async def _wait(self, until: float) -> None:
        waits = [
            asyncio.create_task(self._lease.news.wait()),
            asyncio.create_task(self._engine.jobs.one_finishes()),
        ]
        try:
            timeout = until - self._lease.now()
            await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()

    async def _release(self) -> None:
        engine = self._engine
        await engine.jobs.drop_all_but()
        had_changes = engine.commit_at != math.inf
        if await engine.commit(self._terms_of_release()):
            return
        if had_changes:  # They were committed one by one, and may have come out otherwise.
            await self._held.release(Release(self._lease.now(), keep=True))
        else:
            await self._held.release(self._terms_of_release())

    def _terms_of_release(self) -> Release:
        state = self._engine.state
        has_work_left = bool(agent_rules.jobs(state)) and not self._inbox.has_events
        wake_at = self._lease.now() if self._lease.leaving or has_work_left else self._wake_at()
        keep = bool(state.gate.open_calls() or state.gate.open_grants())
        return Release(None if wake_at == math.inf else wake_at, keep)

    def _unrepeatable(self) -> list[RunCall]:
        """The tools that are running, and that no other worker could run again."""
        once = {call.id for call in self._engine.state.gate.open_calls() if call.runs_once}
        runs = (job for job in self._engine.jobs if isinstance(job, RunCall))
        return [run for run in runs if run.call in once]

    async def _hand_over(self) -> None:
        """Stop what can be stopped. An action cannot be, so its result goes to the inbox."""
        engine = self._engine
        actions = engine.actions_under_way()
        running = [job for job in engine.jobs if isinstance(job, RunCall) and job.call in actions]
        await engine.jobs.drop_all_but(running)
        for result in engine.unsaved_results:
            if result.call in actions:
                await self._forward(result)
        await asyncio.gather(*map(self._forward_when_done, engine.jobs.results_to_come()))

    async def _forward_when_done(self, action: Awaitable[Event]) -> None:
        if isinstance(result := await action, Finished):
            await self._forward(result)

    async def _forward(self, result: Finished) -> None:
        inbox = Inbox(self._lease.database)
        once = f"finished:{result.call}:{result.attempt}:{result.resends}"
        await retry_until_available(partial(inbox.submit, self._lease.item, result, once=once))
