"""Run with `pytest`. The bot, its policy and its tools are real; Slack and Claude are not."""

from pathlib import Path

import pytest

from bot.testing import Refused, Sayso, call


@pytest.fixture(scope="module")
def sayso(tmp_path_factory):
    shop = tmp_path_factory.mktemp("shop") / "shop.db"
    with Sayso(Path(__file__).with_name("sayso.yaml"), env={"SHOP_DATABASE": str(shop)}) as sayso:
        yield sayso


def test_a_refund_waits_for_an_approver(sayso):
    thread = sayso.mention(
        "order A-1042 arrived broken",
        call("refund_order", order_id="A-1042", amount=180, reason="Arrived broken"),
        call("lookup_order", order_id="A-1042"),
    )
    card = thread.card("Refund $180 on order A-1042")
    assert "refunded_so_far: 60.00" in card.text
    with pytest.raises(Refused):
        card.approve(by="U0GUEST")

    card.approve()
    refund, order = thread.results()
    assert refund.outcome == "done"
    assert '"refunded_so_far":"240.00"' in order.text.replace(" ", "")


def test_a_small_refund_runs_unasked_and_a_large_charge_never_does(sayso):
    thread = sayso.mention(
        "refund the socks, and charge for the lamp",
        call("refund_order", order_id="A-1049", amount="12.99", reason="Wrong size"),
        call("charge_card", order_id="A-1046", amount=250, reason="Express delivery"),
    )
    assert [result.outcome for result in thread.results()] == ["done", "denied"]


def test_only_an_approved_email_is_sent(sayso):
    emails = [
        call("send_email", to="customer-17@example.com", subject=subject, body="Hello.")
        for subject in ("Your refund", "Our newsletter")
    ]
    thread = sayso.mention("write to the customer", emails)
    thread.card("Your refund").approve()
    thread.card("Our newsletter").decline()
    assert [result.outcome for result in thread.results()] == ["done", "declined"]
    assert [mail.subject for mail in sayso.mail] == ["Your refund"]
