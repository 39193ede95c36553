"""An outbox, as the worker that holds its lease delivers it.

What came of a delivery is written with the next round trip that has to be made anyway. If the
worker dies first, an update is made again, and a post is found by its marker.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace

from bot.agent.agent_events import Deleted
from bot.base.data import fingerprint
from bot.gate.gate_events import Undelivered
from bot.gate.terms import Charge
from bot.store import counters
from bot.store.connection import operations as ops
from bot.store.connection.transaction import Transaction
from bot.store.conversations import inbox
from bot.store.delivery import lines, outbox
from bot.store.delivery.outbox import Contents
from bot.store.delivery.outbox_records import OutboxMessage, Receipt
from bot.store.firings.routine_threads import RoutineThread
from bot.store.queue.lease import Lease
from bot.store.records.formats import Unreadable
from bot.store.records.kinds import OUTBOX_MESSAGE, RECEIPT

THREAD_GONE = "thread_not_found"
_PROGRESS_POST = Charge(counter="progress:posts", amount=1, limit=25, window=60)
_PROGRESS_UPDATE = Charge(counter="progress", amount=1, limit=5, window=12)
"""Over a whole minute, a few runs would spend it at once and then all stand still."""
_LONGEST_IN_LINE = 3_600.0
"""Seconds after which an outbox checks on its line, which an older replica may have dropped."""


@dataclass
class Pending:
    message: OutboxMessage
    receipt: Receipt
    stored: str
    sent_alone: bool = False
    """This holder has sent its post, and no earlier try may yet arrive. It is not stored."""

    @property
    def marker(self) -> str:
        """What the tries at one post carry, and no other message."""
        reposts = self.receipt.reposts
        return f"{self.message.key}#{reposts}" if reposts else self.message.key

    @property
    def is_post(self) -> bool:
        return self.message.may_be_posted and not self.receipt.ts

    @property
    def is_repeat(self) -> bool:
        """It has been delivered, and stays only to undo a write that may arrive late."""
        delivered, repeat_at = self.receipt.repeat
        return bool(repeat_at) and delivered == fingerprint(self.stored)

    @property
    def due_at(self) -> float:
        _, repeat_at = self.receipt.repeat
        return max(self.receipt.retry_at, repeat_at if self.is_repeat else 0)

    def repeat_at(self, at: float) -> None:
        """A message that replaces this one does not wait."""
        self.receipt.repeat = fingerprint(self.stored), at


class HeldOutbox:
    """Each method that reaches Redis waits out an outage, and raises `LeaseLost`."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.installation = ""
        self.watchers: list[str] = []
        self._keys = lease.database.keys
        self._messages = self._keys.outbox(lease.item)
        self._receipts = self._keys.receipts(lease.item)
        self._next = lease.transaction()
        """What has yet to be written."""
        self._posts_noted: set[str] = set()
        """Keys whose stored receipt says that a post is being made, though none has been tried."""
        self._contents: Contents | None = None
        self._pending: list[Pending] = []
        self._turns: dict[str, int] = {}
        self._places: dict[str, int] = {}
        """The lines to join on release, and where."""

    async def pending(self, contents: Contents | None = None) -> list[Pending]:
        """In the order written. A damaged message is dropped. Raises `TooNew`.

        `contents` is what was read as the lease was taken.
        """
        # Slack must not show a card that a failover could take back.
        if contents is None:
            contents = await self._read()
        elif self.lease.database.replicas:
            await self.lease.run(self._take_next(durable=True))
        self.installation = contents.installation
        self.watchers = contents.watchers
        self._posts_noted = set(contents.posts_noted)
        self._turns, self._places = dict(contents.turns), {}
        found = []
        for key, stored in contents.messages.items():
            try:
                found.append(Pending(OUTBOX_MESSAGE.load(stored), _receipt(contents, key), stored))
            except Unreadable:
                self._retire(key, stored, final=True)
        self._contents = contents
        self._pending = found
        return sorted(found, key=lambda pending: pending.message.order)

    def ts_of(self, key: str) -> str | None:
        """Where one of its messages has been posted, in this round or before."""
        for pending in self._pending:
            if pending.message.key == key:
                return pending.receipt.ts
        with suppress(Unreadable):
            return _receipt(self._contents, key).ts if self._contents else None
        return None

    @property
    def is_limited(self) -> bool:
        """Whether any of Slack's limits has a line."""
        return bool(self._turns)

    def must_wait_for(self, limit: str) -> bool:
        return self._turns.get(limit) == 0

    def use_turn(self, limit: str | None) -> None:
        if limit and self._turns.get(limit):
            self._turns[limit] -= 1

    def bar(self, limit: str, seconds: float) -> None:
        """Tell every replica that Slack has refused this."""
        self._turns[limit] = 0
        self._next.do(lines.bar(self._keys, limit, self.lease.now() + seconds))

    def wait_in_line(self, limit: str, place: int) -> None:
        self._places[limit] = min(place, self._places.get(limit, place))

    async def may_show_progress(self, *, posting: bool) -> bool:
        """Progress gets half of what Slack allows the workspace, so that cards never wait."""
        transaction = self.lease.transaction()
        counters.take_room(transaction, self._keys, _PROGRESS_POST if posting else _PROGRESS_UPDATE)
        return (await self.lease.run(transaction)).refusal is None

    async def note_post(self, pending: Pending) -> None:
        """Store its receipt before a post is tried. One that is forgotten would be made again."""
        if pending.message.key in self._posts_noted:
            self._posts_noted.remove(pending.message.key)
            return
        self.keep(pending)
        await self.lease.run(self._take_next(durable=True))

    async def secure(self) -> None:
        await self.lease.secure()

    def keep(self, pending: Pending, tidying: Sequence[OutboxMessage] = ()) -> None:
        """The message stays, with its receipt as it is now."""
        key = pending.message.key
        self._posts_noted.discard(key)
        with self._unless_retired(key):
            self._next.do(ops.set_field(self._receipts, key, RECEIPT.dump(pending.receipt)))
            # In an outbox of their own, since a sweep has the key of the message that it follows.
            outbox.add(self._next, self._keys, f"tidy:{self.lease.item}", tidying)

    def finish(self, pending: Pending, tidying: Sequence[OutboxMessage] = ()) -> None:
        """Retire a message that has been delivered, unless a newer one has come."""
        self.keep(pending, tidying)
        if pending.message.opens:
            self._open_thread(pending, RoutineThread(self._keys, pending.message.opens))
        self._retire(pending.message.key, pending.stored, final=pending.message.final)

    def give_up(self, pending: Pending, error: str, instead: Sequence[OutboxMessage] = ()) -> None:
        message = pending.message
        if error == THREAD_GONE and (root := message.place.thread):
            with self._unless_retired(message.key):
                inbox.add(self._next, self._keys, message.place.id, Deleted(ts=root))
        elif message.card:
            with self._unless_retired(message.key):
                event = Undelivered(card=message.card, error=error)
                inbox.add(self._next, self._keys, self.lease.item, event)
        self.finish(pending, instead)

    async def release(self, wake_at: float | None) -> None:
        self._forget_untried_posts()
        transaction = self._take_next()
        for limit in self._turns.keys() - self._places.keys():
            transaction.do(lines.leave(self._keys, limit, self.lease.item))
        for limit, place in self._places.items():
            transaction.do(lines.join(self._keys, limit, self.lease.item, place))
        if self._places and wake_at is None:
            wake_at = self.lease.now() + _LONGEST_IN_LINE
        self.lease.add_release(transaction, wake_at)
        await self.lease.run(transaction)

    async def _read(self) -> Contents:
        self._forget_untried_posts()
        transaction = self._take_next(durable=True)
        self.lease.catch_up(transaction)
        collect = outbox.ask_for_contents(transaction, self._keys, self.lease.item)
        return collect(await self.lease.run(transaction))

    def _take_next(self, *, durable: bool = False) -> Transaction:
        transaction = self._next
        transaction.durable = durable
        self._next = self.lease.transaction()
        return transaction

    def _unless_retired(self, key: str) -> AbstractContextManager[None]:
        """What is sent again after a lost reply must not act twice, or bring a receipt back."""
        return self._next.only_if(ops.has_field(self._messages, key))

    def _open_thread(self, pending: Pending, thread: RoutineThread) -> None:
        message = pending.message
        with self._unless_retired(message.key):
            if ts := pending.receipt.ts:
                thread.opened(self._next, replace(message.place, thread=ts))
            else:
                thread.abandon(self._next, self.lease.now())

    def _retire(self, key: str, stored: str, *, final: bool) -> None:
        with self._next.only_if(ops.field_is(self._messages, key, stored)):
            self._next.do(ops.delete_field(self._messages, key))
            if final:
                self._next.do(ops.delete_field(self._receipts, key))

    def _forget_untried_posts(self) -> None:
        """Otherwise each would be looked for in Slack before it is tried."""
        for key in self._posts_noted:
            self._next.do(ops.delete_field(self._receipts, key))
        self._posts_noted.clear()


def _receipt(contents: Contents, key: str) -> Receipt:
    """Raises `TooNew`."""
    if key not in contents.receipts:
        return Receipt()
    with suppress(Unreadable):
        return RECEIPT.load(contents.receipts[key])
    return Receipt(posting=True, unanswered=True)
