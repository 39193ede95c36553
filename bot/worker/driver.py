"""Driving one conversation for as long as it has something to do.

The loop turns whatever comes next into an event, asks the rules, and commits. Slow work runs beside
it, so the inbox is still read while Claude or a tool is busy. A tool is only ever launched by the
commit that recorded its start.
"""

import asyncio

import structlog

from bot.core import events, rules, timers
from bot.core.calls import Call, Status
from bot.core.change import Bounds, Change
from bot.core.conversation import Conversation
from bot.core.events import Event
from bot.core.rules import Job
from bot.slack.letters import Scribe
from bot.store import inbox
from bot.store.conversations import HeldConversation, News, Refusal, read_event, read_state
from bot.store.database import patiently
from bot.store.queue import LEASE, Lease, LeaseLost
from bot.store.records import TooNew, Unreadable
from bot.worker.intake import take_in
from bot.worker.jobs import Jobs
from bot.worker.services import Services

log = structlog.get_logger()

_LOGGED = {"run", "call", "tool", "user", "rule", "outcome"}
_BLAME_EVENT, _BLAME_STATE = 5, 8
"""When this many workers in a row die on a conversation, its next event, then all of it, goes."""


async def drive(services: Services, lease: Lease) -> None:
    structlog.contextvars.bind_contextvars(conversation=lease.item)
    driver = _Driver(services, lease)
    try:
        await driver.run()
    except TooNew as version:
        log.warning("record.too_new", format=str(version), action="left for a newer replica")
        await driver.hand_over()
        await lease.release(lease.now() + LEASE)
    except Exception:
        await driver.hand_over()
        raise
    finally:
        driver.cancel()


class _Driver:
    def __init__(self, services: Services, lease: Lease) -> None:
        self._services, self._lease = services, lease
        self._held = HeldConversation(lease, services.settings.retention)
        self._jobs = Jobs(services, self._held)
        self._scribe = Scribe(services.words)
        limits = services.settings.limits
        self._bounds = Bounds(steps=limits.steps, context_tokens=limits.context_tokens)
        self._state = read_state(lease.item, None)
        self._tasks: dict[Job, asyncio.Task[Event]] = {}
        self._news = News(inbox=[], paused={})

    async def run(self) -> None:
        await self._open()
        while not (self._lease.leaving and not self._actions()):
            if self._lease.news.is_set():
                self._news = await self._held.news()
            self._follow_state()
            if self._news.paused != self._state.paused:
                await self._commit(events.Switched(self._news.paused))
            elif self._news.inbox:
                await self._take_next()
            elif job := next((job for job, task in self._tasks.items() if task.done()), None):
                await self._commit(self._tasks[job].result())
                del self._tasks[job]
            elif call := self._cleared():
                await self._start(call)
            elif (timers.next_at(self._state) or float("inf")) <= self._lease.now():
                await self._commit(events.Nudge())
            elif self._tasks:
                await self._wait()
            else:
                break
        wake_at = self._lease.now() if self._lease.leaving else timers.next_at(self._state)
        await self._held.release(wake_at, keep=bool(self._state.open_calls()))

    def cancel(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def hand_over(self) -> None:
        """Stop what can be stopped. An action cannot be, so its result goes to the inbox."""
        actions = self._actions()
        for task in set(self._tasks.values()) - set(actions):
            task.cancel()
        for task in actions:
            if isinstance(event := await task, events.Finished):
                await self._submit(event)

    async def _submit(self, event: events.Finished) -> None:
        database, once = self._services.database, f"finished:{event.call}:{event.attempt}"
        await patiently(lambda: inbox.submit(database, self._lease.item, event, once=once))

    async def _open(self) -> None:
        stored, self._news = await self._held.open()
        try:
            self._state = read_state(self._lease.item, stored)
            if self._lease.strikes >= _BLAME_STATE:
                raise Unreadable
        except Unreadable:
            log.error("state.set_aside")
            await self._held.set_aside(stored or "", is_state=True)
            self._state = Conversation(place=self._state.place, spoiled=True)
            await self._commit(events.Crashed("state_lost"))
        if any(c.status in (Status.RUNNING, Status.CLEARED) for c in self._state.calls.values()):
            await self._commit(events.TakenOver())
        if self._lease.strikes >= _BLAME_EVENT and self._news.inbox:
            log.error("event.set_aside", strikes=self._lease.strikes)
            await self._set_aside_next()

    async def _take_next(self) -> None:
        try:
            incoming = read_event(self._news.inbox[0])
            event = await take_in(self._services, self._held, self._state, incoming)
            await self._commit(event, consumed=True)
        except (LeaseLost, TooNew):
            raise
        except Exception:
            log.exception("event.set_aside")
            await self._set_aside_next()

    async def _set_aside_next(self) -> None:
        await self._held.set_aside(self._news.inbox[0])
        await self._commit(events.Crashed("event_lost"), consumed=True)

    def _cleared(self) -> Call | None:
        calls = (call for call in self._state.calls.values() if call.status is Status.CLEARED)
        return next((call for call in calls if not (self._lease.leaving and call.is_action)), None)

    async def _start(self, call: Call) -> None:
        refusal = await self._commit(events.Start(call.id))
        if refusal == "capped":
            await self._commit(events.Capped(call.id))
        elif refusal:
            self._lease.news.set()  # Whatever the gate saw, a fresh read will show it to the rules.
        elif (started := self._state.calls.get(call.id)) and started.status is Status.RUNNING:
            self._launch(Job("run", call.id, started.attempts))

    async def _commit(self, event: Event, *, consumed: bool = False) -> Refusal | None:
        change = rules.apply(self._state, event, self._lease.now(), self._bounds)
        refusal = await self._held.commit(change, self._scribe.letters(change), consumed=consumed)
        if refusal is None:
            self._state = change.state
            self._jobs.follow(change)
            if consumed:
                del self._news.inbox[0]
            _log(change)
        return refusal

    def _follow_state(self) -> None:
        """Begin the jobs that the state wants, and drop those that it no longer does."""
        wanted = rules.jobs(self._state)
        for job in self._tasks.keys() - set(wanted):
            self._tasks.pop(job).cancel()
        for job in wanted:
            if job.kind != "run" and job not in self._tasks:
                self._launch(job)

    def _launch(self, job: Job) -> None:
        self._tasks[job] = asyncio.create_task(self._jobs.perform(job, self._state))

    def _actions(self) -> list[asyncio.Task[Event]]:
        runs = {job.subject: task for job, task in self._tasks.items() if job.kind == "run"}
        calls = self._state.calls
        return [task for id, task in runs.items() if id in calls and calls[id].is_action]

    async def _wait(self) -> None:
        wake_at = timers.next_at(self._state)
        news = asyncio.create_task(self._lease.news.wait())
        try:
            await asyncio.wait(
                [news, *self._tasks.values()],
                timeout=wake_at and wake_at - self._lease.now(),
                return_when=asyncio.FIRST_COMPLETED,
            )
        finally:
            news.cancel()


def _log(change: Change) -> None:
    for entry in change.audits:
        log.info(entry.event, **entry.model_dump(include=_LOGGED, exclude_none=True))
