"""Dropping a request to Slack that has taken too long to leave.

A sender checks its lease before each request, but the bytes go later, once there is a connection.
A process that was frozen in between would send them on waking, before its timeouts could fire, and
so post a second card or put back an old one. So the time is checked again as they are written.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import aiohttp

from bot.store.queue import waking

LEAVE_WITHIN = waking.LEASE / 2
"""Seconds. A lease that has just been secured lasts at least this long."""

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


def watch(session: aiohttp.ClientSession) -> None:
    tracing = aiohttp.TraceConfig()
    tracing.on_request_chunk_sent.append(_refuse_if_late)  # aiohttp calls it just before it writes.
    tracing.freeze()
    session.trace_configs.append(tracing)


@contextmanager
def dropped_if_late() -> Iterator[None]:
    """For a request through a watched session, which then raises `TimeoutError`."""
    token = _deadline.set(time.monotonic() + LEAVE_WITHIN)
    try:
        yield
    finally:
        _deadline.reset(token)


async def _refuse_if_late(*_: object) -> None:
    if (deadline := _deadline.get()) and time.monotonic() > deadline:
        raise TimeoutError
