"""Upkeep that belongs to no conversation. Every replica may do it, at any time."""

import asyncio
import time
from functools import partial

from bot.slack.checkpoints import checkpoint_letter
from bot.store import audit, workspace
from bot.store.audit import AuditLog
from bot.store.database import patiently
from bot.worker.services import Services

_SEAL_EVERY, _TIDY_EVERY = 1.0, 3_600.0


async def seal_audit_log(services: Services, log: AuditLog) -> None:
    settings = services.settings.audit
    while True:
        waiting = await patiently(log.seal)
        if settings.channel:
            letter_for = partial(checkpoint_letter, services.words, settings.channel)
            await patiently(partial(log.checkpoint, settings.checkpoint_every, letter_for))
        if waiting < audit.BATCH:
            await asyncio.sleep(_SEAL_EVERY)


async def tidy(services: Services, log: AuditLog) -> None:
    settings, pin = services.settings, services.pin
    # A run that was paused under this configuration needs its pin for as long as a card can last.
    lasts = settings.retention + max(terms.expires for terms in services.policy.all_terms())
    save_pin = partial(workspace.save_pin, services.database, pin.id, pin.model_dump_json())
    while True:
        await patiently(partial(save_pin, lasts + _TIDY_EVERY))
        while await patiently(lambda: log.trim(time.time() - settings.audit.retention)):
            pass
        await asyncio.sleep(min(_TIDY_EVERY, settings.audit.retention))
