"""Starts `sayso` commands as real processes, forked from one that has done the slow imports.

Importing the SDKs takes seconds, and the suite starts about a hundred processes. The tests of the
kit, the demo, the wheel and the chaos run start theirs from nothing.
"""

import asyncio
import multiprocessing
import os
import signal
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


class Forked:
    """The part of `asyncio.subprocess.Process` that the tests use."""

    def __init__(self, words, folder, env, output):
        output.touch()
        self._process = _CONTEXT.Process(target=_run, args=(words, folder, env, output))
        self._process.start()
        self.pid, self._ended = self._process.pid, asyncio.Event()
        self.returncode = None
        asyncio.get_running_loop().add_reader(self._process.sentinel, self._reap)

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    async def wait(self):
        await self._ended.wait()
        return self.returncode

    def _reap(self):
        asyncio.get_running_loop().remove_reader(self._process.sentinel)
        self._process.join()
        self.returncode = self._process.exitcode
        self._process.close()
        self._ended.set()


def _run(words, folder, env, output):
    from bot.cli import main

    with output.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["sayso", *words]
    main()
