"""What people can have done without the model: a fixed answer, or Stop."""

from bot.core import briefing, turns
from bot.core.base import Place
from bot.core.calls import Call, Status
from bot.core.change import Answer, Change, Notice, People
from bot.core.endings import can_withdraw, end
from bot.core.events import Answered, Stopped


def answered(change: Change, event: Answered) -> None:
    place, user = change.state.place, event.mention.user
    change.audit("request.answered", user=user, detail=event.key)
    if event.how == "markdown":
        change.shows.append(Answer(place, event.fields["markdown"]))
    elif event.how == "post":
        change.shows.append(Notice(place, event.key, event.fields))
    elif event.how == "whisper":
        if place.thread == event.mention.ts:
            place = Place(channel=place.channel)  # Slack hides it in a thread that has no replies.
        change.shows.append(Notice(place, event.key, event.fields, to=user))


def stopped(change: Change, event: Stopped) -> None:
    """Drop all that has not started. An action that has is left to finish."""
    state = change.state
    if not state.involved():
        change.shows.append(Notice(state.place, "stop.idle"))
        return
    if not event.allowed:
        change.audit("click.refused", user=event.user, detail="stop")
        change.shows.append(Notice(state.place, "stop.refused", to=event.user))
        return
    for call in state.open_calls():
        if not (can_withdraw(call) or _about_to_run_again(call)):
            continue
        text = "A person stopped the run, so this did not run."
        end(change, call, Status.WITHDRAWN, text, why="stopped", by=event.user)
    state.run.marked += [mention.ts for mention in state.mentions]
    state.run.marked += [speech.ts for speech in state.heard if speech.request]
    state.mentions, state.heard = [], [speech for speech in state.heard if not speech.request]
    news = [call for call in state.calls.values() if call.has_news and call.id not in state.step]
    if state.step or news or state.heard:
        turns.tell(change, news)
    state.run.stopped = True
    turns.halt(change, "by_person", user=People([event.user]))


def _about_to_run_again(call: Call) -> bool:
    """A call in doubt keeps its card through a Stop, but not its leave for another attempt."""
    return call.doubt and call.approved and call.status is not Status.RUNNING


def report_after_stop(change: Change) -> None:
    """Say how an action ended, in our own words: a stopped run does not resume the model."""
    state = change.state
    news = [call for call in state.calls.values() if call.has_news]
    if state.run.stopped and news and not (state.heard or state.mentions):
        deeds = [briefing.deed(call, call.report or call.status) for call in news]
        change.shows.append(Notice(state.place, "stop.since", deeds=deeds))
        turns.tell(change, news)
