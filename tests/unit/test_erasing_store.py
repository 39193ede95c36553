"""Erasing on a real Redis: the chain, forgeries, and whatever else is going on meanwhile."""

import json
import time
from dataclasses import replace

import pytest

from bot.base.errors import SetupError
from bot.gate.audit_entry import AuditEntry
from bot.gate.erased import MARK
from bot.store.audit import chain
from bot.store.audit.chain import AuditLog
from bot.store.audit.rewriting import Rewrite, Superseded
from bot.store.audit.sealed import START
from bot.store.audit.verification import ERASED, verify
from bot.store.connection import operations as ops
from bot.store.connection.database import Unavailable
from bot.store.connection.transaction import Transaction
from bot.store.erasing.edits import NOBODY, Editor
from bot.store.erasing.erasure import Erasure
from bot.store.erasing.spellings import Value
from bot.store.erasing.stored_text import Eraser
from tests.support.traces_of import keys_holding
from tests.unit import test_audit_log as audit
from tests.unit.test_audit_log import problem, rewrite

url, database = audit.url, audit.database
JANE, JOHN, THREAD = "jane@shop.example", "john@shop.example", "C1:1767225600.000100"
RECORD = f'1|{{"run":"r","text":"to {JANE}"}}'


async def say(database, *texts):
    transaction = Transaction()
    entries = [AuditEntry(at=1, event="request.received", detail=text) for text in texts]
    chain.append(transaction, database.keys, entries)
    await database.run(transaction)


@pytest.fixture
async def log(database):
    log = AuditLog(database, "key")
    await say(database, "hello", JANE, f"{JANE} and {JOHN}", "bye")
    await log.seal()
    return log


async def erase(log, value=JANE):
    erasure = Erasure(log, Value(value))
    await erasure.check_key()
    return await erasure.run(await erasure.find(), "operator", patience=0)


async def holding(database, value=JANE):
    return await keys_holding(database.command, value, f"{database.keys.prefix}*")


def rewriting(log, value=JANE):
    return Rewrite(log, Eraser(Value(value)).anything, "operator").run()


def before_the_swap(monkeypatch, database, happening):
    run = database.run

    async def intercept(transaction):
        if "RENAME" in transaction.words:
            monkeypatch.undo()
            await happening()
        return await run(transaction)

    monkeypatch.setattr(database, "run", intercept)


async def test_the_chain_and_its_checkpoints_hold_through_erasures(database, log):
    checkpoints = [sealed.link async for sealed in log.sealed()]
    await say(database, f"unsealed {JANE}")
    for value in (JANE, JOHN):
        assert not (await erase(log, value)).left
        assert await holding(database, value) == []
    report = await verify(log, checkpoints)
    assert (report.problem, report.erased, report.checkpoints) == (None, 3, 4)
    entries = [json.loads(text) async for _, text in log.entries()]
    assert entries[2]["detail"] == f"{MARK} and {MARK}"
    assert [entry["event"] for entry in entries[5:]] == ["audit.erasure_begun", ERASED] * 2
    assert await database.command("TTL", database.keys.audit_log) == -1


async def test_a_log_of_many_pages_is_erased_verified_and_trimmed(database, log):
    await say(database, *[JANE] * (2 * chain.BATCH + 10))
    await erase(log)
    report = await verify(log, [])
    assert (report.problem, report.erased) == (None, 2 * chain.BATCH + 12)
    while await log.trim(time.time()):
        assert await problem(log) is None
    assert [sealed async for sealed in log.sealed()] == []


async def test_entries_from_before_there_was_a_key_are_erased_too(database):
    await say(database, JANE, JOHN)
    await erase(AuditLog(database, None))
    log = AuditLog(database, "key")
    await erase(log, JOHN)
    assert await holding(database) == await holding(database, JOHN) == []
    assert await problem(log) is None


@pytest.mark.parametrize("keys", [[None], ["other"], ["new", ["key"]]])
async def test_erasing_needs_the_key_that_signs(database, log, keys):
    with pytest.raises(SetupError, match="SAYSO_AUDIT_KEY"):
        await erase(AuditLog(database, *keys))


async def test_erasing_needs_the_old_keys_until_their_entries_are_trimmed(database, log):
    """Without one, its entries would be altered unsigned, and never verify again."""
    both, only_new = AuditLog(database, "new", ["key"]), AuditLog(database, "new")
    cut = time.time()
    await both.seal()
    await say(database, JANE)
    with pytest.raises(SetupError, match="SAYSO_AUDIT_OLD_KEYS"):
        await erase(only_new)
    assert await problem(both) is None

    await both.trim(cut)
    assert not (await erase(only_new)).left
    assert await problem(only_new) is None


async def forge(database, forger, number):
    """Pass an edit off as an erasure, with a record that the bot will seal."""
    entries = [sealed async for sealed in forger.sealed()]
    altered = replace(entries[number - 1], text=json.dumps({"detail": f"forged for {JOHN}"}))
    proof = forger.signatures.erasure_proof(entries[number - 2].link, altered)
    await rewrite(database, lambda rows: rows[number].update(entry=altered.text, erased=proof))
    record = chain.own_entry(ERASED, proofs={number: proof})
    await database.command("RPUSH", database.keys.audit_unsealed, record)


@pytest.mark.parametrize("key", ["guess", "key"], ids=["no key", "a retired key"])
async def test_an_edit_cannot_pose_as_an_erasure_nor_be_laundered_by_one(database, log, key):
    new = AuditLog(database, "new", ["key"])
    await erase(log)
    await new.seal()
    assert await problem(new) is None
    await forge(database, AuditLog(database, key), 3)
    await new.seal()
    assert "Entry 3 has been changed" in await problem(new)
    await erase(new, JOHN)
    assert await holding(database, JOHN) == []
    assert "Entry 3 has been changed" in await problem(new)


async def test_an_entry_that_was_tampered_with_loses_the_value_and_still_fails(database, log):
    await rewrite(database, lambda rows: rows[2].update(entry=f"not even JSON, {JANE}"))
    assert "Entry 2 has been changed" in (await erase(log)).log_problem
    assert await holding(database) == []
    assert "Entry 2 has been changed" in await problem(log)


async def test_an_erased_entry_cannot_be_edited(database, log):
    await erase(log)
    await rewrite(database, lambda rows: rows[2].update(entry=rows[3]["entry"]))
    assert "Entry 2 has been changed" in await problem(log)


async def test_a_false_date_on_an_erased_entry_gets_nothing_trimmed(database, log):
    first = replace(await anext(log.sealed()), at="1")
    proof = log.signatures.erasure_proof(START, first)
    await rewrite(database, lambda rows: rows[1].update(at="1", erased=proof))
    new = AuditLog(database, "new", ["key"])
    await new.seal()
    assert await new.trim(100) == 0


@pytest.mark.parametrize("chore", ["seal", "trim"])
async def test_a_bot_may_seal_or_trim_meanwhile(database, log, monkeypatch, chore):
    cut = time.time()
    await say(database, JANE)
    await log.seal()

    async def seal():
        await say(database, JANE)
        await log.seal()

    before_the_swap(monkeypatch, database, seal if chore == "seal" else lambda: log.trim(cut))
    await rewriting(log)
    report = await verify(log, [])
    assert (report.problem, report.erased) == (None, 4 if chore == "seal" else 1)
    assert await holding(database) == []


async def test_an_interrupted_erasure_is_on_record_and_can_be_run_again(database, log, monkeypatch):
    async def fail():
        raise Unavailable

    before_the_swap(monkeypatch, database, fail)
    with pytest.raises(Unavailable):
        await erase(log)
    assert await problem(log) is None
    assert "erasure_begun" in [text async for _, text in log.entries()][-1]
    assert await database.command("TTL", database.keys.audit_draft) > 0
    await erase(log)
    assert (await problem(log), await holding(database)) == (None, [])


@pytest.mark.parametrize("rival", ["another erasure", "an eviction"])
async def test_a_copy_that_is_stale_or_gone_never_replaces_the_log(
    database, log, monkeypatch, rival
):
    async def happening():
        if rival == "an eviction":
            await database.command("DEL", database.keys.audit_draft)
        else:
            await rewriting(log, JOHN)

    before_the_swap(monkeypatch, database, happening)
    with pytest.raises(Superseded):
        await rewriting(log)
    assert await problem(log) is None
    assert await holding(database) == [database.keys.audit_log]


async def test_every_kind_of_key_loses_the_value_and_keeps_its_expiry(database, log):
    keys = database.keys
    own = keys.conversation(THREAD)
    commands = [
        ("RPUSH", own.inbox, f"{RECORD}@5"),
        ("RPUSH", own.journal, RECORD),
        ("HSET", own.state, "step", RECORD),
        ("HSET", own.helper_calls, "c", RECORD),
        ("HSET", own.results.values, "c", JANE),
        ("HSET", own.ended.values, "c", RECORD),
        ("HSET", own.attachments.values, "c", RECORD[2:]),
        ("SET", own.state.replace(":state", ":of_a_later_release"), RECORD),
        ("HSET", keys.outbox(f"tidy:{THREAD}"), "k", RECORD),
        ("SET", keys.home("U1"), RECORD),
        ("SADD", keys.aside(THREAD), RECORD, f"rubbish {JANE}"),
        ("HSET", keys.aside_state(THREAD), "state", RECORD[:-2]),
    ]
    for words in [*commands, ("RPUSH", own.transcript, RECORD[2:])]:
        await database.command(*words)
        await database.command("EXPIRE", words[1], 1_000)
    assert len(await holding(database)) == len(commands) + 2
    assert not (await erase(log)).left
    assert await holding(database) == []
    assert all([await database.command("TTL", words[1]) > 0 for words in commands])


@pytest.mark.parametrize("kind", ["work", "post"])
async def test_what_a_worker_holds_waits_until_its_lease_has_run_out(database, log, kind):
    keys, queue = database.keys, getattr(database.keys, kind)
    key = keys.conversation(THREAD).ended.values if kind == "work" else keys.outbox(THREAD)
    await database.command("HSET", key, "c", RECORD)
    await database.command("HSET", queue.leases, THREAD, "token")
    await database.do(ops.score_with_time(queue.due, THREAD, ahead=1_000))
    assert (await erase(log)).left
    assert await holding(database) == [key]

    await database.command("ZADD", queue.due, 1, THREAD)
    assert not (await erase(log)).left
    # Its holder is fenced out, and the next worker still learns that it is taking over.
    assert await database.command("HGET", queue.leases, THREAD) == NOBODY


@pytest.mark.parametrize("meanwhile", ["leased", "committed"])
async def test_an_edit_is_refused_if_a_worker_has_come_since_it_was_read(database, meanwhile):
    own = database.keys.conversation(THREAD)
    await database.command("RPUSH", own.journal, RECORD)
    await database.command("HSET", own.state, "stamp", "first")
    edit = await Editor(database, Eraser(Value(JANE))).conversation(THREAD, [])
    if meanwhile == "leased":
        await database.command("HSET", database.keys.work.leases, THREAD, "token")
    else:
        await database.command("HSET", own.state, "stamp", "second")
    assert (await database.run(edit.transaction)).refusal
