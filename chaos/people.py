"""The people in one conversation. Like real ones, they click again when a click seems lost."""

import asyncio
import time
from contextlib import suppress

from bot.testing.thread_watcher import ThreadWatcher
from chaos.record import Click, Stop
from chaos.workspace import ASKER, BYSTANDER, CHANNEL, HELD, LEADS

_FIRST, _SECOND = LEADS
SCENARIOS = {
    "question": [],
    "allowed": [[(_FIRST, "Approve")]],  # It only gets a card if an earlier attempt failed.
    "approve": [[(_FIRST, "Approve")]],
    "follow up": [[(_SECOND, "Approve")]],
    "double click": [[(_FIRST, "Approve"), (_FIRST, "Approve")]],
    "two approve": [[(_FIRST, "Approve"), (_SECOND, "Approve")]],
    "approve or decline": [[(_FIRST, "Approve"), (_SECOND, "Decline")]],
    "not approvers": [[(ASKER, "Approve"), (BYSTANDER, "Approve")], [(_FIRST, "Decline")]],
}
"""Rounds of clicks on the card. Those in one round race."""
STOPS = {
    "word, after asking": ("word", "asked", 0.5),
    "word, around a click": ("word", "clicking", 0.05),
    "button, when it shows": ("button", "live", 1.0),
    "button, around a click": ("button", "clicking", 0.05),
}
"""How the asker stops the run, at which moment, and up to how many seconds after it."""
_POLL = 0.1
_CLICK_AGAIN = 8.0


class Conversation:
    def __init__(self, experiment, order, rng):
        self._slack = experiment.slack
        self._fleet = experiment.fleet
        self._record = experiment.record
        self._order_log = experiment.record.order_logs[order]
        self._order = order
        self._rng = rng
        self._scenario = rng.choice(experiment.plan.scenarios)
        self._timeout = experiment.plan.timeout
        self._left_until = {}
        self._stop = STOPS.get(experiment.plan.stop_of(order))
        self._moments = {moment: asyncio.Event() for moment in ("asked", "live", "clicking")}
        self._live = None
        """The live message as last seen. A screen may go on showing it after it is deleted."""
        self._order_log.needs_no_card = self._scenario == "allowed"
        self._order_log.slow = bool(self._stop) and self._stop[0] == "button"

    async def play(self):
        wish = "look up" if self._scenario == "question" else "refund"
        request = f"{wish} order {self._order}"
        if self._order_log.slow:
            self._slack.withhold_status(request)
        await self._mention(request)
        self._moments["asked"].set()
        stopping = asyncio.create_task(self._stop_run(*self._stop)) if self._stop else None
        await self._attend()
        if stopping:
            for moment in self._moments.values():
                moment.set()  # A Stop that comes too late must get an answer too.
            await stopping

    async def look_again(self):
        """An ending may not last: an action outlives a Stop, and a thawed bot updates late."""
        await self._attend()

    async def _attend(self):
        order_log = self._order_log
        deadline = time.monotonic() + self._timeout
        # After a second refund the run has failed, and no ending is worth waiting for.
        while not (order_log.has_ending or order_log.effects[1:]) and time.monotonic() < deadline:
            if live := order_log.thread.live:
                self._live = live.snapshot()
                self._moments["live"].set()
            for card in order_log.thread.cards:
                if card.buttons != HELD and self._left_until.get(card.ts, 0) < time.monotonic():
                    await self._answer(card.snapshot())
            await asyncio.sleep(_POLL)

    async def _stop_run(self, by, moment, within):
        """By word if no button has been shown. It is their last word: nothing is asked after it."""
        slack = self._slack
        order_log = self._order_log
        await self._moments[moment].wait()
        await asyncio.sleep(self._rng.uniform(0, within))
        order_log.stop = stop = Stop(by if self._live else "word")
        self._record.faults[f"stop by {stop.by}"] += 1
        with suppress(TimeoutError):  # A Stop without an answer shows in the report.
            async with asyncio.timeout(self._timeout):
                await slack.stored(*order_log.mentions)
                if stop.by == "word":
                    await slack.stored(await order_log.thread.mention("stop", ASKER))
                else:
                    while not await slack.click(ASKER, self._live, "Stop"):  # noqa: ASYNC110
                        await asyncio.sleep(1)
            stop.stored = time.time()

    async def _mention(self, text):
        order_log = self._order_log
        if order_log.thread:
            message = await order_log.thread.mention(text, ASKER)
        else:
            order_log.thread = await ThreadWatcher.begin(self._fleet, text, ASKER, CHANNEL)
            self._slack.watch_cards(order_log)
            message = order_log.thread.root
        order_log.mentions.append(message)
        if self._rng.random() < 0.25:
            self._record.faults["event redelivered"] += 1
            await self._slack.redeliver(message)

    async def _answer(self, card):
        if "Approve" in card.buttons:
            rounds = SCENARIOS[self._scenario]
            if (
                self._scenario == "follow up"
                and len(self._order_log.mentions) == 1
                and not self._order_log.stop
            ):
                await self._mention("is it done yet?")
        elif self._fleet.may_yet_act:
            return
        else:
            rounds = [[(_FIRST, "It happened" if self._order_log.effects else "Run again")]]
        acked = []
        self._moments["clicking"].set()
        for clicks in rounds:
            if len(clicks) > 1:
                self._record.faults["racing clicks"] += 1
            shuffled = self._rng.sample(clicks, len(clicks))
            acked += await asyncio.gather(*(self._click(card, *click) for click in shuffled))
        self._left_until[card.ts] = time.monotonic() + (_CLICK_AGAIN if all(acked) else 1)

    async def _click(self, card, user, label):
        self._order_log.clicks.append(click := Click(user, label, card.plain))
        click.acked = await self._slack.click(user, card, label)
        return click.acked
