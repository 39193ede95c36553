"""`sayso demo`: the real bot and the support starter, on the stand-ins, behind one page."""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

from bot.core.errors import SetupError
from bot.playground import support_desk
from bot.playground.claude import ClaudeStandIn
from bot.playground.loopback import HOST, listening
from bot.playground.mailbox import Mailbox
from bot.playground.page import Scene, application
from bot.playground.process import BotProcess
from bot.playground.responder import respond
from bot.playground.slack import SlackStandIn

_STARTER = Path(__file__).parent.parent / "starters" / "support"
_START_SECONDS = 90


async def serve(port: int) -> None:
    """Run until interrupted. Raises `SetupError` if the port is busy or the bot stops."""
    async with AsyncExitStack() as stack:
        interrupted = stack.enter_context(_interruption())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-demo-")))
        slack = await stack.enter_async_context(SlackStandIn())
        support_desk.populate(slack)
        mailbox = await stack.enter_async_context(Mailbox(slack.changes.announce))
        scripted = not os.getenv("ANTHROPIC_API_KEY")
        scene = Scene(slack, mailbox, support_desk.PROMPTS, support_desk.FOLLOW_UPS, scripted)
        try:
            address = await stack.enter_async_context(listening(application(scene), port))
        except (OSError, OverflowError) as error:
            raise SetupError(
                f"The demo cannot listen on port {port}: it is in use or not allowed. "
                "Choose another with --port, or pass --port 0 for any free one."
            ) from error

        settings = _settings(slack, mailbox, folder)
        if scripted:
            claude = await stack.enter_async_context(ClaudeStandIn(default=respond))
            settings |= {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.base_url}
        bot = await stack.enter_async_context(
            BotProcess(_copy_starter(folder), settings, folder / "bot.log")
        )

        def over() -> bool:
            return interrupted.is_set() or bot.exited

        if not await slack.changes.wait_for(lambda: slack.connections or over(), _START_SECONDS):
            raise SetupError(f"The bot did not connect in {_START_SECONDS} s.\n{bot.last_words()}")
        if not over():
            model = "a scripted stand-in for Claude" if scripted else "Claude"
            sys.stdout.write(f"Sayso is running with {model} at {address} (Ctrl-C stops it)\n")
            sys.stdout.flush()
            await slack.changes.wait_for(over)
        if not interrupted.is_set():
            raise SetupError(f"The demo's bot stopped.\n{bot.last_words()}")


@contextmanager
def _interruption() -> Iterator[asyncio.Event]:
    loop, interrupted = asyncio.get_running_loop(), asyncio.Event()
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in signals:
        loop.add_signal_handler(number, interrupted.set)
    try:
        yield interrupted
    finally:
        for number in signals:
            loop.remove_signal_handler(number)


def _settings(slack: SlackStandIn, mailbox: Mailbox, folder: Path) -> dict[str, str]:
    return {
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "SLACK_API_URL": slack.api_url,
        "SMTP_HOST": HOST,
        "SMTP_PORT": str(mailbox.port),
        "SMTP_FROM": "support@shop.example",
        "SAYSO_DATA_DIR": str(folder / "data"),
    }


def _copy_starter(folder: Path) -> Path:
    # Hidden files stay behind: a `.env` left in the starter could name real services.
    leftovers = shutil.ignore_patterns(".*", "__pycache__")
    return shutil.copytree(_STARTER, folder / "project", ignore=leftovers) / "sayso.yaml"
