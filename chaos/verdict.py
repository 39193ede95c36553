"""The invariants, judged from what the bank, Slack and the audit log each saw."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from chaos.workspace import LEADS

_CONSENTS = ("Approve", "Run again")
_CLICK_EVENTS = ("call.voted", "click.refused", "call.ended")
_LEAST_COMPLETED = 0.95
_RESULT_SECONDS = 3.0
"""By then a result is safely stored, so a later fault cannot be why it is missing."""


@dataclass
class Verdict:
    figures: dict[str, int]
    violations: dict[str, list[str]]
    """For each invariant, the cases that break it."""

    @property
    def broken(self):
        return {name: cases for name, cases in self.violations.items() if cases}


class Case:
    """One conversation, with its part of the audit log."""

    def __init__(self, story, entries, stage):
        self.story, self._entries = story, entries
        self._slack, self._outages = stage.slack, stage.record.outages

    def logged(self, *events):
        return [entry for entry in self._entries if entry.event in events]

    @property
    def outcomes(self):
        return [entry.outcome for entry in self.logged("call.ended") if entry.tool == "refund"]

    @property
    def completed(self):
        return self.outcomes == ["done"] and len(self.story.effects) == 1

    def ran_unapproved(self):
        """Without an approver's earlier click on a card that showed this amount, or declined."""

        def approved(effect):
            consenting = {
                click.user
                for click in self.story.clicks
                if click.label in _CONSENTS
                and click.at < effect.at
                and f"${effect.amount} " in click.card
            }
            return effect.approved_by and set(effect.approved_by) <= consenting & set(LEADS)

        return any("declined" in self.outcomes or not approved(e) for e in self.story.effects)

    def ran_twice(self):
        return len(self.story.effects) > 1

    def lost_an_event(self):
        mentions = sum(map(self._slack.acked, self.story.mentions))
        clicks = Counter(click.user for click in self.story.clicks if click.acked)
        handled = Counter(entry.user for entry in self.logged(*_CLICK_EVENTS))
        return len(self.logged("request.received")) < mentions or bool(clicks - handled)

    def took_a_request_twice(self):
        return len(self.logged("request.received")) > len(self.story.mentions)

    def has_no_ending(self):
        return not self._slack.has_ending(self.story)

    def had_two_live_cards(self):
        return self.story.most_live_cards > 1

    def has_an_unexplained_unknown(self):
        started = None
        for entry in self.logged("call.started", "call.cut_off"):
            if entry.event == "call.started":
                started = entry.at
            elif not any(self._explains(outage, started) for outage in self._outages):
                return True
        return False

    def _explains(self, outage, started):
        """Whether it hit Redis, or the process that ran the action, while that was under way."""
        effect = next((e for e in self.story.effects if e.at >= started), None)
        if effect and outage.pid not in (None, effect.pid):
            return False
        over = (effect.at if effect else started) + _RESULT_SECONDS
        return outage.began < over and started < outage.ended


_INVARIANTS = {
    "actions without approval": Case.ran_unapproved,
    "actions run twice": Case.ran_twice,
    "acknowledged events lost": Case.lost_an_event,
    "requests taken twice": Case.took_a_request_twice,
    "threads without an ending": Case.has_no_ending,
    "calls with two live cards": Case.had_two_live_cards,
    "unknown outcomes that match no fault": Case.has_an_unexplained_unknown,
}


async def judge(stage):
    entries, audit_problem = await stage.store.audit()
    by_conversation = defaultdict(list)
    for entry in entries:
        by_conversation[entry.conversation].append(entry)
    stories = stage.record.stories
    cases = {n: Case(s, by_conversation[s.conversation], stage) for n, s in stories.items()}
    approved = [case for case in cases.values() if case.logged("call.voted")]
    completed = sum(case.completed for case in approved)
    too_few = completed < _LEAST_COMPLETED * len(approved) or not approved
    violations = {
        name: [f"order {n} in {c.story.conversation}" for n, c in cases.items() if breaks(c)]
        for name, breaks in _INVARIANTS.items()
    } | {
        "completion below 95%": [f"{completed} of {len(approved)}"] if too_few else [],
        "audit log problems": [audit_problem] if audit_problem else [],
        "requests that Slack or Claude refused": stage.slack.violations + stage.claude.violations,
        "crashes": stage.fleet.crashes(),
    }
    figures = {
        "conversations": len(cases),
        "mentions": sum(len(story.mentions) for story in stories.values()),
        "acknowledged clicks": sum(c.acked for story in stories.values() for c in story.clicks),
        "approved calls": len(approved),
        "completed": completed,
        "effects at the bank": sum(len(story.effects) for story in stories.values()),
        "unknown until a person said": sum(bool(c.logged("call.cut_off")) for c in approved),
        "audit entries": len(entries),
    }
    return Verdict(figures, violations)
