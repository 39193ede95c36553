"""What opens from a card: its facts in full, and the forms that leave rows out or ask why."""

from bot.testing.claude import Turn, call
from bot.testing.slack.shown_text import nodes
from tests.support.world import BYSTANDER, FINANCE, LEAD

RULES = [
    {"tool": "refund", "then": "ask", "votes": 2, "break_glass": True, "when": "args.amount > 500"}
]
SETTINGS = {"approvals": {"rules": RULES}}
TABLE = [f"{n} | customer-{n}@example.com" for n in range(1, 1_001)]
WHOLE = "Show facts in full"


def refund(order_id="A-1", amount=180):
    return call("refund", order_id=order_id, amount=amount)


async def opened(world, user, surface, label):
    await world.click(user, surface, label)
    return world.slack.modal(user)


async def home_with(world, button):
    await world.slack.open_home(LEAD)
    await world.until(lambda: (home := world.slack.home(LEAD)) and button in home.buttons)
    return world.slack.home(LEAD)


async def test_the_whole_of_a_long_fact_is_a_click_away_for_whoever_sees_the_card(world):
    world.dial("queue", "\n".join(TABLE))
    thread = await world.ask("refund it", refund(), "Not done.")
    card = await thread.card("of 1,000")
    assert TABLE[-1] in card.plain and TABLE[499] not in card.plain
    modal = await opened(world, BYSTANDER, card, WHOLE)
    read = modal.plain.splitlines()
    while "Next" in modal.buttons:
        await world.click(BYSTANDER, modal, "Next")
        read += modal.plain.splitlines()
    assert [line for line in read if " | " in line] == TABLE
    await world.click(BYSTANDER, modal, "Previous")
    assert "Page 3 of 4" in modal.plain

    await world.click(LEAD, card, "Decline")
    await thread.answer()
    await world.click(BYSTANDER, modal, "Next")
    assert "no longer open" in modal.plain and " | " not in modal.plain


async def test_a_huge_fact_is_only_laid_out_once_its_click_is_acknowledged(world):
    world.dial("queue", "\n".join(TABLE * 10))
    card = await (await world.ask("refund it", refund())).card("of 10,000")
    filling_in = world.slack.stall("views.update")

    await world.click(LEAD, card, WHOLE)  # This fails unless it is acknowledged meanwhile.

    assert TABLE[99] not in world.slack.modal(LEAD).plain
    await world.until(lambda: filling_in.request)
    await filling_in.finish()
    assert TABLE[99] in world.slack.modal(LEAD).plain


async def test_app_home_opens_it_only_for_those_who_can_decide(world):
    world.dial("queue", "\n".join(TABLE))
    await (await world.ask("refund it", refund())).card()
    home = await home_with(world, WHOLE)
    assert TABLE[99] in (await opened(world, LEAD, home, WHOLE)).plain
    # As a Home would be that was drawn while they were an approver.
    assert "no longer among" in (await opened(world, FINANCE, home, WHOLE)).plain


async def test_rows_of_a_long_card_are_left_out_by_ticking_them(world):
    thread = await world.ask("all", Turn(*(refund(f"B-{n}") for n in range(1, 13))), "Done.")
    card = await thread.card(button="Approve 12")
    home = await home_with(world, "Approve 12")
    ticks = {
        "Rows 1 to 10": ["2. Refund $180 on B-2"],
        "Rows 11 to 12": ["12. Refund $180 on B-12"],
    }

    await world.click(BYSTANDER, card, "Leave some out")
    await world.slack.submit(BYSTANDER, {"Rows 1 to 10": ["1. Refund $180 on B-1"]})
    await world.told_privately(BYSTANDER, "")
    await world.click(LEAD, home, "Leave some out")
    assert await world.slack.submit(LEAD, {}) == {"Rows 11 to 12": "Tick at least one row."}
    assert await world.slack.submit(LEAD, ticks) == {}
    await world.until(lambda: "Approve 10" in card.buttons and "Approve 10" in home.buttons)
    struck = [node["text"] for node in nodes(home.blocks) if "strike" in node.get("style", "")]
    assert [text for text in struck if text.startswith("B-")] == ["B-2", "B-12"]

    await world.click(LEAD, card, "Leave some out")
    await world.click(LEAD, card)
    await thread.answer(timeout=30)
    assert {e["order_id"] for e in world.effects} == {f"B-{n}" for n in range(1, 12) if n != 2}
    late = await world.slack.submit(LEAD, {"Rows 1 to 10": ["1. Refund $180 on B-1"]})
    assert "no longer open" in late["Rows 11 to 12"]


async def test_the_forms_that_ask_why_name_their_request(world):
    card = await (await world.ask("refund it", refund(amount=900))).card()
    for button in ("Decline with a reason", "Break glass"):
        assert (await opened(world, LEAD, card, button)).plain.startswith("Refund $900 on A-1\n")


async def test_a_shared_card_is_named_by_its_heading_in_a_form_and_a_notice(world):
    thread = await world.ask("all", Turn(*(refund(f"C-{n}", 900) for n in range(4))), "Done.")
    card = await thread.card("Refund × 4")
    assert (await opened(world, LEAD, card, "Break glass")).plain.startswith("Refund × 4\n")
    await world.slack.submit(LEAD, {"Reason": "Outage"})
    await thread.shows("broke glass on Refund × 4,")
    await thread.answer()
