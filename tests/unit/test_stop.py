"""Stop, at each moment of a run."""

import pytest

from bot.core import events, rules
from bot.core.calls import Status
from tests.unit.test_rules_machine import AGENT, LEAD, Desk

STOP = events.Stopped(AGENT, allowed=True)


def cut_off():
    """A desk with a card that asks whether an action happened."""
    desk = Desk()
    desk.mention()
    desk.reply(10)
    desk.work()
    desk.finish(*desk.calls(Status.RUNNING), Status.UNKNOWN)
    desk.work()
    desk.reply()
    return desk


@pytest.mark.parametrize("status", [Status.CHECKING, Status.CLEARED, Status.HELD])
def test_stop_prevents_a_second_attempt_that_is_approved_but_has_not_started(status):
    desk = cut_off()
    desk.apply(events.Switched({"*": LEAD} if status is Status.HELD else {}))
    desk.click(LEAD, "approve")
    if status is not Status.CHECKING:
        desk.check(*desk.calls(Status.CHECKING))
    assert desk.calls(status)
    (call,) = desk.apply(STOP).ended()
    assert (call.status, call.attempts) == (Status.UNKNOWN, 1)
    assert desk.state.open_calls() == rules.jobs(desk.state) == []


def test_stop_leaves_the_question_of_whether_an_action_happened():
    desk = cut_off()
    desk.apply(STOP)
    assert [call.doubt for call in desk.calls(Status.WAITING)] == [True]
