"""Whether a Redis server is set up to keep what it is given."""

from dataclasses import dataclass

from redis.exceptions import ResponseError

from bot.store.database import Database

EVICTION = (
    "Redis may evict keys, and with them open approvals. Set `maxmemory-policy noeviction` on it."
)
NO_AOF = (
    "A restart of Redis would lose recent records, and an approved action could run twice. Set "
    "`appendonly yes` and `appendfsync always` on it."
)
LAZY_FSYNC = (
    "Unless `appendfsync` is `always`, a power cut can lose the last second, including the record "
    "that an action has started. Set it on the server."
)


@dataclass(frozen=True)
class Server:
    version: str
    eviction: str | None
    append_only: bool
    fsync: str | None
    """None where the host does not let us ask."""


async def describe(database: Database) -> Server:
    info = await database.command("INFO")
    try:
        fsync = (await database.command("CONFIG GET", "appendfsync")).get("appendfsync")
    except ResponseError:
        fsync = None
    version = info.get("valkey_version") or info["redis_version"]
    return Server(str(version), info.get("maxmemory_policy"), bool(info.get("aof_enabled")), fsync)
