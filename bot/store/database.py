"""The connection to Redis, and the one script through which everything is changed.

The client never retries by itself, since a lost reply would run a command twice. Whoever calls
`patiently` has made their operation safe to repeat.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import urlsplit

import structlog
from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from bot.core.errors import SetupError
from bot.core.terms import Charge
from bot.store.keys import Keys, QueueKeys

T = TypeVar("T")
Word = str | int | float
log = structlog.get_logger()

_OLDEST = (6, 2)
_TIMEOUT = 5.0
_PASSING = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.OutOfMemoryError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.RedisClusterException,
    OSError,
)
_PASSING_REPLIES = ("MISCONF", "NOREPLICAS", "BUSY", "MASTERDOWN", "READONLY", "OOM")


class Unavailable(Exception):
    """Redis did not answer. What was sent may or may not have been applied."""


@dataclass(frozen=True)
class Result:
    refusal: str | None
    """The label of the check that failed, if one did."""
    now: float = 0
    values: tuple[Any, ...] = ()


class Transaction:
    """Checks and commands to be run as one atomic step. See `transaction.lua`."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._checks: list[Word] = []
        self._commands: list[Word] = []

    def check(self, label: str, *words: Word) -> None:
        self._checks += [len(words) + 2, "check", label, *words]

    def do(self, *words: Word) -> None:
        self._commands += [len(words), *words]

    def once(self, what: str, within: float) -> None:
        """Refuse, as "duplicate", if a transaction has already been run for the same thing."""
        self.check("duplicate", "absent", self._keys.seen(what))
        self.do("SET", self._keys.seen(what), 1, "PX", ms(within))

    def charge(self, label: str, charge: Charge) -> None:
        """Add to a windowed counter, or refuse if that would take it past its limit."""
        self.check_room(label, charge)
        self.count(charge)

    def check_room(self, label: str, charge: Charge) -> None:
        counter = self._keys.counter(charge.counter)
        self.check(label, "room", counter, ms(charge.window), charge.amount, charge.limit)

    def count(self, charge: Charge) -> None:
        self.do("count", self._keys.counter(charge.counter), ms(charge.window), charge.amount)

    def summon(self, queue: QueueKeys, item: str) -> None:
        self.do("summon", *self._of(queue), item)

    def release(self, queue: QueueKeys, item: str, wake_at: float | None) -> None:
        self.do("release", *self._of(queue), item, "" if wake_at is None else ms(wake_at))
        self.do("HDEL", queue.strikes, item)

    @property
    def words(self) -> list[Word]:
        return self._checks + self._commands

    def _of(self, queue: QueueKeys) -> list[str]:
        return [self._keys.bell, queue.name, queue.due, queue.leases, queue.summoned]


class Database:
    def __init__(self, url: str, namespace: str) -> None:
        self.keys = Keys(namespace)
        try:
            self.address = _without_secrets(url)
            self._redis = _client(url)
        except ValueError:
            raise SetupError(
                "REDIS_URL is not a Redis address. Write it like redis://:password@host:6379/0, "
                "with any symbols in the password percent-encoded, or unset it to use the "
                "embedded server."
            ) from None
        self._scripts = {
            name: self._redis.register_script((files(__package__) / f"{name}.lua").read_text())
            for name in ("transaction", "leases")
        }
        self._down = False

    async def check_server(self) -> None:
        """Raises `SetupError` unless a recent enough server answers."""
        try:
            async with asyncio.timeout(_TIMEOUT):
                info = await self._redis.info("server")
        except (exceptions.RedisError, *_PASSING) as error:
            cause = str(error).rstrip(".") or "it did not answer"
            raise SetupError(
                f"Redis at {self.address} cannot be used: {cause}. Start it or "
                "correct REDIS_URL, or unset REDIS_URL to use the embedded server."
            ) from None
        version = str(info["redis_version"])
        if tuple(map(int, version.split(".")[:2])) < _OLDEST:
            raise SetupError(f"Redis at {self.address} is {version}. Upgrade it to 6.2 or later.")

    async def close(self) -> None:
        await self._redis.aclose()

    def transaction(self) -> Transaction:
        return Transaction(self.keys)

    async def run(self, transaction: Transaction) -> Result:
        """One attempt. Raises `Unavailable`."""
        reply = await self.script("transaction", [self.keys.bell], transaction.words)
        if reply[0] != "ok":
            return Result(refusal=reply[0])
        return Result(None, reply[1] / 1000, tuple(reply[2:]))

    async def script(self, name: str, keys: list[str], words: list[Word]) -> Any:
        return await self._attempt(self._scripts[name](keys, words))

    async def command(self, *words: Word) -> Any:
        """One attempt at one command. Raises `Unavailable`."""
        return await self._attempt(self._redis.execute_command(*words))  # type: ignore[no-untyped-call]

    async def _attempt(self, operation: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(_TIMEOUT):
                result = await operation
        except (exceptions.RedisError, *_PASSING) as error:
            if not (isinstance(error, _PASSING) or str(error).startswith(_PASSING_REPLIES)):
                raise
            if not self._down:
                log.error("redis.unavailable", address=self.address, error=type(error).__name__)
            self._down = True
            raise Unavailable(f"Redis at {self.address} is not answering.") from error
        if self._down:
            self._down = False
            log.info("redis.available", address=self.address)
        return result


async def patiently(operation: Callable[[], Awaitable[T]]) -> T:
    """Repeat an operation until Redis is back."""
    wait = 0.01
    while True:
        try:
            return await operation()
        except Unavailable:
            await asyncio.sleep(wait)
            wait = min(wait * 2, 0.5)


def ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)


def pairs(flat: list[str]) -> dict[str, str]:
    """A hash, as a script returns it."""
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _client(url: str) -> Redis:
    pool = BlockingConnectionPool.from_url(
        url,
        max_connections=32,
        timeout=None,
        socket_timeout=None,  # We time each operation: the client's way can swallow a cancellation.
        retry=Retry(NoBackoff(), 0),
        decode_responses=True,
        encoding_errors="replace",
        protocol=2,
        legacy_responses=True,
    )
    return Redis.from_pool(pool)


def _without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
