"""The reference MCP servers, which `make test` installs beside this Python."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pytest

PROGRAMS = Path(sys.executable).parent
PATH = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"

# The everything server has no setting for its address, and would listen on all of them.
_ON_LOOPBACK = """
import { Server } from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => {
    console.log(`at ${this.address().address}:${this.address().port}`);
  });
};
"""


def installed(name):
    program = PROGRAMS / f"mcp-server-{name}"
    if not program.exists():
        give_up = pytest.fail if os.getenv("CI") else pytest.skip
        give_up(f"{program.name} is not installed. `make test` installs it, given npm.")
    return str(program)


@asynccontextmanager
async def everything_over_http(port=0):
    """Yields the process and its port."""
    preload = f"--import=data:text/javascript,{quote(_ON_LOOPBACK)}"
    process = await asyncio.create_subprocess_exec(
        *("node", preload, installed("everything"), "streamableHttp"),
        env={"PATH": PATH, "PORT": str(port)},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        await process.stdout.readuntil(b"at 127.0.0.1:")
        yield process, int(await process.stdout.readline())
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
