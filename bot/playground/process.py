"""The real bot, as a child process that knows only the playground's services."""

import asyncio
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from bot.playground.loopback import HOST

# A playground must never join production, whatever the shell that started it has exported.
_NEVER_INHERITED = ("REDIS_URL", "SLACK_", "SMTP_", "SAYSO_")
_PROXIES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")
_STOP_SECONDS = 20
_LAST_LINES = 20


class BotProcess:
    """Runs `sayso run` on `config` inside `async with`, its output going to `log`."""

    def __init__(self, config: Path, settings: Mapping[str, str], log: Path) -> None:
        self._config = config
        self._settings = settings
        self._log = log

    async def __aenter__(self) -> Self:
        with self._log.open("ab") as output:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "bot", "run", "--config", str(self._config)),
                cwd=self._config.parent,
                env=environment(self._settings),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        with suppress(ProcessLookupError):
            self._process.terminate()
            try:
                await asyncio.wait_for(self._process.wait(), _STOP_SECONDS)
            except TimeoutError:
                self._process.kill()
        await self._process.wait()

    @property
    def exited(self) -> bool:
        return self._process.returncode is not None

    def last_words(self) -> str:
        """Why it exited: what it wrote for a person to read, or else the end of its JSON log."""
        lines = self._log.read_text(errors="replace").splitlines()
        prose = [line for line in lines if not line.startswith("{")]
        ending = "\n".join((prose or lines)[-_LAST_LINES:]).strip()
        return ending or f"It exited with status {self._process.returncode} and no message."


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NEVER_INHERITED)}
    # slack_sdk obeys HTTP(S)_PROXY but not NO_PROXY, so it would send loopback traffic away.
    # It does not read ALL_PROXY, by which real Claude stays reachable.
    proxies = [inherited.pop(name) for name in _PROXIES if name in inherited]
    if proxies:
        inherited["all_proxy"] = proxies[0]
    direct = [os.getenv("no_proxy") or os.getenv("NO_PROXY"), HOST]
    return {**inherited, "no_proxy": ",".join(filter(None, direct)), **settings}
