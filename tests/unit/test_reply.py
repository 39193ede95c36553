"""Streams that the stand-in for Claude never sends."""

import pytest

from bot.claude.reply import BROKEN, Reply


@pytest.mark.parametrize(
    "event",
    [
        {"type": "message_start", "message": {"id": "msg_1", "usage": None}},
        {"type": "content_block_start", "index": 0, "content_block": None},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a"}},
        {"type": "message_delta", "delta": None, "usage": {}},
    ],
    ids=lambda event: event["type"],
)
def test_a_malformed_event_raises_what_the_client_retries(event):
    with pytest.raises(BROKEN):
        Reply([]).take(event)
