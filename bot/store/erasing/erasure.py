"""Going through every key. Each step is whole in itself, so running again resumes an erasure."""

import asyncio
import re
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from bot.base.errors import SetupError
from bot.store.audit import chain
from bot.store.audit.chain import AuditLog
from bot.store.audit.keyring import Standing
from bot.store.audit.rewriting import Rewrite, Superseded, is_alterable
from bot.store.audit.verification import OLD_KEY_MISSING, lacks_old_key
from bot.store.connection import operations as ops
from bot.store.connection.transaction import Transaction
from bot.store.delivery import homes
from bot.store.erasing import cells
from bot.store.erasing.edits import NOBODY, STRUCTURE, Edit, Editor
from bot.store.erasing.spellings import Value
from bot.store.erasing.stored_text import Eraser
from bot.store.queue import waking

AUDIT_ENTRIES = "audit entries"
PATIENCE = 60.0
"""Seconds to wait for workers to let go."""

_CONVERSATION = re.compile(r"conversation:([^:]+(?::[\d.]+)?):.+")
_OUTBOX = re.compile(r"outbox:(.+):letters")
_ONLY_IDS = re.compile(r"(?:seen|counter|usage|work|post|lines|follow_up):|outbox:.+:receipts$")
_AUDIT = "audit:"
_PROMPTS = "pin:"
"""Copies of the configuration, which a change would only part from their ids."""
_SIGN_INS = "sign_ins"
"""Encrypted, so a match would be by chance, and a change would destroy one."""
_KEYS_AT_ONCE = 20
_RETRY_AFTER = 0.2

MakeEdit = Callable[[], Awaitable[Edit]]
"""Reads a place afresh, and gives the edit that it needs now."""


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)
    places: dict[str, MakeEdit] = field(default_factory=dict)
    """Each that holds the value, by name."""
    conversations: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.places or self.counts[AUDIT_ENTRIES])


@dataclass
class Outcome:
    left: Findings
    log_problem: str | None = None


class Erasure:
    """Each method raises `Unavailable`."""

    def __init__(self, log: AuditLog, value: Value) -> None:
        self._log = log
        self._database = log.database
        self._eraser = Eraser(value)
        self._editor = Editor(log.database, self._eraser)

    async def check_key(self) -> None:
        """Raises `SetupError` unless this key can sign for an erasure."""
        standing = await self._log.standing()
        if standing is Standing.SUCCESSOR:
            raise SetupError("Start a bot with the new SAYSO_AUDIT_KEY before erasing with it.")
        if standing is not Standing.SIGNER:
            raise SetupError("Erasing needs the SAYSO_AUDIT_KEY that signs the audit log.")
        if await lacks_old_key(self._log):  # Its entries would be altered, and not signed for.
            raise SetupError(OLD_KEY_MISSING)

    async def find(self) -> Findings:
        """Changes nothing."""
        found = Findings()
        for name, make_edit in (await self._places()).items():
            edit = await make_edit()
            found.counts += edit.counts
            if edit.is_needed:
                found.places[name] = make_edit
                if name.startswith("conversation "):
                    found.conversations.append(name.removeprefix("conversation "))
        async for _, text in self._log.entries():
            if is_alterable(text) and self._eraser.value.is_in(text):
                is_altered = self._eraser.anything(text) != text
                found.counts[AUDIT_ENTRIES if is_altered else STRUCTURE] += 1
        return found

    async def run(self, found: Findings, by: str, patience: float = PATIENCE) -> Outcome:
        """Erase and look again, since a bot may have copied the value meanwhile."""
        await self._announce(found, by)
        outcome = Outcome(found)
        give_up_at = time.monotonic() + patience
        while outcome.left:
            waiting = list(outcome.left.places.values())
            while waiting := [one for one in waiting if not await self._apply(one)]:
                if time.monotonic() >= give_up_at:
                    break
                await asyncio.sleep(_RETRY_AFTER)
            is_last_try = time.monotonic() >= give_up_at
            await self._outlast_home_redraws(give_up_at)
            await self._seal()
            if outcome.left.counts[AUDIT_ENTRIES]:
                outcome.log_problem = await self._rewrite_log(by)
            outcome.left = await self.find()
            if is_last_try:
                break
        return outcome

    async def _announce(self, found: Findings, by: str) -> None:
        """First, so that even an erasure that is interrupted is on record."""
        transaction = Transaction(durable=True)
        counts = ", ".join(f"{name}: {count}" for name, count in found.counts.items() if count)
        text = chain.own_entry("audit.erasure_begun", user=by, detail=counts)
        transaction.do(ops.push(self._database.keys.audit_unsealed, text))
        await self._database.run(transaction)
        await self._seal()

    async def _apply(self, make_edit: MakeEdit) -> bool:
        edit = await make_edit()
        if not edit.is_needed:
            return True
        return not edit.must_wait and not (await self._database.run(edit.transaction)).refusal

    async def _outlast_home_redraws(self, give_up_at: float) -> None:
        """Each may have read the value, and have yet to store it. A slow one loses its lease."""
        give_up_at = min(give_up_at, time.monotonic() + waking.LEASE)
        redraws = await self._home_redraws()
        while redraws and time.monotonic() < give_up_at:
            await asyncio.sleep(_RETRY_AFTER)
            redraws &= await self._home_redraws()
        leases, transaction = self._database.keys.post.leases, Transaction(durable=True)
        for item, token in redraws:
            with transaction.only_if(ops.field_is(leases, item, token)):
                transaction.do(ops.set_field(leases, item, NOBODY))
        await self._database.run(transaction)

    async def _home_redraws(self) -> set[tuple[str, str]]:
        """The outbox and the lease's token of each that is under way."""
        tokens = await self._database.do(ops.fields(self._database.keys.post.leases))
        return {
            (item, token)
            for item, token in tokens.items()
            if item.startswith(homes.OUTBOX) and token != NOBODY
        }

    async def _seal(self) -> None:
        while await self._log.seal() >= chain.BATCH:
            pass

    async def _rewrite_log(self, by: str) -> str | None:
        await self.check_key()
        try:
            return (await Rewrite(self._log, self._eraser.anything, by).run()).problem
        except Superseded:
            raise SetupError(
                "Another erasure, or a failover, interrupted this one. Run it again to finish."
            ) from None

    async def _places(self) -> dict[str, MakeEdit]:
        editor, prefix = self._editor, self._database.keys.prefix
        conversations: dict[str, list[str]] = defaultdict(list)
        outboxes, others = [], []
        for key in sorted({key async for key in cells.all_keys(self._database)}):
            name = key.removeprefix(prefix)
            if found := _CONVERSATION.fullmatch(name):
                conversations[found[1]].append(key)
            elif found := _OUTBOX.fullmatch(name):
                outboxes.append(found[1])
            elif not (_ONLY_IDS.match(name) or name.startswith((_AUDIT, _PROMPTS, _SIGN_INS))):
                others.append(key)
        places: dict[str, MakeEdit] = {}
        for id, keys in conversations.items():
            places[f"conversation {id}"] = partial(editor.conversation, id, keys)
        for id in outboxes:
            places[f"outbox {id}"] = partial(editor.outbox, id)
        for at in range(0, len(others), _KEYS_AT_ONCE):
            places[f"other records {at}"] = partial(editor.others, others[at : at + _KEYS_AT_ONCE])
        return places
