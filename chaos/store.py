"""The bot's Redis: a primary and a replica under Sentinel, with `appendfsync always`."""

from contextlib import asynccontextmanager
from functools import partial

from bot.store.audit.chain import AuditLog
from bot.store.audit.verification import verify
from bot.store.connection.database import Database, retry_until_available
from bot.store.keys import Keys
from bot.store.records.kinds import AUDIT_ENTRY
from bot.testing.harness import AUDIT_KEY
from chaos.repeats import hold_only_repeats
from chaos.servers import DURABLE, SERVICE, eventually, hosts, redis_servers

_NAMESPACE = "sayso"
_KEYS = Keys(_NAMESPACE)


class Store:
    def __init__(self, pair, sentinels):
        self.sentinels = sentinels
        self.url = f"redis+sentinel://{hosts(sentinels)}/{SERVICE}?replicas=1"
        self.database = Database(self.url, _NAMESPACE)
        self._pair = pair

    async def primary(self):
        return await eventually(self._agreed_primary, 120)

    async def replica(self):
        primary = await self.primary()
        return next(server for server in self._pair if server is not primary)

    async def heal(self):
        await (await self.primary()).confirmed_by(1)

    async def is_idle(self):
        """Whether nothing is left to work on, deliver or seal."""

        async def look():
            if await self.database.command("EXISTS", _KEYS.work.leases, _KEYS.audit_unsealed):
                return False
            outboxes = await self.database.command("ZRANGE", _KEYS.post.due, 0, -1)
            return await hold_only_repeats(self.database, outboxes)

        return await retry_until_available(look)

    async def leases(self):
        """The conversations that someone holds."""
        read = partial(self.database.command, "HKEYS", _KEYS.work.leases)
        return set(await retry_until_available(read))

    async def outlast_leases(self):
        """Wait until each present lease has ended, and so has that of whoever took it over."""
        held = await self.leases()

        async def all_were_released():
            held.intersection_update(await self.leases())
            return not held

        await eventually(all_were_released, 120)

    async def audit(self, copy):
        """The log's entries, and what is wrong with it, if anything.

        The servers go with the run, so the entries are also written to the file `copy`.
        """
        log = AuditLog(self.database, AUDIT_KEY)

        async def read():
            return [text async for _, text in log.entries()], (await verify(log, [])).problem

        texts, problem = await retry_until_available(read)
        copy.write_text("\n".join(texts))
        return [AUDIT_ENTRY.adapter.validate_json(text) for text in texts], problem

    async def _agreed_primary(self):
        primaries = [server for server in self._pair if await server.is_primary()]
        views = [await sentinel.ask("SENTINEL MASTER", SERVICE) for sentinel in self.sentinels]
        named = {(view["port"], view["flags"]) for view in views}
        if len(primaries) == 1 and named == {(primaries[0].port, "master")}:
            return primaries[0]
        return None


@asynccontextmanager
async def open_store(folder, sentinels):
    async with redis_servers(folder) as servers:
        pair = await servers.replicated(1, *DURABLE)
        store = Store(pair, await servers.sentinels(sentinels, pair[0], down_after=2))
        try:
            yield store
        finally:
            await store.database.close()
