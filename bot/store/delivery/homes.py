"""Keeping each person's App Home, and whose Home shows a conversation."""

from bot.store.connection import operations as ops
from bot.store.connection.database import Database
from bot.store.connection.transaction import Transaction
from bot.store.delivery.home_records import HomeLayout
from bot.store.queue.lease import Lease
from bot.store.records.formats import Unreadable
from bot.store.records.kinds import HOME_LAYOUT

OUTBOX = "home:"
"""With a person's id, it names the outbox of their redraws."""
_KEPT = 86_400.0
"""Seconds for which a Home is kept up to date, after its owner last used it."""


async def layout(database: Database, user: str) -> HomeLayout | None:
    """Raises `TooNew`."""
    stored = await database.do(ops.value(database.keys.home(user)))
    try:
        return HOME_LAYOUT.load(stored or "")
    except Unreadable:
        return None


async def save(lease: Lease, user: str, layout: HomeLayout, *, renew: bool) -> None:
    """Raises `LeaseLost`."""
    key, text = lease.database.keys.home(user), HOME_LAYOUT.dump(layout)
    await lease.do(ops.set_value(key, text, _KEPT) if renew else ops.replace_value(key, text))


async def watch(database: Database, conversation: str, user: str) -> None:
    key, transaction = database.keys.watchers(conversation), Transaction()
    transaction.do(ops.add_member(key, user))
    transaction.do(ops.expire([key], _KEPT))
    await database.run(transaction)
