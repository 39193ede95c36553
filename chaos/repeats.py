"""After a takeover, a card's last update is made again for minutes. Nobody need wait for that."""

from bot.store.connection import operations as ops
from bot.store.delivery.held_outbox import Pending
from bot.store.records.kinds import OUTBOX_MESSAGE, RECEIPT


async def hold_only_repeats(database, outboxes):
    """An empty outbox does not count, since it is in the queue for some other reason."""
    for id in outboxes:
        messages = await database.do(ops.fields(database.keys.outbox(id)))
        receipts = await database.do(ops.fields(database.keys.receipts(id)))
        if not messages or not all(
            _is_repeat(messages[key], receipts.get(key)) for key in messages
        ):
            return False
    return True


def _is_repeat(stored, receipt):
    return receipt and Pending(OUTBOX_MESSAGE.load(stored), RECEIPT.load(receipt), stored).is_repeat
