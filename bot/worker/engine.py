"""The loop's moving parts: apply an event, commit it, and keep the state's jobs going.

A tool is only ever launched by the commit that recorded its start.
"""

import asyncio
from abc import ABC, abstractmethod
from typing import Any

import structlog

from bot.core import events, rules
from bot.core.calls import Status
from bot.core.change import Bounds, Change
from bot.core.conversation import Conversation
from bot.core.events import Event
from bot.core.rules import Job
from bot.store.conversations import HeldConversation, Refusal
from bot.worker.jobs import Jobs
from bot.worker.services import Services

log = structlog.get_logger()


class Engine(ABC):
    def __init__(
        self, services: Services, held: HeldConversation, jobs: Jobs, state: Conversation
    ) -> None:
        self.services, self.held, self.jobs, self.state = services, held, jobs, state
        self.tasks: dict[Job, asyncio.Task[Event]] = {}
        limits = services.settings.limits
        self._bounds = Bounds(limits.steps, limits.context_tokens, limits.waits)

    @abstractmethod
    async def store(self, change: Change, **options: Any) -> Refusal | None:
        """Make a change durable, or say why the gate refused it."""

    async def commit(self, event: Event, **options: Any) -> Refusal | None:
        change = rules.apply(self.state, event, self.held.lease.now(), self._bounds)
        refusal = await self.store(change, **options)
        if refusal is None:
            self.state = change.state
            self.jobs.follow(change)
            self._report(change)
        return refusal

    def follow_state(self) -> None:
        """Begin the jobs that the state wants, and drop those that it no longer does."""
        wanted = rules.jobs(self.state)
        for job in self.tasks.keys() - set(wanted):
            self.tasks.pop(job).cancel()
        for job in wanted:
            if job.kind != "run" and job not in self.tasks:
                self._launch(job)

    async def step(self) -> bool:
        """Commit a finished job's event, or else start a call. Returns whether it did either."""
        for job, task in self.tasks.items():
            if task.done():
                await self.commit(task.result())
                del self.tasks[job]
                return True
        for call in self.state.calls.values():
            if call.status is Status.CLEARED and not (self.held.lease.leaving and call.is_action):
                await self._start(call.id)
                return True
        return False

    def cancel(self) -> None:
        for task in self.tasks.values():
            task.cancel()

    async def _start(self, id: str) -> None:
        refusal = await self.commit(events.Start(id))
        if refusal == "capped":
            await self.commit(events.Capped(id))
        elif refusal:
            self.held.lease.news.set()  # A fresh read will show the rules what the gate saw.
        elif (call := self.state.calls.get(id)) and call.status is Status.RUNNING:
            self._launch(Job("run", id, call.attempts))

    def _report(self, change: Change) -> None:
        for observe in self.services.observers:
            try:
                observe(change)
            except Exception:  # The change is stored, and its caller must learn that it is.
                log.exception("observer.crashed")

    def _launch(self, job: Job) -> None:
        self.tasks[job] = asyncio.create_task(self.jobs.perform(job, self.state))
