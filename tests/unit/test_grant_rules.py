"""Grants under events in any order, and the orders that are worth a name."""

from collections import Counter
from dataclasses import asdict

import pytest

from bot.base.data import fingerprint
from bot.gate import gate_events as events
from bot.gate import timers
from bot.gate.facts import Outcome
from bot.gate.grant_rules import Revoke, RevokeAsked
from bot.gate.grants import Bounds
from bot.gate.quorum import Part
from bot.gate.terms import GrantCap, GrantTerms, Terms
from bot.gate.transitions import Stage, Status
from bot.slack.cards import grant_text
from bot.slack.cards.layout import CardLayout
from bot.slack.delivery import granted_lines
from bot.testing.slack.shown_text import buttons, plain
from bot.words import Words
from tests.support.grant_machine import GrantMachine
from tests.support.grant_simulator import ASKER, LEADS, OWNERS, GrantSimulator, Rules

PROD = {"namespace": "prod"}
BOUNDS = ("tool", "schema", "requesters", "values", "rule", "offer", "quorum")
OTHER_REASONS = ("revoked", "expired", "not Claude's own call", "held", "giver gone", "cap")


def run_machine(seeds=40):
    tally = Counter()
    for seed in range(seeds):
        GrantMachine(seed, tally).run(steps=8)
    return tally


def granted(rules=None):
    sim = GrantSimulator(rules)
    sim.propose(PROD)
    sim.work()
    sim.click(LEADS[0], "approve_for")
    sim.work()
    return sim


def test_a_call_starts_unasked_exactly_when_a_grant_that_people_gave_covers_it():
    tally = run_machine()
    reached = ["given by 1", "given by 2", "chosen in vain", "under a grant"]
    reached += [f"asks: {why}" for why in BOUNDS + OTHER_REASONS]
    assert [kind for kind in reached if not tally[kind]] == []


@pytest.mark.parametrize("bound", ["tool", "shape", "requesters", "arguments", "offer", "terms"])
def test_the_witness_catches_a_bound_that_is_not_compared(monkeypatch, bound):
    without = property(lambda bounds: fingerprint(asdict(bounds) | {bound: None}))
    monkeypatch.setattr(Bounds, "key", without)
    with pytest.raises(AssertionError, match="no authority"):
        run_machine()


def test_the_key_of_a_grants_bounds_is_the_same_in_every_release():
    cap = GrantCap(limit=3_000_000, within=3_600.0, total="args.amount", per="args.namespace")
    bounds = Bounds(
        tool="restart",
        shape="shape",
        requesters=("U1",),
        arguments=PROD,
        offer=GrantTerms(lasts=3_600.0, same=("namespace",), caps=(cap,), rules_key="rules"),
        terms=Terms(quorum=(Part(approvers=("@leads",), votes=2),)),
    )
    assert bounds.key == "18a4168454d114fe", (
        "Open cards' grant buttons, and stored votes, hold the key that an earlier release made. "
        "It hashes the name and value of each field of Bounds, Terms, Part, GrantTerms, GrantCap. "
        "So after a field is added, renamed or given another default, those buttons would answer "
        "that they are outdated, and those votes would give no grant. Do not update this value: "
        "have Bounds.key leave a new field out while it has its default."
    )


@pytest.mark.parametrize("other", [{"namespace": None}, {}, {"namespace": "prod "}])
def test_only_the_very_same_value_is_covered(other):
    sim = granted()
    sim.propose(PROD, other)
    sim.work()
    assert [call.id for call in sim.at(Stage.WAITING)] == ["call3"]


def test_the_store_is_given_its_expiry_and_a_timer_ends_it():
    sim = granted()
    assert timers.next_at(sim.state) == 1_600
    sim.now = 1_599
    sim.propose(PROD)
    sim.check()
    (conditions,) = sim.start(*sim.at(Stage.CLEARED)).starts
    assert conditions.deadline == 1_600
    sim.now = 1_600
    (entry,) = sim.send(events.PersonSpoke(sim.now)).audits
    assert (entry.event, entry.detail) == ("grant.ended", "expired")


def test_an_expiry_between_the_check_and_the_start_wins_before_its_timer_has_fired():
    sim = granted()
    sim.now = 1_599
    sim.propose(PROD)
    sim.check()
    sim.now = 1_600
    assert sim.start(*sim.at(Stage.CLEARED)).starts == []


def test_a_spare_plain_vote_does_not_spoil_a_quorum_that_chose_the_grant():
    sim = GrantSimulator(Rules(quorum=(LEADS[:2], LEADS[2:])))
    sim.propose(PROD)
    sim.work()
    sim.click(LEADS[0], "approve")
    sim.click(LEADS[1], "approve_for")
    sim.click(LEADS[2], "approve_for")
    sim.work()
    assert [grant.given_by for grant in sim.state.open_grants()] == [LEADS[1:]]


def test_a_choice_goes_with_the_vote_that_it_came_with():
    sim = GrantSimulator(Rules(votes=2))
    sim.propose(PROD)
    sim.work()
    sim.click(LEADS[0], "approve_for")
    sim.gone = {LEADS[0]}
    sim.click(LEADS[1], "approve_for")
    sim.gone = set()
    sim.click(LEADS[0], "approve")
    sim.work()
    assert sim.at(Stage.RUNNING) and sim.state.grants == {}


def test_broken_glass_gives_no_grant():
    sim = GrantSimulator(Rules(votes=3))
    sim.propose(PROD)
    sim.work()
    sim.click(LEADS[0], "approve_for")
    sim.click(LEADS[1], "break_glass")
    sim.work()
    assert sim.at(Stage.RUNNING) and sim.state.grants == {}


def test_a_start_that_is_taken_back_for_an_unread_revoke_does_not_give_the_grant_again():
    sim = granted()
    (id,) = sim.state.grants
    sim.send(events.NotLaunched("call1", "unread"))
    sim.send(RevokeAsked(Revoke(user=ASKER, grant=id), allowed=True))
    sim.work()
    assert sim.at(Stage.RUNNING) and sim.state.open_grants() == []


def test_a_shared_card_offers_one_grant_for_all_its_rows_or_none():
    sim = GrantSimulator()
    sim.propose(PROD, PROD, PROD, {"namespace": "test"})
    sim.work()
    assert sim.cards[-1].offer is None
    sim.click(LEADS[0], "decline", row="call4")
    sim.click(LEADS[0], "approve_for")
    sim.check()
    first, *others = sim.at(Stage.CLEARED)
    sim.start(first)
    (id,) = sim.state.grants
    sim.send(RevokeAsked(Revoke(user=ASKER, grant=id), allowed=True))
    assert len(sim.start(*others).starts) == 2
    assert sim.state.open_grants() == []


def shown(sim):
    (grant,) = sim.state.open_grants()
    return grant_text.in_force(Words(), grant)


def use(sim, **arguments):
    sim.propose(PROD | arguments)
    sim.work()


@pytest.mark.parametrize(
    "changed", [{"offers": False}, {"cap": 4}, {"votes": 2}, {"denied": "test"}]
)
def test_a_policy_that_no_longer_offers_it_ends_it_for_good(changed):
    sim = granted()
    sim.rules = Rules(**changed)
    (entry,) = sim.rejudge().audits
    assert (entry.event, entry.detail) == ("grant.ended", "policy_changed")
    sim.rules = Rules()
    sim.rejudge()
    use(sim)
    assert sim.at(Stage.WAITING)


def test_a_change_to_another_tool_s_rules_leaves_it():
    sim = granted()
    sim.rules = Rules(renumbered=True)
    sim.rejudge()
    assert sim.state.open_grants()


def test_a_cap_with_keys_shows_what_is_left_of_the_fullest():
    sim = GrantSimulator(Rules(per="args.pod"))
    use(sim, pod="a")
    sim.click(LEADS[0], "approve_for")
    for pod in "abb":
        use(sim, pod=pod)
    assert "Left: 1 or more of 3 calls within 1d for each `args.pod`" in shown(sim)


def test_a_cap_that_fills_again_shows_what_was_left_after_the_last_call():
    sim = granted(Rules(within=60))
    use(sim)
    sim.now += 60
    use(sim)
    assert "Left: 1 or more of 3 calls within 1m" in shown(sim)
    sim.now += 1
    use(sim)
    assert "Calls under it: 3 · Left: 1 or more of 3" in shown(sim)


def test_a_start_that_is_taken_back_is_not_a_call_but_keeps_its_room():
    sim = granted()
    use(sim)
    sim.send(events.NotLaunched("call2", "unread"))
    sim.work()
    assert "Calls under it: 1 · Left: 1 of 3" in shown(sim)


def test_a_start_that_follows_one_that_was_taken_back_has_a_line_of_its_own():
    """The search for late copies of the first line would delete another with the same key."""
    sim = granted()
    use(sim)
    (removal,) = granted_lines.draw(Words(), sim.send(events.NotLaunched("call2", "unread")))
    sim.now += 1
    sim.check()
    (line,) = granted_lines.draw(Words(), sim.start(*sim.at(Stage.CLEARED)))
    assert (removal.action, line.action) == ("remove", "show")
    assert line.key != removal.key


def refuse(sim, id, retry_in=0):
    outcome = Outcome(status=Status.FAILED, text="", not_taken=True, retry_in=retry_in)
    return sim.send(events.Finished(call=id, tool="restart", attempt=1, outcome=outcome))


@pytest.mark.parametrize("retry_in", [0, None])
def test_a_call_that_was_not_taken_uses_none_of_a_grant(retry_in):
    sim = granted()
    use(sim)
    used_at = sim.now
    sim.now += 1
    (room,) = refuse(sim, "call2", retry_in).unused
    assert room.taken_at == used_at and room.charge.counter.startswith("grant:")
    (grant,) = sim.state.open_grants()
    assert (grant.uses, grant.taken) == (0, ())


@pytest.mark.parametrize("is_revoked", [False, True])
def test_a_grant_outlasts_a_resend_of_the_call_that_it_came_with_unless_revoked(is_revoked):
    sim = granted()
    (id,) = sim.state.grants
    refuse(sim, "call1")
    if is_revoked:
        sim.send(RevokeAsked(Revoke(user=ASKER, grant=id), allowed=True))
    sim.work()
    assert sim.at(Stage.RUNNING) and bool(sim.state.open_grants()) is not is_revoked


def test_a_card_that_asks_again_about_another_row_shows_its_grant_and_revoke():
    sim = GrantSimulator()
    sim.propose(*[PROD] * 4)
    sim.work()
    sim.click(LEADS[0], "approve_for")
    first, *_ = sim.at(Stage.CHECKING)
    sim.check(first)
    sim.start(*sim.at(Stage.CLEARED))
    sim.owner = OWNERS[1]
    sim.work()
    blocks = CardLayout(Words()).card(sim.cards[-1])["blocks"]
    assert {"approve", "revoke"} <= {button["action_id"] for _, button in buttons(blocks)}
    assert "runs unasked until" in plain(blocks)


def test_values_that_grow_when_escaped_still_fit_one_of_slack_s_sections():
    names = tuple(f"argument_with_a_long_descriptive_name_that_says_it_all_{n}" for n in range(8))
    sim = GrantSimulator(Rules(same=names))
    use(sim, **dict.fromkeys(names, "&" * 100))
    sim.click(LEADS[0], "approve_for")
    sim.work()
    assert len(shown(sim)) <= 3_000
    assert "&amp;…`" in shown(sim)
