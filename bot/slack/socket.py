"""The Socket Mode connection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from bot.slack.api import SlackApi, SlackError

PING_EVERY = 5.0
"""The SDK makes a new connection when pings go unanswered."""


@asynccontextmanager
async def socket_mode(app: AsyncApp, api: SlackApi, token: str) -> AsyncIterator[None]:
    """Raises `SetupError` if the token does not work, which the SDK would retry for ever."""
    try:
        opened = await api.read("apps.connections.open", token=token)
    except SlackError as error:
        what = "App-Level Token (xapp-…, with connections:write)"
        raise api.setup_error("SLACK_APP_TOKEN", what, error) from None
    handler = AsyncSocketModeHandler(app, token, ping_interval=PING_EVERY)
    handler.client.proxy = api.client.proxy
    handler.client.wss_uri = opened["url"]
    try:
        await handler.client.connect()  # type: ignore[no-untyped-call]
        yield
    finally:
        await handler.client.close()  # type: ignore[no-untyped-call]
