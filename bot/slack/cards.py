"""Cards, drawn from our own records.

Arguments are shown whole and literally, and apart from the facts, which no model wrote.
"""

from dataclasses import dataclass

from bot.config.values import USER_ID
from bot.core.base import Json, clip
from bot.core.calls import Call, Fact, Status
from bot.core.cards import SHARED_SIZE, named
from bot.core.change import CardView
from bot.slack import blocks
from bot.slack.blocks import context, line, literal, mentions, rich, spelled, visible, when
from bot.slack.markdown import escape
from bot.words import Words

ARGUMENTS_SIZE = 8_000
"""The most characters of arguments that a card can show beside everything else."""
_FACTS_SIZE, _ROW_FACTS_SIZE = 2_000, 600
_ROW_FRAME = 60
"""Room in each row of a shared card for its button or its outcome."""

_OPEN = (Status.WAITING, Status.HELD)
ICONS = {
    Status.DONE: ":white_check_mark:",
    Status.FAILED: ":x:",
    Status.DECLINED: ":no_entry_sign:",
    Status.DENIED: ":no_entry_sign:",
    Status.UNKNOWN: ":warning:",
    Status.VERIFYING: ":warning:",
    Status.EXPIRED: ":hourglass:",
    Status.WITHDRAWN: ":leftwards_arrow_with_hook:",
    Status.INVALID: ":x:",
    Status.HELD: ":pause_button:",
}


@dataclass(frozen=True)
class Target:
    """All that a button carries: which version of which card, and perhaps one row of it."""

    conversation: str
    card: str
    version: int
    row: str = ""

    def __str__(self) -> str:
        return f"{self.conversation}|{self.card}|{self.version}|{self.row}"

    @classmethod
    def parse(cls, value: str) -> "Target":
        """Raises `ValueError`."""
        conversation, card, version, row = value.split("|")
        return cls(conversation, card, int(version), row)


def unshowable(arguments: Json) -> str | None:
    """Why no card could show these whole, in words for Claude."""
    sizes = {name: len(name) + len(spelled(v, lines=True)) + 8 for name, v in arguments.items()}
    if sum(sizes.values()) <= ARGUMENTS_SIZE:
        return None
    return (
        f"{max(sizes, key=sizes.__getitem__)}: too long to show for approval. A card holds "
        f"{ARGUMENTS_SIZE} characters of arguments. Shorten it, or split the work."
    )


def row_size(arguments: Json, facts: list[Fact]) -> int:
    shown = sum(len(fact.name) + len(fact.text) + 3 for fact in facts)
    return len(_row_arguments(arguments)) + min(shown, _ROW_FACTS_SIZE) + _ROW_FRAME


def open_rows(view: CardView) -> list[Call]:
    return [row for row in view.rows if row.card == view.card.id and row.status in _OPEN]


class CardPainter:
    def __init__(self, words: Words) -> None:
        self._words = words

    def card(self, view: CardView) -> Json:
        live, first = open_rows(view), view.rows[0]
        title = self._title(view)
        body = [rich(line(literal(title, "bold")))]
        if len(view.rows) > 1:
            body += self._rows(view, live)
        elif live:
            body += self._facts(first) + self._arguments(first)
        else:
            body = self.settled(first, view.card.id)
        if not live:
            outcome = self._tally(view)
            if len(view.rows) > 1:
                body.append(context(outcome, *self._approvals(view.rows)))
            return {"text": f"{escape(title)}: {outcome}", "blocks": body}
        if warnings := self._warnings(view, live):
            body.append(context(*warnings))
        body += [context(*self._terms(view, live)), self._buttons(view, live)]
        text = self._words("card.needed", title=escape(title))
        if live[0].doubt or live[0].status is Status.HELD:
            text = f"{escape(title)}: {self._tally(view, doubt=live[0].doubt)}"
        people = mentions(named(live[0]).ids) if live[0].status is Status.WAITING else ""
        return {"text": f"{text} {people}".strip(), "blocks": body}

    def status(self, view: CardView) -> Json:
        """What the thread shows of a card that is somewhere else."""
        first, title = view.rows[0], self._title(view)
        if len(view.rows) == 1 and not open_rows(view):
            body = self.settled(first, view.card.id)
        else:
            notes = [self._tally(view), *self._progress(view.rows), *self._warnings(view, [])]
            elsewhere = self._words("card.elsewhere", channel=view.card.place.channel)
            body = [rich(line(literal(title, "bold"))), context(*notes, elsewhere)]
            if any(not row.doubt for row in open_rows(view)):
                target = str(Target(view.origin.id, view.card.id, view.version))
                decline = blocks.button(self._words("button.decline"), "decline", target)
                body.append({"type": "actions", "elements": [decline]})
        return {"text": f"{escape(title)}: {self._tally(view)}", "blocks": body}

    def settled(self, call: Call, card: str | None = None) -> list[Json]:
        """A call that wants nothing from this card, in a line or two."""
        status = _status_on(call, card)
        heading = [literal(visible(call.title), "bold")]
        if call.title == call.tool and call.arguments:
            pairs = (f"{k}: {spelled(v, lines=True)}" for k, v in call.arguments.items())
            heading.append(literal(f"  {clip(' '.join(', '.join(pairs).split()), 100)}"))
        outcome = f"{ICONS.get(status, ':hourglass_flowing_sand:')} {self._name(status)}"
        if call.decided_by and call.decided_at:
            user, at = mentions([call.decided_by]), when(call.decided_at)
            outcome += " " + self._words("card.decided_by", user=user, when=at)
        elif call.ended_at and not call.approved_by:
            outcome += " " + when(call.ended_at)
        notes = [outcome, *self._approvals([call])]
        notes += (
            [self._words("card.edited_by", user=mentions([call.editor]))] if call.editor else []
        )
        notes += [self._words(f"why.{call.why}")] if call.why else []
        detail = [blocks.quote(clip(call.detail, 500))] if call.detail else []
        return [rich(line(*heading)), context(*notes), *detail]

    def _title(self, view: CardView) -> str:
        first = view.rows[0]
        if len(view.rows) == 1:
            return clip(visible(first.title), 300)
        return self._words("card.shared", tool=first.tool, count=len(view.rows))

    def _name(self, status: Status) -> str:
        return self._words(f"status.{status}")

    def _tally(self, view: CardView, *, doubt: bool = False) -> str:
        statuses = [Status.UNKNOWN if doubt else _status_on(r, view.card.id) for r in view.rows]
        if len(statuses) == 1:
            return self._name(statuses[0])
        return ", ".join(f"{self._name(s)}: {statuses.count(s)}" for s in dict.fromkeys(statuses))

    def _fact_lines(self, call: Call, limit: int) -> list[tuple[str, str]]:
        before = {fact.name: fact.text for fact in call.former_facts if not fact.info}
        now = {fact.name: fact for fact in call.facts}
        lines = []
        for name in now | before:
            text = now[name].text if name in now else self._words("card.gone")
            watched = name not in now or not now[name].info
            if call.voidings and call.former_facts and watched and before.get(name) != text:
                old = before.get(name, self._words("card.new"))
                text = self._words("card.was", now=text, before=old)
            lines.append((name, visible(text.strip(), lines=True)))
        # Short facts stay whole. The long ones share what room is left.
        share = limit
        while share > 20 and sum(len(n) + min(len(t), share) + 3 for n, t in lines) > limit:
            share = share * 3 // 4
        return [(clip(name, 60), clip(text, share)) for name, text in lines[:40]]

    def _facts(self, call: Call) -> list[Json]:
        lines = [
            line(literal(f"{name}: "), literal(text or "–", "bold"))
            for name, text in self._fact_lines(call, _FACTS_SIZE)
        ]
        return [context(self._words("card.facts")), rich(*lines)] if lines else []

    def _arguments(self, call: Call) -> list[Json]:
        lines = []
        for name, value in call.arguments.items():
            label, text = literal(f"{visible(name)}: "), spelled(value, lines=True)
            if value is None or value == "":
                blank = self._words("card.none" if value is None else "card.empty")
                lines.append(line(label, literal(blank, "italic")))
            elif "\n" in text or len(text) > 80:
                lines += [line(label), line(literal(text), kind="preformatted")]
            else:
                lines.append(line(label, literal(text, "code")))
        if not lines:
            return [context(self._words("card.no_arguments", tool=call.tool))]
        return [context(self._words("card.arguments", tool=call.tool)), rich(*lines)]

    def _rows(self, view: CardView, live: list[Call]) -> list[Json]:
        texts = [_row_arguments(row.arguments) for row in view.rows]
        # Facts can grow after the rows were dealt, and the card must still fit.
        spare = SHARED_SIZE - sum(len(text) + _ROW_FRAME for text in texts)
        facts = [
            "\n".join(f"{n}: {t}" for n, t in self._fact_lines(row, _ROW_FACTS_SIZE))
            if row in live
            else ""
            for row in view.rows
        ]
        limit = _ROW_FACTS_SIZE if sum(map(len, facts)) <= spare else spare // max(len(live), 1)
        rows = []
        for row, text, known in zip(view.rows, texts, facts, strict=True):
            block: Json = {"type": "section", "text": blocks.plain(text or row.tool)}
            if row in live:
                target = Target(view.origin.id, view.card.id, view.version, row.id)
                label = self._words("button.leave_out")
                block["accessory"] = blocks.button(label, "decline", str(target))
                note = f"ⓘ {clip(known, limit)}" if known else ""
            else:
                outcome = self._name(_status_on(row, view.card.id))
                note = clip(": ".join(filter(None, [f"→ {outcome}", row.detail])), _ROW_FRAME)
            rows.append(block | {"fields": [blocks.plain(note)]} if note else block)
        return rows

    def _approvals(self, rows: list[Call]) -> list[str]:
        """Who decided, and when."""
        notes = []
        for row in (row for row in rows if row.approved_by or row.approved):
            key = "card.overridden_by" if row.override else "card.approved_by"
            at = when(row.approved_at) if row.approved_at else ""
            notes.append(self._words(key, people=mentions(row.approved_by or row.votes), when=at))
        if len(rows) > 1:
            for row in (row for row in rows if row.decided_by and row.decided_at):
                user, at = mentions([row.decided_by or ""]), when(row.decided_at or 0)
                by = self._words("card.decided_by", user=user, when=at)
                notes.append(f"{self._name(row.status)} {by}")
        return list({note.partition("<!date")[0]: note for note in notes}.values())[:6]

    def _warnings(self, view: CardView, live: list[Call]) -> list[str]:
        waiting = next((row for row in live if row.status is Status.WAITING), None)
        keys = []
        if waiting:
            audience = waiting.audience
            short = audience and audience.short and not waiting.escalated
            flags = {
                "doubt": waiting.doubt,
                "changed": any(row.voidings and row.former_facts for row in live),
                "needs_second": waiting.needs_seconding and waiting.has_quorum,
                "short": short,
                "unseen": audience and audience.unseen and not short,
                "cap": waiting.asks == "cap",
                "restraint": waiting.asks == "restraint" and not waiting.doubt,
            }
            keys = [key for key, shown in flags.items() if shown]
        warnings = [self._words(f"card.{key}") for key in keys]
        if (who := view.paused_by) and open_rows(view):
            name = mentions([who]) if USER_ID.fullmatch(who) else escape(who)
            warnings.append(self._words("card.paused", who=name))
        return warnings

    def _progress(self, rows: list[Call]) -> list[str]:
        call = next((row for row in rows if row.status in _OPEN), None)
        if call is None or not (call.votes or (call.asks and call.terms.votes > 1)):
            return []
        count, people = len(call.votes), mentions(call.votes)
        return [self._words("card.votes", count=count, needed=call.terms.votes, people=people)]

    def _terms(self, view: CardView, live: list[Call]) -> list[str]:
        call, words = live[0], self._words
        audience = call.audience
        asked = words("card.asked_by", people=mentions(call.requesters[:10]))
        if view.card.place != view.origin and view.origin.is_direct:
            asked += " " + words("card.origin_direct")
        elif audience and audience.link:
            asked += " " + words("card.origin", link=escape(audience.link))
        notes = [asked]
        if call.editor:
            notes.append(words("card.edited_by", user=mentions([call.editor])))
        if call.status is Status.WAITING:
            anyone = words("card.anyone") if audience and audience.anyone else ""
            people = anyone or mentions(named(call).ids) or escape(", ".join(call.approvers))
            notes.append(words("card.approvers", people=people or words("card.nobody")))
        notes += self._progress(live)
        if call.verdict and call.verdict.rule:
            notes.append(escape(call.verdict.rule[0].upper() + call.verdict.rule[1:]))
        return [*notes, words("card.expires", when=when(call.expires_at or 0))]

    def _buttons(self, view: CardView, live: list[Call]) -> Json:
        call = next((row for row in live if row.status is Status.WAITING), live[0])
        if call.status is Status.HELD:
            actions = ["decline"]
        elif call.doubt:
            actions = ["happened", "did_not_happen", "run_again"]
        else:
            editable = len(view.rows) == 1 and call.arguments
            actions = ["approve", "decline", *(["edit"] if editable else []), "decline_why"]
            actions += ["break_glass"] if call.terms.break_glass and call.terms.votes > 1 else []
        target = str(Target(view.origin.id, view.card.id, view.version))
        styles = {"approve": "primary", "decline": "danger"}
        elements = [
            blocks.button(self._words(f"button.{action}"), action, target, styles.get(action))
            for action in actions
        ]
        return {"type": "actions", "elements": elements}


def _status_on(call: Call, card: str | None) -> Status:
    """A call that was cut off stays "unknown" on its first card while a second one settles it."""
    moved_on = card is not None and call.card != card and not call.ended
    unsettled = call.doubt and (call.card is None or call.status is Status.WAITING)
    return Status.UNKNOWN if moved_on or unsettled else call.status


def _row_arguments(arguments: Json) -> str:
    # No value can hold a line break here, so none can pass for another argument.
    return "\n".join(f"{visible(name)}: {spelled(value)}" for name, value in arguments.items())
