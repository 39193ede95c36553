"""The line in the thread for each call that runs under a grant, and so has no card."""

from collections.abc import Iterator

from bot.gate.calls import Call
from bot.gate.gate_change import GateChange
from bot.gate.transitions import Cause, Stage
from bot.slack.cards import card_notes
from bot.slack.cards.layout import CardLayout
from bot.slack.text.blocks import visible
from bot.slack.text.markdown import escape
from bot.store.delivery.outbox_records import OutboxMessage
from bot.words import Words


def draw(words: Words, change: GateChange) -> Iterator[OutboxMessage]:
    """It follows the call from its start to the end of that attempt."""
    place = change.state.origin
    for move in change.transitions:
        call = move.after
        running = call if call.stage is Stage.RUNNING else move.before
        if running.stage is not Stage.RUNNING or not _needs_line(running):
            continue
        key = f"granted:{call.id}:{running.attempts[-1].started_at}"
        if move.cause is Cause.NOT_LAUNCHED:
            yield OutboxMessage(key=key, action="remove", place=place)
            continue
        status = card_notes.status_label(words, call, None)
        text = f"{escape(visible(call.checked.title))}: {status}"
        content = {"text": text[:300], "blocks": CardLayout(words).settled(call)}
        is_over = call.stage is not Stage.RUNNING
        yield OutboxMessage(
            key=key, place=place, content=content, changes=True, final=is_over, paced=not is_over
        )


def _needs_line(call: Call) -> bool:
    """One that a pause held has a card, which says the same."""
    return call.attempts[-1].authority == "grant" and call.approval.card is None
