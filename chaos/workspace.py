"""Slack's part: the stand-in, with faults on its Web API and a watch on every card."""

from collections import Counter, defaultdict
from functools import partial

from bot.playground.slack import SlackStandIn
from chaos.model import FINISHED

ASKER, BYSTANDER, LEADS = "U0ASKER", "U0BYSTANDER", ["U0LEAD", "U0LEAD2"]
CHANNEL = "C0SUPPORT"
_METHODS = (
    *("chat.postMessage", "chat.update", "chat.delete", "chat.postEphemeral"),
    *("conversations.replies", "users.info", "assistant.threads.setStatus"),
)
_FAULTS = {
    "slack 429": {"retry_after": 1},
    "slack 5xx": {"status": 503},
    "slack 5xx after the effect": {"status": 500, "after_effect": True},
    "slack reply lost": {"drop": True, "after_effect": True},
}
_HALTED = "Mention me to try again"


class Workspace(SlackStandIn):
    def __init__(self, record, dice, fault_rate):
        super().__init__(retry_delays=[3] * 100)
        self._record, self._dice, self._fault_rate = record, dice, fault_rate
        self._replies = defaultdict(dict)
        self._stories = {}
        for user in (ASKER, BYSTANDER, *LEADS):
            self.add_user(user, user[2:].title())
        self.add_channel(CHANNEL, "support")
        for method in _METHODS:
            for name, how in _FAULTS.items():
                self.fail(method, times=None, when=partial(self._strikes, name), **how)

    async def mention(self, story, text):
        thread = story.mentions[0].ts if story.mentions else None
        message = await self.say(ASKER, CHANNEL, f"<@{self.bot_user_id}> {text}", thread_ts=thread)
        story.mentions.append(message)
        self._stories[message.ts] = story
        return message

    def with_buttons(self, story):
        return [message for message in self.thread(story.mentions[0]) if message.buttons]

    def cards(self, story):
        return [message for message in self.with_buttons(story) if "Stop" not in message.buttons]

    def has_ending(self, story):
        """Claude's last word or the bot's own, with nothing left that asks for a click."""
        said = "\n".join(message.plain for message in self.thread(story.mentions[0]))
        return (FINISHED in said or _HALTED in said) and not self.with_buttons(story)

    def thread(self, message):
        """From an index, as the stand-in's own search slows with every message."""
        replies = self._replies[message.thread_ts or message.ts].values()
        return [reply for reply in replies if (reply.channel, reply.ts) in self.history]

    def record(self, message, *, previous=None):
        if message.is_reply:
            self._replies[message.thread_ts][message.ts] = message
        delivery = super().record(message, previous=previous)
        if story := self._stories.get(message.thread_ts):
            # A call that was cut off gets a card of another kind, and its first decides nothing.
            kinds = Counter(card.buttons[0] for card in self.cards(story))
            story.most_live_cards = max([story.most_live_cards, *kinds.values()])
        return delivery

    def _strikes(self, fault, params):
        if strikes := self._dice.random() < self._fault_rate:
            self._record.faults[fault] += 1
        return strikes
