"""Runs the bot with one safeguard patched out: `python -m tests.support.sabotage NAME run`."""

import sys

from bot.cli import main
from bot.store import queue
from bot.store.conversations import HeldConversation
from bot.store.database import Transaction
from bot.tools import running


def fencing():
    """No write checks that its worker still holds the conversation, or has its latest state."""
    check = Transaction.check

    def unfenced(self, label, *words):
        if label != "lost":
            check(self, label, *words)

    Transaction.check = unfenced


def started():
    """An action runs without its start being stored."""
    commit = HeldConversation.commit

    async def unrecorded(self, change, letters, **options):
        return None if change.gate else await commit(self, change, letters, **options)

    HeldConversation.commit = unrecorded


if __name__ == "__main__":
    # So that a takeover comes sooner, and a frozen worker's preview cannot time out meanwhile.
    queue.LEASE, running.HOOK_TIMEOUT = 4.0, 120.0
    {"fencing": fencing, "started": started}[sys.argv.pop(1)]()
    main()
