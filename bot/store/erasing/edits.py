"""What it takes to erase a value from one conversation, one outbox, or some other keys.

An edit takes no lease, so an erasure that dies holds nothing up. It is one transaction, which is
refused if a worker has the item or has changed it since it was read. A worker only keeps what it
has read for as long as it holds the lease, so none can write the value back.
"""

import json
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.agent.agent_events import Nudge
from bot.agent.conversation import Phase
from bot.gate.erased import marked_calls, marked_grants
from bot.store.connection import operations as ops
from bot.store.connection.database import Database
from bot.store.connection.transaction import Refusal, Transaction
from bot.store.conversations import stamp
from bot.store.erasing import cells
from bot.store.erasing.cells import Cell
from bot.store.erasing.stored_text import Eraser, has_binary_file
from bot.store.keys import BoundedKeys, ConversationKeys, QueueKeys
from bot.store.queue import waking
from bot.store.records import kinds, state_fields
from bot.store.records.formats import TooNew, Unreadable

NOBODY = "nobody"
"""Holds a lease that an edit has taken from a worker."""

# What an edit counts.
CONVERSATIONS = "conversations"
OPEN_CALLS = "open calls"
RESULTS = "results"
FILES = "files"
BINARY_FILES = "pictures and PDFs"
MESSAGES = "undelivered messages"
OTHERS = "other records"
UNSEARCHED = "unsearched"
STRUCTURE = "structure"
_LEFT = (UNSEARCHED, STRUCTURE)
"""They stay: files whose words cannot be read, and the value inside an id or a name."""


@dataclass
class Edit:
    transaction: Transaction = field(default_factory=lambda: Transaction(durable=True))
    counts: Counter[str] = field(default_factory=Counter)
    must_wait: bool = False
    """A worker has the item, or only a later release can read it."""

    @property
    def is_needed(self) -> bool:
        return any(count for name, count in self.counts.items() if name not in _LEFT)


class Editor:
    """Each method only reads, and raises `Unavailable`."""

    def __init__(self, database: Database, eraser: Eraser) -> None:
        self._database = database
        self._keys = database.keys
        self._eraser = eraser

    async def others(self, keys: Sequence[str]) -> Edit:
        edit = Edit()
        for cell in await cells.read(self._database, keys):
            is_aside = cell.type == "set" and cell.key.startswith(self._keys.aside(""))
            erase = self._eraser.anything if is_aside else self._eraser.record
            edit.counts[OTHERS] += self._put(edit, cell, erase(cell.text))
        return edit

    async def outbox(self, id: str) -> Edit:
        edit = Edit()
        await self._require_unheld(edit, self._keys.post, id)
        async for cell in cells.read_singly(self._database, self._keys.outbox(id)):
            erased = self._eraser.record(cell.text)
            edit.counts[MESSAGES] += self._put(edit, cell, erased)
            edit.counts[UNSEARCHED] += has_binary_file(erased)
        return edit

    async def conversation(self, id: str, found: Sequence[str]) -> Edit:
        """`found` are the keys that it was seen to have, which may be of kinds not known here."""
        own, edit = self._keys.conversation(id), Edit()
        await self._require_unheld(edit, self._keys.work, id)
        keys = [key for key in {*own.kept, own.inbox, *found} if key != own.attachments.values]
        stored = await cells.read(self._database, keys)
        state = [cell for cell in stored if cell.key == own.state]
        holds_it = False
        for cell in stored:
            if cell.key == own.transcript:
                holds_it = holds_it or self._eraser.record(cell.text) != cell.text
            elif cell.key == own.results.values:
                erased = self._eraser.value.erase_from(cell.text)
                edit.counts[RESULTS] += self._put_bounded(edit, own, own.results, cell, erased)
            elif cell.key == own.ended.values:
                erased = self._eraser.record(cell.text)
                holds_it |= self._put_bounded(edit, own, own.ended, cell, erased)
            elif cell.key != own.state:
                holds_it |= self._put(edit, cell, self._eraser.record(cell.text))
        fields = {cell.place: self._eraser.record(cell.text) for cell in state}
        holds_it |= any(fields[cell.place] != cell.text for cell in state)
        holds_it = await self._files(edit, own, drop_binary=holds_it or edit.is_needed)
        if holds_it:
            edit.counts[CONVERSATIONS] += 1
            self._carry_on(edit, id, fields)
        for cell in state:
            self._put(edit, cell, fields[cell.place])
        if holds_it and state:
            _restamp(edit.transaction, own, fields.get(stamp.FIELD, ""))
        elif holds_it:
            edit.transaction.require(ops.is_absent(own.state), otherwise=Refusal.OVERTAKEN)
        return edit

    async def _files(self, edit: Edit, own: ConversationKeys, *, drop_binary: bool) -> bool:
        """Pictures and PDFs go if the value is anywhere near them. Returns whether it is."""
        keys, binary = own.attachments, {}
        async for cell in cells.read_singly(self._database, keys.values):
            erased = self._eraser.record(cell.text)
            drop_binary |= erased != cell.text
            if has_binary_file(cell.text):
                binary[cell.place] = len(cell.text.encode())
            else:
                edit.counts[FILES] += self._put_bounded(edit, own, keys, cell, erased)
        if not drop_binary:
            edit.counts[UNSEARCHED] += len(binary)
            return False
        edit.counts[BINARY_FILES] += len(binary)
        for id, size in binary.items():
            edit.transaction.do(ops.delete_field(keys.values, id))
            edit.transaction.do(ops.remove_scored(keys.order, id))
            _resize(edit.transaction, own, keys, -size)
        return True

    def _carry_on(self, edit: Edit, id: str, fields: dict[str, str]) -> None:
        """Have the conversation go on by rollover, and withdraw the calls that held the value.

        The transcript goes whole: Claude's thinking is signed, and holds its text encrypted.
        """
        own, transaction = self._keys.conversation(id), edit.transaction
        transaction.do(ops.unlink(own.transcript))
        try:
            gate = state_fields.read(id, fields).gate
        except Unreadable:  # A worker will set it aside, and begin afresh.
            return
        except TooNew:
            edit.must_wait = True
            return
        if head := fields.get(state_fields.HEAD):
            fields[state_fields.HEAD] = _needing_rollover(head)
        if calls := marked_calls(gate):
            edit.counts[OPEN_CALLS] += len(calls)
        if calls or marked_grants(gate):
            # Ahead of any click, and dated so that it lets no timer overtake one.
            transaction.do(ops.push_first(own.inbox, f"{kinds.INBOX_EVENT.dump(Nudge())}@1"))
            transaction.do(waking.mark_urgent(self._keys.work, id))
            transaction.do(waking.wake(self._keys.work, id))

    async def _require_unheld(self, edit: Edit, queue: QueueKeys, item: str) -> None:
        """A lease that has run out is taken from its holder, who may only be frozen."""
        reading = Transaction()
        holder = reading.ask(ops.field(queue.leases, item))
        ends_at = reading.ask(ops.score(queue.due, item))
        now = (await self._database.run(reading)).now
        edit.must_wait = bool(holder.value) and ends_at.value > ops.ms(now)
        same_holder = ops.field_is(queue.leases, item, holder.value or "")
        edit.transaction.require(same_holder, otherwise=Refusal.OVERTAKEN)
        if holder.value:  # It is not deleted, so the next worker knows that it is taking over.
            edit.transaction.do(ops.set_field(queue.leases, item, NOBODY))

    def _put(self, edit: Edit, cell: Cell, erased: str) -> bool:
        """Returns whether that is a change."""
        edit.counts[STRUCTURE] += self._eraser.value.is_in(erased)
        if erased != cell.text:
            cell.replace(edit.transaction, erased)
        return erased != cell.text

    def _put_bounded(
        self, edit: Edit, own: ConversationKeys, keys: BoundedKeys, cell: Cell, erased: str
    ) -> bool:
        if growth := len(erased.encode()) - len(cell.text.encode()):
            _resize(edit.transaction, own, keys, growth)
        return self._put(edit, cell, erased)


def _resize(transaction: Transaction, own: ConversationKeys, keys: BoundedKeys, by: int) -> None:
    with transaction.only_if(ops.has_field(own.state, keys.size_field)):
        transaction.do(ops.add_to_field(own.state, keys.size_field, by))


def _restamp(transaction: Transaction, own: ConversationKeys, read: str) -> None:
    unchanged = ops.field_is(own.state, stamp.FIELD, read)
    transaction.require(unchanged, otherwise=Refusal.OVERTAKEN)
    transaction.do(ops.set_field(own.state, stamp.FIELD, secrets.token_hex(8)))


def _needing_rollover(head: str) -> str:
    """It keeps its version, and is migrated as usual when a worker reads it."""
    version, _, text = head.partition("|")
    state = json.loads(text)
    state["spoiled" if version == "1" else "needs_rollover"] = True
    if state.get("phase") == Phase.THINKING:
        state["phase"] = Phase.ROLLING_OVER
    return f"{version}|{json.dumps(state, ensure_ascii=False, separators=(',', ':'))}"
