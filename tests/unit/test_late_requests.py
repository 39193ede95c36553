"""A process that is frozen with a request on its way out does not send it when it wakes."""

import asyncio
import time

import aiohttp
import pytest

from bot.slack.api import SlackApi, SlackError
from bot.testing.slack import SlackStandIn


async def test_a_post_that_could_not_leave_in_time_is_not_sent(monkeypatch):
    async with SlackStandIn() as slack, aiohttp.ClientSession() as http:
        slack.add_channel("C1", "support")
        api = SlackApi(slack.bot_token, slack.api_url, http)
        monkeypatch.setattr("bot.slack.late_requests.LEAVE_WITHIN", 0.05)
        posting = asyncio.create_task(api.write("chat.postMessage", channel="C1", text="late"))
        await asyncio.sleep(0)  # It is now waiting for its connection.
        time.sleep(0.1)  # noqa: ASYNC251 (this is the freeze)
        with pytest.raises(SlackError) as failure:
            await posting
        assert failure.value.passing

        monkeypatch.undo()
        await api.write("chat.postMessage", channel="C1", text="in time")
        assert [message.text for message in slack.messages("C1")] == ["in time"]
