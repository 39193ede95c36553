"""Buttons that only open a modal: a card's facts in full, and the form that leaves rows out."""

import asyncio
from dataclasses import dataclass, field, replace

import structlog
from slack_bolt.async_app import AsyncAck

from bot.base.data import Json
from bot.gate.gate_state import CardView
from bot.slack.api import SlackError
from bot.slack.cards import buttons, fact_pages, form_metadata, modals, row_form
from bot.slack.cards.signature import signer
from bot.slack.inbound.click_listeners import ClickListeners, click_of
from bot.slack.inbound.storing import storable, store
from bot.slack.text import blocks

log = structlog.get_logger()


@dataclass(frozen=True)
class ModalListeners:
    clicks: ClickListeners
    _filling_in: set[asyncio.Task[None]] = field(default_factory=set)

    async def on_open(self, ack: AsyncAck, body: Json, action: Json) -> None:
        """Slack allows three seconds, so facts that are slow to lay out follow the opening."""
        words, write = self.clicks.words, self.clicks.api.write
        target, page = buttons.opened(action["value"])
        card = await self.clicks.open_card(target.conversation, target.card, target.version)
        view = await self._other_than_facts(body, action, card)
        facts = None if view else card
        if facts and not facts.has_huge_facts:
            view, facts = fact_pages.modal(words, facts, page), None
        wait = [blocks.context(words("facts.loading"))]
        view = view or modals.read_only(words, words("facts.title"), wait)
        if action["action_id"] in (buttons.EARLIER_PAGE, buttons.LATER_PAGE):
            shown = await write("views.update", view_id=body["view"]["id"], view=view)
        else:
            shown = await write("views.open", trigger_id=body["trigger_id"], view=view)
        await ack()
        if facts:  # Bolt only sends the acknowledgement once this listener has returned.
            task = asyncio.create_task(self._fill_in(shown["view"]["id"], facts, page))
            self._filling_in.add(task)
            task.add_done_callback(self._filling_in.discard)

    async def on_rows(self, ack: AsyncAck, body: Json, view: Json) -> None:
        """Each ticked row becomes the click that its own button would have been."""
        clicks, view = self.clicks, storable(view)
        conversation, click = form_metadata.read(view["private_metadata"], body["user"]["id"])
        rows = row_form.ticked(view)
        if not rows:
            await ack(**row_form.error(view, clicks.words("modal.no_rows")))
        elif not await clicks.open_card(conversation, click.card, click.version):
            why = await self._why_not(None, conversation, click.card)
            await ack(**row_form.error(view, why))
        else:
            for row in rows:
                once = f"view:{view['id']}:{row}"
                await store(clicks.inbox, conversation, replace(click, row=row), once=once)
            await ack()

    async def _fill_in(self, modal: str, card: CardView, page: int) -> None:
        view = await asyncio.to_thread(fact_pages.modal, self.clicks.words, card, page)
        try:
            await self.clicks.api.write("views.update", view_id=modal, view=view)
        except SlackError as error:  # They may have closed it.
            log.warning("modal.not_updated", error=error.code)

    async def _other_than_facts(
        self, body: Json, action: Json, card: CardView | None
    ) -> Json | None:
        """The form for rows, or why there is nothing to show."""
        words = self.clicks.words
        target, _ = buttons.opened(action["value"])
        chooses_rows = action["action_id"] == buttons.CHOOSE_ROWS
        if card is None:
            why = await self._why_not(signer(action), target.conversation, target.card)
        elif await self._has_lost_sight(body, card):
            why = words("facts.barred")
        elif chooses_rows:
            click = click_of(body, target, buttons.LEAVE_OUT)
            return row_form.modal(words, card, form_metadata.write(target.conversation, click))
        else:
            return None
        title = words("modal.choose_rows" if chooses_rows else "facts.title")
        return modals.read_only(words, title, [blocks.section(why)])

    async def _has_lost_sight(self, body: Json, card: CardView) -> bool:
        """Slack decides who sees a message. App Home keeps a card until we next draw it."""
        in_home = (body.get("view") or {}).get("type") == "home"
        return in_home and await self.clicks.plainly_barred(card.open_rows[0], body["user"]["id"])

    async def _why_not(self, signed_by: str | None, conversation: str, card: str) -> str:
        is_foreign = await self.clicks.is_foreign(signed_by, conversation, card)
        return self.clicks.words("refused.foreign" if is_foreign else "facts.outdated")
