"""Slack's Web API, with every failure turned into one kind of error."""

import asyncio
import io
import posixpath
import time
from collections.abc import AsyncIterator, Container
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import proxy_bypass

import aiohttp
import structlog
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.base.data import Json
from bot.base.errors import SetupError
from bot.base.place import Place
from bot.slack import late_requests

log = structlog.get_logger()

Argument = str | int | bool | Json | list[Json] | None
"""Of a Web API method. None is not sent."""

TIMEOUT = 8.0
_FILE_TIMEOUT = 30.0
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 3
_PAGE_SIZE = 200
PASSING = {
    "fatal_error",
    "internal_error",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    # Someone can put the token right, and the message is still wanted then.
    "invalid_auth",
    "token_expired",
    "token_revoked",
}
BAD_TOKEN = {"account_inactive", "invalid_auth", "not_authed", "token_expired", "token_revoked"}


class SlackError(Exception):
    def __init__(
        self,
        code: str,
        *,
        passing: bool,
        retry_after: float | None = None,
        limit: str = "",
        detail: str = "",
    ) -> None:
        super().__init__(code)
        self.code = code
        self.passing = passing
        """Trying again may work. Unless it was rate limited, the call may also have had effect."""
        self.retry_after = retry_after
        self.limit = limit
        """The rate limit that it met, if any. See `limit_on`."""
        self.detail = detail
        """The scope that is needed, or the place at fault. It may quote what was sent."""

    @property
    def said(self) -> str:
        return f"{self.code}: {self.detail}" if self.detail else self.code


@dataclass(frozen=True)
class Identity:
    user: str
    bot: str
    team: str
    enterprise: str | None
    url: str
    """The workspace's address, with which links to its messages begin."""

    @property
    def owner(self) -> str:
        """The name by which a store knows whose it is."""
        return f"{self.team}/{self.user}"

    def wrote(self, message: Json) -> bool:
        return message.get("bot_id") == self.bot or message.get("user") == self.user


class SlackApi:
    def __init__(self, token: str, url: str, session: aiohttp.ClientSession) -> None:
        # The SDK would resend a post after a dropped connection, and so post it twice.
        self.client = AsyncWebClient(token, url, session=session, retry_handlers=[])
        if proxy_bypass(urlsplit(url).hostname or ""):
            self.client.proxy = None  # The SDK reads HTTPS_PROXY, but not NO_PROXY.
        late_requests.watch(session)
        self.session = session
        self.token_works = True
        """What the last `check_token` that Slack answered found."""
        self._barred_until: dict[str, float] = {}

    async def identify(self) -> Identity:
        """Raises `SetupError` if the token does not work."""
        try:
            reply = await self.read("auth.test")
        except SlackError as error:
            raise self.setup_error(
                "SLACK_BOT_TOKEN", "Bot User OAuth Token (xoxb-…)", error
            ) from None
        if not reply.get("bot_id"):
            raise SetupError("SLACK_BOT_TOKEN is not a bot's. Use the token that starts xoxb-.")
        return Identity(
            reply["user_id"],
            reply["bot_id"],
            reply["team_id"],
            reply.get("enterprise_id"),
            reply["url"],
        )

    async def check_token(self) -> None:
        try:
            await self.read("auth.test", patience=0)
        except SlackError as error:
            if error.code in BAD_TOKEN and self.token_works:
                self.token_works = False
                fix = "Reinstall the app. If that gives it a new token, set SLACK_BOT_TOKEN."
                log.error("slack.token_refused", reason=error.code, fix=fix)
        else:
            if not self.token_works:
                log.info("slack.token_accepted")
            self.token_works = True

    async def scopes(self) -> set[str] | None:
        """Those that the token has, if Slack says."""
        try:
            granted = (await self._call("auth.test")).headers.get("x-oauth-scopes")
        except SlackError:
            return None
        return None if granted is None else set(granted.replace(" ", "").split(","))

    def setup_error(self, variable: str, what: str, error: SlackError) -> SetupError:
        if error.code.startswith(("no_reply", "http_")):
            return SetupError(
                f"Slack at {self.client.base_url} did not answer ({error.code}). Check the "
                "network, and SLACK_API_URL if you set it."
            )
        if error.passing and error.code not in BAD_TOKEN:
            return SetupError(f"Slack cannot answer just now ({error.code}). Try again shortly.")
        return SetupError(f"Slack refused {variable} ({error.code}). Copy your app's {what} again.")

    async def write(self, method: str, **body: Argument) -> Json:
        """One attempt. Raises `SlackError`."""
        return cast(Json, (await self._call(method, body=_given(body))).data)

    async def read(self, method: str, *, patience: float = 2.0, **params: Argument) -> Json:
        """Retries a passing fault for up to `patience` seconds. Raises `SlackError`."""
        return await self._read(method, params, patience)

    async def pages(
        self, method: str, most: int, *, patience: float = 2.0, **params: Argument
    ) -> AsyncIterator[Json]:
        cursor = None
        for _ in range(most):
            query = {"limit": _PAGE_SIZE, **params, "cursor": cursor}
            page = await self._read(method, query, patience)
            yield page
            cursor = next_cursor(page)
            if not cursor:
                return

    def history(
        self, place: Place, most: int, *, patience: float = 2.0, **params: Argument
    ) -> AsyncIterator[Json]:
        """Pages of the messages in a thread, or at the top of a channel."""
        method = "conversations.replies" if place.thread else "conversations.history"
        where: Json = {"channel": place.channel, "ts": place.thread}
        return self.pages(method, most, patience=patience, **where, **params)

    async def _read(self, method: str, params: Json, patience: float) -> Json:
        deadline = time.monotonic() + patience
        wait = 0.2
        while True:
            try:
                return cast(Json, (await self._call(method, query=_given(params))).data)
            except SlackError as error:
                wait = error.retry_after or wait * 2
                if not error.passing or time.monotonic() + wait > deadline:
                    raise
            await asyncio.sleep(wait)

    async def download(self, url: str, limit: int, *, size: int | None = None) -> bytes:
        """Up to one byte more than `limit` of a file said to have `size`. Raises `SlackError`."""
        try:
            async with asyncio.timeout(_FILE_TIMEOUT), await self._get_file(url) as response:
                if response.status != 200:
                    raise SlackError(f"http_{response.status}", passing=False)
                data = bytearray()
                while len(data) <= limit and (chunk := await response.content.readany()):
                    data += chunk
        except (aiohttp.ClientError, TimeoutError) as fault:
            raise no_reply(fault) from None
        # To a token that may not read the file, Slack sends a web page with status 200.
        if response.content_type == "text/html" and len(data) != size:
            raise SlackError("sign_in_page", passing=False)
        return bytes(data[: limit + 1])

    async def upload(self, url: str, data: bytes) -> None:
        """Send a file's bytes to the address that Slack gave for them. Raises `SlackError`."""
        if not is_file_address(url, self.client.base_url):
            raise SlackError("not_a_slack_file", passing=False)
        try:
            async with (
                asyncio.timeout(_FILE_TIMEOUT),
                self.session.post(
                    url, data=io.BytesIO(data), allow_redirects=False, proxy=self.client.proxy
                ) as response,
            ):
                if response.status != 200:
                    raise SlackError(f"http_{response.status}", passing=response.status >= 429)
        except (aiohttp.ClientError, TimeoutError) as fault:
            raise no_reply(fault) from None

    async def _get_file(self, url: str) -> aiohttp.ClientResponse:
        """aiohttp would follow a redirect to any host, and drop the token between Slack's own."""
        headers = {"Authorization": f"Bearer {self.client.token}"}
        for _ in range(_MOST_REDIRECTS + 1):
            if not is_file_address(url, self.client.base_url):
                raise SlackError("not_a_slack_file", passing=False)
            response = await self.session.get(
                url, headers=headers, allow_redirects=False, proxy=self.client.proxy
            )
            if response.status not in _REDIRECTS:
                return response
            response.release()
            try:
                url = urljoin(url, response.headers.get("Location", ""))
            except ValueError:
                raise SlackError("not_a_slack_file", passing=False) from None
        raise SlackError("too_many_redirects", passing=False)

    async def _call(
        self, method: str, *, body: Json | None = None, query: Json | None = None
    ) -> AsyncSlackResponse:
        limit = limit_on(method, body.get("channel") if body else None)
        if (wait := self._barred_until.get(limit, 0) - time.monotonic()) > 0:
            raise SlackError("ratelimited", passing=True, retry_after=wait, limit=limit)
        try:
            with late_requests.dropped_if_late():
                async with asyncio.timeout(TIMEOUT):
                    return await self.client.api_call(method, json=body, params=query)
        except SlackApiError as refusal:
            error = _translate(refusal.response, limit)
        except (aiohttp.ClientError, TimeoutError) as fault:
            error = no_reply(fault)
        if error.retry_after:
            self._barred_until[limit] = time.monotonic() + error.retry_after
        raise error


def no_reply(fault: Exception) -> SlackError:
    return SlackError(f"no_reply: {type(fault).__name__}", passing=True)


def next_cursor(page: Json) -> str:
    """Empty on the last page."""
    return str(page.get("response_metadata", {}).get("next_cursor") or "")


def is_from_bot(message: Json, ids: Container[str]) -> bool:
    """Whether a bot wrote it whose bot, app or member id is one of these."""
    is_named = any(message.get(key) in ids for key in ("bot_id", "app_id", "user"))
    return is_named and bool(message.get("bot_id"))


def is_file_address(url: str, api_url: str) -> bool:
    """The token goes to the API's own host and to its two file hosts, and nowhere else.

    Never to a method of the API, though, whose answer would be taken for the file.
    """
    api = urlsplit(api_url)
    hosts = (f"https://files.{api.netloc}/", f"https://files-origin.{api.netloc}/")
    if not url.startswith((f"{api.scheme}://{api.netloc}/", *hosts)):
        return False
    path = posixpath.normpath("/" + unquote(urlsplit(url).path).lstrip("/"))
    return not path.lower().startswith("/api/")


def limit_on(method: str, channel: str | None) -> str:
    """Posts are limited channel by channel, and everything else method by method."""
    return f"{method}:{channel}" if method == "chat.postMessage" else method


def _given(values: Json) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def _translate(response: Any, limit: str) -> SlackError:
    status = getattr(response, "status_code", None) or response.status
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if status == 429 or code in ("ratelimited", "rate_limited"):
        asked = str(response.headers.get("Retry-After", ""))
        wait = max(float(asked), 0.1) if asked.replace(".", "", 1).isdecimal() else 1.0
        return SlackError("ratelimited", passing=True, retry_after=wait, limit=limit)
    passing = code is None or code in PASSING or status >= 500
    return SlackError(code or f"http_{status}", passing=passing, detail=_detail(data))


def _detail(reply: object) -> str:
    if not isinstance(reply, dict):
        return ""
    messages = (reply.get("response_metadata") or {}).get("messages") or reply.get("errors") or []
    return str(reply.get("needed") or "; ".join(map(str, messages)))
