import json

import pytest

from bot.core import briefing
from bot.core.calls import Call, Status
from bot.playground.claude import say
from bot.playground.responder import respond
from bot.playground.support_desk import PROMPTS

ORDER = json.dumps(
    {
        "id": "A-1042",
        "customer": "customer@example.com",
        "items": "Tea set",
        "status": "delivered",
        "paid": "240.00",
        "refunded_so_far": "60.00",
    }
)


class Chat:
    """Feeds the responder what the bot would, and gives back its answer or its calls."""

    def __init__(self):
        self.messages = []
        self.uses = []

    def send(self, *results, request=None, note=None):
        blocks = [
            {"type": "tool_result", "tool_use_id": use["id"], "content": result}
            for use, result in zip(self.uses, results, strict=True)
        ]
        asked = request and f'<message from="Agent (U1)" to="you">@Sayso {request}</message>'
        blocks += [say(text) for text in (note, asked) if text]
        self.messages.append({"role": "user", "content": blocks})
        reply = respond({"messages": self.messages})
        self.uses = [] if isinstance(reply, str) else list(reply.blocks)
        self.messages.append({"role": "assistant", "content": self.uses or [say(reply)]})
        return [(use["name"], use["input"]) for use in self.uses] or reply


def refund(status, **fields):
    arguments = {"order_id": "A-1042", "amount": "25"}
    common = {"use_id": "", "run": "", "step": 1, "tool": "refund_order", "requesters": []}
    return Call(id="r1", arguments=arguments, status=status, **common, **fields)


WAITING = briefing.tool_result(refund(Status.WAITING))["content"]


@pytest.fixture
def chat():
    return Chat()


@pytest.mark.parametrize(
    ("prompt", "done", "declined"),
    [(PROMPTS[0], "done", "declined"), (PROMPTS[-1], "완료", "거절")],
)
def test_a_refund_is_looked_up_proposed_and_reported_truthfully(chat, prompt, done, declined):
    [(tool, arguments)] = chat.send(request=prompt)
    assert tool == "lookup_order"
    assert arguments["order_id"] in prompt
    calls = dict(chat.send(ORDER))
    assert calls["refund_order"]["amount"] == "180.00"
    assert calls["send_email"]["to"] == "customer@example.com"
    first, second = chat.send("Refunded.", briefing.labelled(Status.DECLINED, "No.")).splitlines()
    assert done in first
    assert declined in second


def test_a_new_amount_withdraws_the_waiting_call(chat):
    chat.send(request="refund A-1042")
    chat.send(ORDER)
    calls = dict(chat.send(WAITING, request="make it $40 instead"))
    assert calls["withdraw_request"] == {"request_id": "r1"}
    assert calls["refund_order"]["amount"] == "40"
    assert chat.send("Withdrawn.", "Refunded.").splitlines() == [
        "- **Refund of $180.00 on A-1042**: withdrawn, so it did not run.",
        "- **Refund of $40 on A-1042**: done.",
    ]


def test_a_late_ending_is_read_and_reported_with_its_edited_arguments(chat):
    chat.send(request="refund A-1042")
    chat.send(ORDER)
    assert "waiting" in chat.send(WAITING, request="is the refund through?")
    ending = briefing.ending(refund(Status.DONE, editor="U2"))
    assert chat.send(note=ending) == [("read_result", {"result_id": "r1"})]
    assert chat.send("Refunded.") == "**Refund of $25 on A-1042**: done."


@pytest.mark.parametrize(
    ("prompt", "arguments"),
    [
        ("find delayed orders", {"text": "", "status": "delayed"}),
        ("search for tea set", {"text": "tea set"}),
        ("which orders are in SH-77?", {"text": "SH-77"}),
        ("녹차 주문 찾아 줘", {"text": "녹차"}),
    ],
)
def test_searches(chat, prompt, arguments):
    assert chat.send(request=prompt) == [("search_orders", arguments)]
    assert chat.send(briefing.NO_RESULTS) in (
        "I found no such orders.",
        "해당하는 주문을 찾지 못했습니다.",
    )


@pytest.mark.parametrize("prompt", ["where is the refund for a-1042?", "A-1042: do not refund"])
def test_a_question_or_a_no_proposes_nothing(chat, prompt):
    chat.send(request=prompt)
    assert "Paid $240.00" in chat.send(ORDER)


def test_anything_else_gets_a_list_of_what_it_can_do(chat):
    assert "I am a script" in chat.send(request="write me a poem")


def test_a_shipment_is_read_to_its_end_and_refunded_in_one_step(chat):
    orders = json.dumps([json.loads(ORDER) | {"id": f"B-{2000 + n}"} for n in range(70)])
    chat.send(request="refund every order in shipment SH-77")
    [(tool, rest)] = chat.send(briefing.page("r1", orders))
    assert tool == "read_result"
    calls = chat.send(briefing.page("r1", orders, rest["offset"]))
    assert [tool for tool, _ in calls] == ["refund_order"] * 70
    assert chat.send(*["Refunded."] * 69, briefing.labelled(Status.DECLINED, "No.")) == (
        "- **Refund of $180.00 on B-2000, and 68 more like it**: done.\n"
        "- **Refund of $180.00 on B-2069**: declined, so it did not run."
    )
