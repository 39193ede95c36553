"""Doing what a state is waiting on. Each job ends in an event, whatever goes wrong."""

import time
from dataclasses import asdict, replace

import structlog

from bot.claude.client import Pin
from bot.core import briefing, events
from bot.core.base import Json
from bot.core.calls import Call, Outcome, Status
from bot.core.change import Change
from bot.core.conversation import Conversation, Speech
from bot.core.events import Event, Problem
from bot.core.rules import Job
from bot.slack.thread import ThreadReader
from bot.store import workspace
from bot.store.conversations import HeldConversation
from bot.store.database import patiently
from bot.store.records import Unreadable
from bot.tools import running
from bot.worker.builtins import Inside
from bot.worker.inspection import Inspector
from bot.worker.services import Services

log = structlog.get_logger()


class Jobs:
    def __init__(self, services: Services, held: HeldConversation) -> None:
        self._services, self._held = services, held
        self._transcript: list[Json] | None = None

    def follow(self, change: Change) -> None:
        """Keep our copy of the transcript in step with a change that has been committed."""
        if change.fresh_transcript:
            self._transcript = []
        if self._transcript is not None:
            self._transcript += change.messages

    async def perform(self, job: Job, state: Conversation) -> Event:
        structlog.contextvars.bind_contextvars(run=state.run.id)
        try:
            return await self._perform(job, state)
        except Exception:
            log.exception("job.crashed", job=job.kind)
            return self._after_crash(job, state)

    async def _perform(self, job: Job, state: Conversation) -> Event:
        inspector = Inspector(self._services, state)
        match job.kind:
            case "read":
                return await self._read(state)
            case "recall":
                return events.Recalled(await self._held.journal(), self._services.pin.id)
            case "think":
                return await self._think(state)
            case "check":
                finding = await inspector.examine(state.calls[job.subject])
                return events.Checked(job.subject, job.version, finding)
            case "run":
                call = state.calls[job.subject]
                return _finished(call, await self._run(inspector, call))
            case "verify":
                happened = await _verify(inspector, state.calls[job.subject])
                return events.Verified(job.subject, happened)

    def _after_crash(self, job: Job, state: Conversation) -> Event:
        text = "The bot had a fault of its own."
        match job.kind:
            case "read":
                raw = state.mentions[0]
                said = self._services.secrets.scrub(str(raw.message.get("text")))
                speech = Speech(user=raw.user, name=raw.user, ts=raw.ts, text=said, request=True)
                return events.Heard([speech], self._services.pin.id, gap=True)
            case "recall" | "think":
                return events.Crashed("run_crashed")
            case "check":
                problem = Problem(Status.FAILED, "crashed", f"{text} The call did not run.")
                return events.Checked(job.subject, job.version, problem)
            case "run":
                call = state.calls[job.subject]
                status = Status.UNKNOWN if call.is_action else Status.FAILED
                return _finished(call, Outcome(status=status, text=text))
            case "verify":
                return events.Verified(job.subject, None)

    async def _read(self, state: Conversation) -> Event:
        services = self._services
        reader = ThreadReader(services.slack, services.identity, services.directory)
        speeches, gap = await reader.read(state.place, state.mentions[0], state.read_up_to)
        for speech in speeches:
            speech.text = services.secrets.scrub(speech.text)
        return events.Heard(speeches, services.pin.id, gap)

    async def _think(self, state: Conversation) -> Event:
        try:
            if self._transcript is None:
                self._transcript = await self._held.transcript()
            pin = await self._pin(state.pin or "")
        except Unreadable:
            log.warning("transcript.unreadable")
            return events.NoReply("rejected")
        reply = await self._services.claude.turn(pin, self._transcript)
        if isinstance(reply, events.NoReply):
            return reply
        uses = [block for block in reply.content if block["type"] == "tool_use"]
        leaky = [use["id"] for use in uses if self._services.secrets.found_in(use["input"])]
        return replace(reply, unfit=reply.unfit | dict.fromkeys(leaky, briefing.HOLDS_SECRET))

    async def _pin(self, id: str) -> Pin:
        """Raises `Unreadable`."""
        if id == self._services.pin.id:
            return self._services.pin
        stored = await patiently(lambda: workspace.load_pin(self._services.database, id))
        try:
            return Pin.model_validate_json(stored or "")
        except ValueError:
            raise Unreadable from None

    async def _run(self, inspector: Inspector, call: Call) -> Outcome:
        resolved = inspector.resolve(call)
        if isinstance(resolved, Problem):
            return Outcome(status=Status.FAILED, text=resolved.text)
        (tool, arguments), context = resolved, inspector.context(call)
        if not tool.governed:
            context = Inside(**asdict(context), conversation=self._held)
        structlog.contextvars.bind_contextvars(call=call.id, tool=tool.name)
        began = time.monotonic()
        outcome = await running.execute(tool, arguments, context, self._services.secrets)
        duration_ms = round((time.monotonic() - began) * 1000)
        log.info("tool.called", outcome=outcome.status, duration_ms=duration_ms)
        return outcome


async def _verify(inspector: Inspector, call: Call) -> bool | None:
    resolved = inspector.resolve(call)
    if isinstance(resolved, Problem):
        return None
    return await running.verify(*resolved, inspector.context(call))


def _finished(call: Call, outcome: Outcome) -> events.Finished:
    return events.Finished(call=call.id, tool=call.tool, attempt=call.attempts, outcome=outcome)
