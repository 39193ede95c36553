"""OpenTelemetry spans in the GenAI conventions, read off each change once it has been committed.

A run's trace id and root span id are derived from the run's id. So its spans join up whichever
replica writes them, and however long a card waits, with nothing held open in between.
"""

import json
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from bot.core.base import Json, fingerprint
from bot.core.calls import Call, Status
from bot.core.change import Change
from bot.core.events import Spend


class _Ids(RandomIdGenerator):
    """Random ids, but for the root span of the run that `root_of` names."""

    root_of: str | None = None

    def generate_trace_id(self) -> int:
        return _trace_id(self.root_of) if self.root_of else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return int(self.root_of, 16) if self.root_of else super().generate_span_id()


class Traces:
    def __init__(self, *, service: str, content: bool) -> None:
        """The exporter reads the standard OTEL_EXPORTER_OTLP_* variables."""
        self._content, self._ids = content, _Ids()
        resource = Resource.create({"service.name": service})
        self._provider = TracerProvider(resource=resource, id_generator=self._ids)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("sayso")

    def close(self) -> None:
        self._provider.shutdown()

    def observe(self, change: Change) -> None:
        run = change.state.run.id
        for entry in change.audits:
            if entry.event == "request.received":
                said = self._message("input", "user", [{"type": "text", "text": entry.detail}])
                self._span(change, run, "request", change.now, {"user.id": entry.user, **said})
        for spend in change.spends:
            self._chat(change, spend)
        for call in change.left(Status.WAITING):
            fields = {"gen_ai.tool.call.id": call.use_id, "sayso.votes": call.votes}
            fields["sayso.outcome"] = call.status if call.ended else "approved"
            self._span(
                change, call.run, f"approval {call.tool}", call.asked_at or change.now, fields
            )
        for call in change.left(Status.RUNNING):
            self._tool(change, call)
        for ended, outcome in change.runs_ended:
            fields = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "Sayso"}
            fields |= {"gen_ai.provider.name": "anthropic", "sayso.outcome": outcome}
            # A late outcome resumes a run that has already ended once, and so has its root.
            self._ids.root_of = None if ended.endings else ended.id
            self._span(change, ended.id, "invoke_agent Sayso", ended.began_at, fields)
            self._ids.root_of = None

    def _chat(self, change: Change, spend: Spend) -> None:
        turn: list[Json] = next(
            (m["content"] for m in change.messages if m["role"] == "assistant"), []
        )
        fields = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "anthropic",
            "gen_ai.request.model": spend.model,
            "gen_ai.usage.input_tokens": spend.tokens - spend.output_tokens,
            "gen_ai.usage.output_tokens": spend.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": spend.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": spend.cache_write_tokens,
            **self._message("output", "assistant", turn if spend is change.spends[-1] else []),
        }
        began = change.now - spend.duration_ms / 1000
        self._span(change, change.state.run.id, f"chat {spend.model}", began, fields)

    def _tool(self, change: Change, call: Call) -> None:
        outcome = Status.UNKNOWN if call.doubt else call.status
        fields = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call.use_id,
            "sayso.outcome": str(outcome),
        }
        if outcome in (Status.FAILED, Status.UNKNOWN):
            fields["error.type"] = str(outcome)
        if self._content:
            fields["gen_ai.tool.call.arguments"] = json.dumps(call.arguments, ensure_ascii=False)
            fields["gen_ai.tool.call.result"] = call.result
        self._span(change, call.run, f"execute_tool {call.tool}", call.started_at, fields)

    def _message(self, direction: str, role: str, blocks: list[Json]) -> Json:
        parts = [
            {"type": "text", "content": b["text"]}
            if b["type"] == "text"
            else {"type": "tool_call", "id": b["id"], "name": b["name"], "arguments": b["input"]}
            for b in blocks
            if self._content and b["type"] in ("text", "tool_use")
        ]
        message = json.dumps([{"role": role, "parts": parts}], ensure_ascii=False)
        return {f"gen_ai.{direction}.messages": message} if parts else {}

    def _span(
        self, change: Change, run: str, name: str, began: float, fields: dict[str, Any]
    ) -> None:
        sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
        root = trace.SpanContext(_trace_id(run), int(run, 16), is_remote=True, trace_flags=sampled)
        parent = trace.set_span_in_context(trace.NonRecordingSpan(root))
        span = self._tracer.start_span(
            name,
            context=Context() if self._ids.root_of else parent,
            kind=trace.SpanKind.CLIENT if name.startswith("chat") else trace.SpanKind.INTERNAL,
            attributes={"gen_ai.conversation.id": change.state.place.id, **fields},
            start_time=int(began * 1e9),
        )
        if "error.type" in fields:
            span.set_status(trace.StatusCode.ERROR)
        span.end(int(change.now * 1e9))


def _trace_id(run: str) -> int:
    return int(fingerprint(run) + run, 16)
