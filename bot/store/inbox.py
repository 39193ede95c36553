"""Putting events into a conversation's inbox."""

from bot.core.events import Incoming
from bot.store.database import Database, Transaction
from bot.store.keys import Keys
from bot.store.records import dump

DEDUPE_WINDOW = 2 * 86_400
"""Slack's retries stop after a day."""


async def submit(database: Database, conversation: str, event: Incoming, *, once: str) -> bool:
    """Store an event, unless one was already stored under `once`. Returns whether it was new.

    Safe to repeat. Raises `Unavailable`.
    """
    transaction = database.transaction()
    transaction.durable = True
    transaction.once(once, DEDUPE_WINDOW)
    push(transaction, database.keys, conversation, event)
    return (await database.run(transaction)).refusal is None


def push(transaction: Transaction, keys: Keys, conversation: str, event: Incoming) -> None:
    transaction.do("RPUSH", keys.conversation(conversation).inbox, dump(event, whole=True))
    transaction.summon(keys.work, conversation)
