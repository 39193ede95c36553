"""Starting a process, and reading what it has used."""

import asyncio
import sys
import time
from contextlib import asynccontextmanager, suppress

import psutil

_STOP_SECONDS = 10


@asynccontextmanager
async def python(arguments, *, folder, env, log):
    """Run this interpreter on `arguments` for the length of the block."""
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, cwd=folder, env=env, stdout=output, stderr=output
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
            try:
                await asyncio.wait_for(process.wait(), _STOP_SECONDS)
            except TimeoutError:
                process.kill()
        await process.wait()


def cpu_ms(pid):
    """User and system time, over all threads."""
    if sys.platform == "linux":
        # This is the id that clock_getcpuclockid(3) gives. psutil would count in ticks of 10 ms.
        return time.clock_gettime(~pid << 3 | 2) * 1000
    times = psutil.Process(pid).cpu_times()
    return (times.user + times.system) * 1000


def memory_mb(pid):
    return psutil.Process(pid).memory_info().rss / 1e6
