"""The script's next move: look the order up, propose the actions, then report how each went.

It says that something was done only when a result says so.
"""

import json
import re
from decimal import Decimal

from bot.playground.claude import Turn, call
from bot.playground.claude.steps import Json
from bot.playground.responder.intent import Intent, order_id_in
from bot.playground.responder.phrases import PHRASES
from bot.playground.responder.transcript import Transcript, Use

_LOOKUPS = ("lookup_order", "search_orders")
_MONEY = ("refund_order", "charge_card")
_ACTIONS = (*_MONEY, "cancel_order", "send_email")
_ORDERS_SHOWN = 5


def respond(body: Json) -> Turn | str:
    return _Script(Transcript(body["messages"])).next_move()


class _Script:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._intent = Intent.of(transcript.request)
        self._phrases = PHRASES[self._intent.language]

    def next_move(self) -> Turn | str:
        transcript = self._transcript
        if unread := [use for use in transcript.uses if use.unread]:
            return Turn(*(call("read_result", result_id=use.request_id) for use in unread))
        if transcript.answered or any(use.tool in _ACTIONS for use in transcript.since_request):
            return self._report() or self._phrases["help"]
        if self._intent.amends and not self._intent.order_id:
            return self._amend()
        lookup = next((use for use in transcript.since_request if use.tool in _LOOKUPS), None)
        return self._act_on(lookup) if lookup else self._look_up()

    def _look_up(self) -> Turn | str:
        intent = self._intent
        if intent.order_id:
            return Turn(call("lookup_order", order_id=intent.order_id))
        if intent.search is not None:
            return Turn(call("search_orders", **intent.search))
        if not intent.actions:
            return self._report() or self._phrases["help"]
        for earlier in reversed(self._transcript.said):
            if order_id := order_id_in(earlier):
                return Turn(call("lookup_order", order_id=order_id))
        return self._phrases["which_order"]

    def _act_on(self, lookup: Use) -> Turn | str:
        intent = self._intent
        if lookup.status != "done":
            return self._phrases["lookup_failed"].format(result=lookup.result)
        orders = _orders(lookup.result)
        if not orders:
            return self._phrases["no_orders"]
        if not intent.actions or lookup.tool == "search_orders":
            return self._describe(orders)
        [order] = orders
        if "charge_card" in intent.actions and not intent.amount:
            return self._phrases["how_much"]
        if "refund_order" in intent.actions and not _refundable(order):
            return self._phrases["nothing_left"].format(**order)
        return Turn(*(self._propose(tool, order) for tool in intent.actions))

    def _propose(self, tool: str, order: Json) -> Json:
        if tool == "send_email":
            subject, body = (self._phrases[part].format(**order) for part in ("subject", "body"))
            return call(tool, to=order["customer"], subject=subject, body=body)
        damaged = re.search("broken|damaged|파손", self._intent.text, re.IGNORECASE)
        reason = self._phrases["damaged" if damaged else "requested"]
        if tool == "cancel_order":
            return call(tool, order_id=order["id"], reason=reason)
        amount = self._intent.amount or str(_refundable(order))
        return call(tool, order_id=order["id"], amount=amount, reason=reason)

    def _amend(self) -> Turn | str:
        last = next((use for use in self._transcript.uses[::-1] if use.tool in _MONEY), None)
        if last is None or last.status in ("done", "still_running", "outcome_unknown"):
            return self._phrases["nothing_to_amend"]
        withdrawal = [call("withdraw_request", request_id=last.request_id)] if last.open else []
        return Turn(
            *withdrawal, call(last.tool, **{**last.arguments, "amount": self._intent.amount})
        )

    def _report(self) -> str:
        """A line for each action that is open or has ended since the last answer."""
        actions = [use for use in self._transcript.uses if use.tool in _ACTIONS]
        return _bullets([self._outcome(use) for use in actions if use.open or not use.reported])

    def _outcome(self, use: Use) -> str:
        ending = self._phrases.get(use.status, self._phrases["not_run"]).format(result=use.result)
        return f"**{self._phrases[use.tool].format(**use.arguments)}**: {ending}"

    def _describe(self, orders: list[Json]) -> str:
        text = _bullets([self._phrases["order"].format(**o) for o in orders[:_ORDERS_SHOWN]])
        more = len(orders) - _ORDERS_SHOWN
        return f"{text}\n\n{self._phrases['more'].format(count=more)}" if more > 0 else text


def _orders(result: str) -> list[Json]:
    """The whole orders in a result, which may have been cut in the middle of one."""
    return [json.loads(order) for order in re.findall(r"\{[^{}]*\}", result)]


def _refundable(order: Json) -> Decimal:
    return Decimal(order["paid"]) - Decimal(order["refunded_so_far"])


def _bullets(lines: list[str]) -> str:
    return lines[0] if len(lines) == 1 else "\n".join(f"- {line}" for line in lines)
