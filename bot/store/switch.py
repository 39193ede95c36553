"""The pause switch. The gate reads it, so it holds on every replica from the instant it is set."""

import time

from bot.core.change import AuditEntry
from bot.core.conversation import EVERY_TOOL
from bot.core.events import Nudge
from bot.store import audit, inbox, index
from bot.store.database import Database, Transaction, pairs


async def paused(database: Database) -> list[str]:
    return list(await database.command("HKEYS", database.keys.paused))


async def pause(database: Database, tool: str | None, by: str) -> dict[str, str]:
    """Stop one tool's actions, or all. Returns what is now paused, and by whom."""
    transaction = database.transaction()
    transaction.do("HSET", database.keys.paused, tool or EVERY_TOOL, by)
    return await _switch(database, transaction, "actions.paused", tool, by)


async def resume(database: Database, tool: str | None, by: str) -> dict[str, str]:
    """Lift one tool's pause, or every pause. Returns what is still paused, and by whom."""
    transaction, key = database.transaction(), database.keys.paused
    transaction.do(*(("HDEL", key, tool) if tool else ("DEL", key)))
    return await _switch(database, transaction, "actions.resumed", tool, by)


async def _switch(
    database: Database, transaction: Transaction, event: str, tool: str | None, by: str
) -> dict[str, str]:
    keys = database.keys
    transaction.do("HGETALL", keys.paused)
    audit.append(transaction, keys, [AuditEntry(at=time.time(), event=event, tool=tool, user=by)])
    # Those known now are woken in the same step, so that dying part-way cannot strand them.
    known = await index.open_conversations(database)
    for conversation in known:
        inbox.push(transaction, keys, conversation, Nudge())
    switched = pairs((await database.run(transaction)).values[1])
    stragglers = database.transaction()
    for conversation in await index.open_conversations(database) - known:
        inbox.push(stragglers, keys, conversation, Nudge())
    await database.run(stragglers)
    return switched
