"""Driving one conversation for as long as it has something to do.

Slow work runs beside the loop, so the inbox is still read while Claude or a tool is busy.
"""

import asyncio
import math
from typing import Any

import structlog

from bot.core import events, timers
from bot.core.calls import Status
from bot.core.change import Change
from bot.core.conversation import Conversation, Mention
from bot.core.events import Event
from bot.slack.letters import Scribe
from bot.store import inbox
from bot.store.conversations import HeldConversation, News, Refusal, read_event, read_state
from bot.store.database import patiently
from bot.store.queue import LEASE, Lease, LeaseLost
from bot.store.records import TooNew, Unreadable
from bot.worker import admission
from bot.worker.engine import Engine
from bot.worker.intake import take_in
from bot.worker.jobs import Jobs
from bot.worker.services import Services

log = structlog.get_logger()

_BLAME_EVENT, _BLAME_STATE = 5, 8
"""When this many workers in a row die on a conversation, its next event, then all of it, goes."""
_FIRST_PROGRESS, _SOONEST_PROGRESS, _SLOWEST_PROGRESS = 2.0, 3.0, 15.0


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


class _Driver(Engine):
    def __init__(self, services: Services, lease: Lease) -> None:
        held = HeldConversation(lease, services.settings.retention, services.meter)
        state = read_state(lease.item, None)
        jobs = Jobs(services, held, held, lambda: services.tools.kit_for(state.place))
        super().__init__(services, held, jobs, state)
        self._lease = lease
        self._scribe = Scribe(services.words, agent=services.settings.slack.agent)
        self._news = News(inbox=[], paused={})

    async def store(self, change: Change, **options: Any) -> Refusal | None:
        return await self.held.commit(change, self._scribe.letters(change), **options)

    async def run(self) -> None:
        await self._open()
        lease = self._lease
        began = lease.now()
        progress_at = began + _FIRST_PROGRESS
        while not (lease.leaving and not self._actions()):
            if lease.news.is_set():
                self._news = await self.held.news()
            self.follow_state()
            wake_at = timers.next_at(self.state) or math.inf
            if self._news.paused != self.state.paused:
                await self.commit(events.Switched(self._news.paused))
            elif self._news.inbox:
                await self._take_next()
            elif await self.step():
                continue
            elif wake_at <= lease.now():
                await self.commit(events.Nudge())
            elif not self.tasks:
                break
            elif progress_at <= lease.now():
                await self.commit(events.Progress("".join(self.jobs.draft)))
                # The longer it has taken, the less often it is worth saying so.
                pause = max((lease.now() - began) / 10, _SOONEST_PROGRESS)
                progress_at = lease.now() + min(pause, _SLOWEST_PROGRESS)
            else:
                await self._wait(min(wake_at, progress_at) - lease.now())
        until = lease.now() if lease.leaving else timers.next_at(self.state)
        await self.held.release(until, keep=bool(self.state.open_calls()))

    async def hand_over(self) -> None:
        """Stop what can be stopped. An action cannot be, so its result goes to the inbox."""
        actions = self._actions()
        for task in set(self.tasks.values()) - set(actions):
            task.cancel()
        await asyncio.gather(*map(self._forward, actions))

    async def _forward(self, action: asyncio.Task[Event]) -> None:
        if isinstance(event := await action, events.Finished):
            database, once = self.services.database, f"finished:{event.call}:{event.attempt}"
            await patiently(lambda: inbox.submit(database, self._lease.item, event, once=once))

    async def _open(self) -> None:
        stored, self._news = await self.held.open()
        try:
            self.state = read_state(self._lease.item, stored)
            if self._lease.strikes >= _BLAME_STATE:
                raise Unreadable
        except Unreadable:
            log.error("state.set_aside")
            await self.held.set_aside(stored or "", is_state=True)
            self.state = Conversation(place=self.state.place, spoiled=True)
            await self.commit(events.Crashed("state_lost"))
        if any(c.status in (Status.RUNNING, Status.CLEARED) for c in self.state.calls.values()):
            await self.commit(events.TakenOver())
        if self._lease.strikes >= _BLAME_EVENT and self._news.inbox:
            log.error("event.set_aside", strikes=self._lease.strikes)
            await self._set_aside_next()

    async def _take_next(self) -> None:
        settings = self.services.settings
        try:
            incoming = read_event(self._news.inbox[0])
            event = await take_in(self.services, self.held, self.state, incoming)
            toll = admission.toll(settings, event) if isinstance(event, Mention) else None
            if await self.commit(event, consumed=True, toll=toll) and isinstance(event, Mention):
                await self.commit(admission.over_the_rate(settings, event), consumed=True)
        except (LeaseLost, TooNew):
            raise
        except Exception:
            log.exception("event.set_aside")
            await self._set_aside_next()

    async def _set_aside_next(self) -> None:
        await self.held.set_aside(self._news.inbox[0])
        await self.commit(events.Crashed("event_lost"), consumed=True)

    def _actions(self) -> list[asyncio.Task[Event]]:
        runs = {job.subject: task for job, task in self.tasks.items() if job.kind == "run"}
        calls = self.state.calls
        return [task for id, task in runs.items() if id in calls and calls[id].is_action]

    async def _wait(self, seconds: float) -> None:
        news = asyncio.create_task(self._lease.news.wait())
        try:
            waited = [news, *self.tasks.values()]
            await asyncio.wait(waited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            news.cancel()
