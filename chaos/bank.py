"""The system that the tools act on. It ignores idempotency keys, so every run of a tool counts."""

import asyncio
from collections import defaultdict

from aiohttp import web

from chaos.record import Effect


class Bank:
    def __init__(self, record):
        self.app = web.Application()
        self.app.router.add_post("/{action}", self._handle)
        self._record = record
        self._traps = defaultdict(list)

    def trap(self, moment, spring):
        """Call `spring(pid)` on the next bot to be at a moment, before the bot gets its reply.

        "approved" is after the vote and before "started". "refunded" is after the effect and
        before its result. Returns a future for what `spring` returns.
        """
        sprung = asyncio.get_running_loop().create_future()
        self._traps[moment].append((spring, sprung))
        return sprung

    async def _handle(self, request):
        action, body = request.match_info["action"], await request.json()
        story = self._record.stories[body["order"]]
        if action == "refund":
            story.effects.append(Effect(body["amount"], body["approved_by"], body["pid"]))
            self._spring("refunded", body["pid"])
        elif action == "preview" and story.clicks:
            self._spring("approved", body["pid"])
        return web.json_response({"order": body["order"], "paid": 1_000})

    def _spring(self, moment, pid):
        if self._traps[moment]:
            spring, sprung = self._traps[moment].pop(0)
            if not sprung.cancelled():
                sprung.set_result(spring(pid))
