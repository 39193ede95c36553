"""The people in one conversation. Like real ones, they click again when a click seems lost."""

import asyncio
import time

from chaos.record import Click
from chaos.workspace import ASKER, BYSTANDER, LEADS

_FIRST, _SECOND = LEADS
PLOTS = {
    "question": [],
    "approve": [[(_FIRST, "Approve")]],
    "follow up": [[(_SECOND, "Approve")]],
    "double click": [[(_FIRST, "Approve"), (_FIRST, "Approve")]],
    "two approve": [[(_FIRST, "Approve"), (_SECOND, "Approve")]],
    "approve or decline": [[(_FIRST, "Approve"), (_SECOND, "Decline")]],
    "not approvers": [[(ASKER, "Approve"), (BYSTANDER, "Approve")], [(_FIRST, "Decline")]],
}
"""Rounds of clicks on the card. Those in one round race."""
_GLANCE, _CLICK_AGAIN = 0.1, 8.0


class Conversation:
    def __init__(self, stage, order, dice):
        self._slack, self._fleet, self._record = stage.slack, stage.fleet, stage.record
        self._story, self._order, self._dice = stage.record.stories[order], order, dice
        self._plot = dice.choice(stage.plan.plots)
        self._left_until = {}

    async def play(self, patience):
        slack, story = self._slack, self._story
        wish = "look up" if self._plot == "question" else "refund"
        await self._mention(f"{wish} order {self._order}")
        deadline = time.monotonic() + patience
        # After a second refund the run has failed, and no ending is worth waiting for.
        while not (slack.has_ending(story) or story.effects[1:]) and time.monotonic() < deadline:
            for card in slack.cards(story):
                if self._left_until.get(card.ts, 0) < time.monotonic():
                    await self._answer(card.snapshot())
            await asyncio.sleep(_GLANCE)

    async def _mention(self, text):
        message = await self._slack.mention(self._story, text)
        if self._dice.random() < 0.25:
            self._record.faults["event redelivered"] += 1
            await self._slack.redeliver(message)

    async def _answer(self, card):
        if "Approve" in card.buttons:
            rounds = PLOTS[self._plot]
            if self._plot == "follow up" and len(self._story.mentions) == 1:
                await self._mention("is it done yet?")
        elif self._fleet.may_yet_act:
            return
        else:
            rounds = [[(_FIRST, "It happened" if self._story.effects else "Run again")]]
        acked = []
        for clicks in rounds:
            if len(clicks) > 1:
                self._record.faults["racing clicks"] += 1
            shuffled = self._dice.sample(clicks, len(clicks))
            acked += await asyncio.gather(*(self._click(card, *click) for click in shuffled))
        self._left_until[card.ts] = time.monotonic() + (_CLICK_AGAIN if all(acked) else 1)

    async def _click(self, card, user, label):
        self._story.clicks.append(click := Click(user, label, card.plain))
        click.acked = await self._slack.click(user, card, label)
        return click.acked
