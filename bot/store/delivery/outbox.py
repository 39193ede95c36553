"""Adding to an outbox. Each conversation has one, and there are a few more."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

from bot.store.connection import operations as ops
from bot.store.connection.database import Database
from bot.store.connection.transaction import Result, Transaction
from bot.store.delivery import lines
from bot.store.delivery.outbox_records import OutboxMessage, Receipt
from bot.store.installation import identity
from bot.store.keys import Keys
from bot.store.queue import waking
from bot.store.queue.work_queue import Offer, Queue
from bot.store.records.kinds import OUTBOX_MESSAGE, RECEIPT


@dataclass(frozen=True)
class Contents:
    """All that it takes to deliver an outbox."""

    messages: dict[str, str]
    receipts: dict[str, str]
    installation: str
    """Its id, for signing buttons."""
    watchers: list[str]
    """The people whose App Home shows its conversation."""
    turns: dict[str, int]
    """For each of Slack's limits that has a line, how many requests it may make."""
    posts_noted: frozenset[str] = frozenset()
    """Keys that had no receipt, and have just been given one that says a post is being made."""


class Outbox:
    def __init__(self, database: Database, queue: Queue[Contents] | None = None) -> None:
        """A queue that this process serves is offered each outbox as it gets a message."""
        self._keys = database.keys
        self._queue = queue or Queue(database, database.keys.post)

    def offer(
        self, transaction: Transaction, id: str, messages: Sequence[OutboxMessage]
    ) -> AbstractContextManager[Offer[Contents]]:
        """Have a transaction store messages, and claim their delivery if it can."""
        if all(message.paced for message in messages):
            add(transaction, self._keys, id, messages)
            return nullcontext(Offer())
        _store(transaction, self._keys, id, messages)
        reading = partial(ask_for_contents, transaction, self._keys, id, messages)
        return self._queue.offer(transaction, id, reading)


def add(transaction: Transaction, keys: Keys, id: str, messages: Sequence[OutboxMessage]) -> None:
    """Have a transaction store messages, for any replica to deliver."""
    _store(transaction, keys, id, messages)
    if not all(message.paced for message in messages):
        transaction.do(waking.wake(keys.post, id))
    elif messages:
        # By the next poll a quick tool has finished, and its outcome has replaced these.
        transaction.do(waking.mark_due(keys.post, id))


async def send(database: Database, id: str, message: OutboxMessage) -> None:
    """Store a message that follows from no commit. Raises `Unavailable`."""
    transaction = Transaction()
    add(transaction, database.keys, id, [message])
    await database.run(transaction)


def ask_for_contents(
    transaction: Transaction, keys: Keys, id: str, new: Sequence[OutboxMessage] = ()
) -> Callable[[Result], Contents]:
    """A post must be noted before it is made, so for the `new` messages that is done here too."""
    messages = transaction.ask(ops.fields(keys.outbox(id)))
    receipts = transaction.ask(ops.fields(keys.receipts(id)))
    installation = transaction.ask(identity.own_id(keys))
    watchers = transaction.ask(ops.members(keys.watchers(id)))
    turns = transaction.ask(lines.collect_turns(keys, id))
    posts = [message for message in new if message.may_be_posted and not message.paced]
    for post in posts:
        receipt = RECEIPT.dump(Receipt(posting=True, unanswered=True, after=post.after))
        transaction.do(ops.set_field_if_absent(keys.receipts(id), post.key, receipt))

    def collect(result: Result) -> Contents:
        noted = frozenset(post.key for post in posts if post.key not in receipts.value)
        return Contents(
            messages.value, receipts.value, installation.value, watchers.value, turns.value, noted
        )

    return collect


def _store(
    transaction: Transaction, keys: Keys, id: str, messages: Sequence[OutboxMessage]
) -> None:
    for message in messages:
        transaction.do(ops.set_field(keys.outbox(id), message.key, OUTBOX_MESSAGE.dump(message)))
