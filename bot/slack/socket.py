"""The Socket Mode connection."""

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from bot.slack.api import SlackApi, SlackError

PING_EVERY = 5.0
"""The SDK makes a new connection when pings go unanswered."""


class Socket:
    def __init__(self, app: AsyncApp, api: SlackApi, token: str) -> None:
        self._api, self._token = api, token
        self._client = AsyncSocketModeHandler(app, token, ping_interval=PING_EVERY).client
        self._client.proxy = api.client.proxy

    async def connect(self) -> None:
        """Raises `SetupError` if the token does not work, which the SDK would retry for ever."""
        self._client.wss_uri = await socket_url(self._api, self._token)
        await self._client.connect()  # type: ignore[no-untyped-call]

    async def is_connected(self) -> bool:
        return await self._client.is_connected()

    async def close(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]


async def socket_url(api: SlackApi, token: str) -> str:
    """Raises `SetupError`."""
    try:
        return str((await api.read("apps.connections.open", token=token))["url"])
    except SlackError as error:
        what = "App-Level Token (xapp-…, with connections:write)"
        raise api.setup_error("SLACK_APP_TOKEN", what, error) from None
