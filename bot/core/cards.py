"""Which calls share a card, and what happens to a card while it waits."""

from collections import defaultdict

from bot.core.calls import Call, Status
from bot.core.change import Change, Notice, People
from bot.core.conversation import Card
from bot.core.endings import end
from bot.core.events import Undelivered

OWN_CARDS = 3
"""Up to this many alike calls of one step get a card each."""
SHARED_ROWS, SHARED_SIZE, ROW_SIZE = 43, 11_000, 1_800
"""What fits a Slack message of 50 blocks and about 13,000 characters, beside the frame."""

_UNDECIDED = (Status.CHECKING, Status.CLEARED)


def deal(change: Change) -> None:
    """Give a card to each call that needs one, once all the calls of its step are known."""
    calls = change.state.open_calls()
    unready = {c.step for c in calls if c.status in _UNDECIDED and not c.card}
    groups: dict[object, list[Call]] = defaultdict(list)
    for call in calls:
        if call.card or call.status not in (Status.WAITING, Status.HELD):
            continue
        if call.doubt or call.size > ROW_SIZE:
            groups[call.id].append(call)
        elif call.step not in unready and call.verdict:
            groups[call.step, call.tool, call.verdict.rule, call.status].append(call)
    for group in groups.values():
        for rows in _pack(group) if len(group) > OWN_CARDS else [[call] for call in group]:
            _open(change, rows)


def first_row(card: str) -> str:
    """The id of a card's first call."""
    return card.partition(".")[0]


def report_reopened(change: Change) -> None:
    """Tell a card's approvers, once for all its rows, that it wants their votes again."""
    for card in change.state.cards.values():
        if card.reopened and not change.state.live_rows(card, Status.CHECKING):
            if waiting := change.state.live_rows(card, Status.WAITING):
                change.announce(card, card.reopened, people=named(waiting[0]))
            card.reopened = None


def named(call: Call) -> People:
    """The approvers that its card names."""
    if call.audience is None:
        return People([])
    return People(call.audience.mentions + (call.audience.backup if call.escalated else []))


def undelivered(change: Change, event: Undelivered) -> None:
    card = change.state.cards.get(event.card)
    if not card:
        return
    rows = change.state.live_rows(card, Status.WAITING, Status.HELD)
    for call in rows:
        text = f"Its approval card could not be shown in Slack ({event.error}), so it did not run."
        end(change, call, Status.WITHDRAWN, text, why="undelivered", detail=event.error)
    if rows:
        key = "doubt_undelivered" if rows[0].doubt else "card_undelivered"
        fields = {"tool": rows[0].tool, "error": event.error}
        change.shows.append(Notice(change.state.place, key, fields))


def _pack(calls: list[Call]) -> list[list[Call]]:
    cards: list[list[Call]] = []
    for call in calls:
        fits = (
            rows
            for rows in cards
            if len(rows) < SHARED_ROWS and sum(row.size for row in rows) + call.size <= SHARED_SIZE
        )
        if (rows := next(fits, None)) is None:
            cards.append([call])
        else:
            rows.append(call)
    return cards


def _open(change: Change, rows: list[Call]) -> None:
    first = rows[0]
    card = Card(
        id=f"{first.id}.{first.attempts}",
        place=first.audience.place if first.audience else change.state.place,
        rows=[call.id for call in rows],
    )
    change.state.cards[card.id] = card
    for call in rows:
        call.card, call.asked_at = card.id, change.now
        call.expires_at = change.now + call.terms.expires
        change.audit("call.asked", call, detail=call.asks or "paused")
