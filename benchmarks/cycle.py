"""One cycle, played and checked: mention, card, Approve, tool, answer."""

import time
from itertools import pairwise
from typing import NamedTuple

from benchmarks import prefix, scenario
from benchmarks.stage import Broken


class Cycle(NamedTuple):
    to_card_ms: float
    to_tool_ms: float
    unchanged_prefix: float


class Thread:
    """Each method raises `Broken` if the contender does anything but the job."""

    def __init__(self, stage):
        self._stage, self._root, self._seen = stage, None, 0
        self._requests = []
        self._cycles = 0

    async def open_card(self, order):
        slack = self._stage.slack
        self._seen = len(slack.thread(self._root)) if self._root else 0
        text = f"<@{slack.bot_user_id}> {scenario.request(order)}"
        thread_ts = self._root and self._root.ts
        mention = await slack.say(scenario.ASKER, scenario.CHANNEL, text, thread_ts=thread_ts)
        self._root = self._root or mention
        card = await self._stage.until(lambda: self._find(lambda post: "Approve" in post.buttons))
        self._require(order in card.plain, f"the card does not show {order}")
        return card

    async def cycle(self):
        stage, order = self._stage, next(self._stage.orders)
        await stage.refill_allowance()
        mentioned_at = time.monotonic()
        card = await self.open_card(order)
        await stage.settle()
        self._require(not stage.tool_runs(), "the tool ran without approval")

        clicked_at = time.monotonic()
        acked = await stage.slack.click(scenario.APPROVER, card, "Approve")
        self._require(acked, "the click was not acknowledged")
        await stage.until(lambda: self._find(lambda post: post.plain == scenario.answer(order)))
        await stage.settle()
        runs = stage.tool_runs()
        self._require([run["order"] for run in runs] == [order], f"the tool's runs were {runs}")
        self._require("Approve" not in card.buttons, "the card was left open")

        return Cycle(
            to_card_ms=(stage.slack.posted_at[card.ts] - mentioned_at) * 1000,
            to_tool_ms=(runs[0]["at"] - clicked_at) * 1000,
            unchanged_prefix=self._review_requests(),
        )

    def _review_requests(self):
        """Returns the smallest share of a request that the one after it repeated."""
        requests = self._stage.claude.requests
        self._require(len(requests) == 2, f"Claude was asked {len(requests)} times")
        self._requests = [*self._requests[-1:], *requests]
        requests.clear()
        self._cycles += 1
        turns = sum(message["role"] == "assistant" for message in self._requests[-1]["messages"])
        self._require(turns == 2 * self._cycles - 1, "part of the thread was not sent to Claude")
        return min(prefix.unchanged(*pair) for pair in pairwise(self._requests))

    def _find(self, wanted):
        return next(filter(wanted, self._stage.slack.thread(self._root)[self._seen :]), None)

    def _require(self, condition, problem):
        if not condition:
            raise Broken(self._stage, problem)
