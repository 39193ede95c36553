"""App Home: what waits for a person, what they asked for, and recent decisions."""

import json

from bot.core.base import Json
from bot.core.calls import Call, Status
from bot.core.change import CardView
from bot.core.conversation import Conversation
from bot.policy.rules import Policy
from bot.slack import blocks
from bot.slack.cards import CardPainter
from bot.slack.people import Directory
from bot.store import conversations, index
from bot.store.database import Database, patiently
from bot.words import Words

_QUEUE_BLOCKS, _QUEUE_SIZE = 64, 60_000
"""A view holds 100 blocks. The rest are for the two short lists."""
_RECENT = 5
_SCANNED = 300


class AppHome:
    def __init__(
        self, database: Database, directory: Directory, policy: Policy, words: Words
    ) -> None:
        self._database, self._directory, self._words = database, directory, words
        self._painter = CardPainter(words)
        entries = (entry for terms in policy.all_terms() for entry in terms.approvers_when(True))
        self._entries = list(dict.fromkeys(entries))

    async def draw(self, user: str, notice: Json) -> Json:
        return {"type": "home", "blocks": await patiently(lambda: self._blocks(user, notice))}

    async def _blocks(self, user: str, notice: Json) -> list[Json]:
        member = await self._directory.is_member(user)
        if not member:
            return [blocks.section(self._words("unsure_who" if member is None else "not_member"))]
        mine = [e for e in self._entries if (await self._directory.roster([e])).lists(user)]
        states: dict[str, Conversation] = {}
        parts = {
            "waiting": await self._queue(user, mine, states),
            "asked": await self._recent([index.asked_by(user)], states),
            "decided": await self._recent([index.decided_for(entry) for entry in mine], states),
        }
        body = list(notice.get("blocks", []))
        for name, part in parts.items():
            body.append({"type": "header", "text": blocks.plain(self._words(f"home.{name}"))})
            body += part or [blocks.context(self._words("home.nothing"))]
        return body

    async def _queue(
        self, user: str, entries: list[str], states: dict[str, Conversation]
    ) -> list[Json]:
        labels = [*map(index.waiting_for, entries), index.asked_by(user)]
        body: list[Json] = []
        seen = set()
        for conversation, id in await index.newest(self._database, labels, _SCANNED):
            state = await self._state(conversation, states)
            call = state.calls.get(id)
            if (
                not call
                or not call.card
                or call.card in seen
                or not _waits_for(call, user, entries)
            ):
                continue
            seen.add(call.card)
            view = CardView.of(state, state.cards[call.card])
            longer = [*body, *self._painter.card(view)["blocks"], blocks.DIVIDER]
            if len(longer) > _QUEUE_BLOCKS or len(json.dumps(longer)) > _QUEUE_SIZE:
                return [*body, blocks.context(self._words("home.more"))]
            body = longer
        return body

    async def _recent(self, labels: list[str], states: dict[str, Conversation]) -> list[Json]:
        body = []
        for conversation, id in await index.newest(self._database, labels, _RECENT):
            call = (await self._state(conversation, states)).calls.get(id)
            if call := call or await conversations.peek_ended(self._database, conversation, id):
                body += self._painter.settled(call)
        return body

    async def _state(self, conversation: str, states: dict[str, Conversation]) -> Conversation:
        if conversation not in states:
            states[conversation] = await conversations.peek(self._database, conversation)
        return states[conversation]


def _waits_for(call: Call, user: str, entries: list[str]) -> bool:
    if call.status is not Status.WAITING or user in call.votes:
        return False
    if user in call.requesters and not call.terms.self_approval:
        return call.has_quorum and call.needs_seconding
    return any(entry in entries for entry in call.approvers)
