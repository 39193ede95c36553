"""Adding to an inbox event what the rules need to know and cannot look up."""

import re

from bot.core import cards, votes
from bot.core.base import Place
from bot.core.conversation import EVERY_TOOL, Conversation, Mention
from bot.core.events import Answered, Click, Clicked, Event, Incoming, Stop, Stopped
from bot.store import switch
from bot.store.conversations import HeldConversation
from bot.store.database import patiently
from bot.worker import admission
from bot.worker.help import help_text
from bot.worker.inspection import Inspector
from bot.worker.services import Services

_SWITCH = re.compile(r"(pause|resume)(?:\s+`?([\w-]+)`?)?", re.IGNORECASE)
_STOP = {"stop", "중지", "그만"}
_HELP = {"help", "도움말", ""}


async def take_in(
    services: Services, held: HeldConversation, state: Conversation, incoming: Incoming
) -> Event:
    match incoming:
        case Mention():
            refusal = await admission.turn_away(services, state.place, incoming)
            if refusal and refusal.key != "access.person":
                return refusal
            # Approvers and admins can put the brakes on without being among those who may ask.
            if control := await _control(services, state, incoming):
                return control
            return refusal or await _help(services, state.place, incoming) or incoming
        case Click():
            return await _click(services, held, state, incoming)
        case Stop(user=user):
            return await _stop(services, state, user)
    return incoming


def _bare_words(services: Services, mention: Mention) -> str | None:
    """What a person typed beside our name. None for a mention that cannot be a command."""
    message = mention.message
    if mention.bot or message.get("files") or message.get("attachments") or not message.get("text"):
        return None
    words = re.sub(rf"<@{services.identity.user}(\|[^>]*)?>", "", str(message["text"]))
    return words.strip(" \n\xa0.,:!?")


async def _control(services: Services, state: Conversation, mention: Mention) -> Event | None:
    """Stop, pause or resume. Each checks for itself who is speaking."""
    words = _bare_words(services, mention) or ""
    if words.lower() in _STOP:
        return await _stop(services, state, mention.user)
    if command := _SWITCH.fullmatch(words):
        return await _switch(services, state.place, mention, command[1].lower(), command[2])
    return None


async def _help(services: Services, place: Place, mention: Mention) -> Answered | None:
    words = _bare_words(services, mention)
    # A bare mention further down a thread means "look at this".
    if words is None or words.lower() not in _HELP or not (words or place.thread == mention.ts):
        return None
    markdown = await help_text(services, place)
    return Answered(mention, "help", {"markdown": markdown}, how="markdown")


async def _stop(services: Services, state: Conversation, user: str) -> Stopped:
    if user in state.involved():
        return Stopped(user, allowed=True)
    entries = [*services.settings.approvals.approvers, *services.settings.admins]
    entries += [entry for call in state.open_calls() for entry in call.approvers]
    listed = (await services.directory.roster(dict.fromkeys(entries))).lists(user)
    return Stopped(user, allowed=listed and bool(await services.directory.is_member(user)))


async def _switch(
    services: Services, place: Place, mention: Mention, verb: str, tool: str | None
) -> Answered | None:
    """None if it turns out to be an ordinary request, such as "pause billing"."""
    actions = [name for name, one in services.tools.items() if one.kind == "action"]
    admins = await services.directory.roster(services.settings.admins)
    known = tool is None or tool in actions
    if not admins.lists(mention.user):
        key = "switch.not_admin" if admins.certain else "unsure_who"
        return Answered(mention, key, how="whisper") if known else None
    if not known:
        here = [name for name in actions if name in services.tools.kit_for(place).tools]
        return Answered(mention, "switch.no_such_tool", {"tool": tool, "tools": ", ".join(here)})
    flip = switch.pause if verb == "pause" else switch.resume
    paused = await patiently(lambda: flip(services.database, tool, mention.user))
    names = services.words("switch.everything") if EVERY_TOOL in paused else ", ".join(paused)
    key = "paused" if verb == "pause" else "partly" if paused else "resumed"
    return Answered(mention, f"switch.{key}", {"paused": names})


async def _click(
    services: Services, held: HeldConversation, state: Conversation, click: Click
) -> Clicked:
    card = state.cards.get(click.card)
    if card is None:
        return Clicked(click, None, archived=await held.ended_call(cards.first_row(click.card)))
    member = await services.directory.is_member(click.user)
    inspector = Inspector(services, state, services.tools.kit_for(state.place))
    rows = [row for row in state.rows(card) if member and votes.needs_ruling(click, row)]
    rulings = {row.id: await inspector.ruling_on_click(row, click.user) for row in rows}
    edit = None
    if rows and click.arguments is not None:
        edit = await inspector.examine(rows[0], click.arguments, click.user)
    return Clicked(click, member, rulings, edit)
