"""Everything that the page shows, as one JSON document."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from bot.playground.mailbox import Mailbox
from bot.playground.slack import Ephemeral, Message, SlackStandIn, View
from bot.playground.slack.wire import WORKSPACE_URL, Json


@dataclass(frozen=True)
class Scene:
    slack: SlackStandIn
    mailbox: Mailbox
    prompts: Sequence[str]
    follow_ups: Sequence[str]
    scripted: bool

    def to_json(self) -> Json:
        slack = self.slack
        return {
            "bot": slack.bot_user_id,
            "connected": slack.connections > 0,
            "scripted": self.scripted,
            "prompts": list(self.prompts),
            "followUps": list(self.follow_ups),
            "workspaceUrl": WORKSPACE_URL,
            "users": [
                {"id": user.id, "name": user.name, "bot": user.bot, "guest": user.guest}
                for user in slack.users.values()
            ],
            "groups": [asdict(group) for group in slack.groups.values()],
            "channels": [
                {"id": channel.id, "name": channel.name, "dmWith": channel.dm_with}
                for channel in slack.channels.values()
            ],
            "messages": [_message(message) for message in self.messages()],
            "modals": {user: _view(view) for user in slack.users if (view := slack.modal(user))},
            "homes": {user: _view(view) for user, view in slack.homes.items()},
            "mail": [asdict(mail) for mail in self.mailbox.mail],
        }

    def messages(self) -> list[Message | Ephemeral]:
        """Public messages and private notices together, oldest first."""
        both: list[Message | Ephemeral] = [*self.slack.history.values(), *self.slack.ephemerals]
        return sorted(both, key=lambda message: float(message.ts))


def _message(message: Message | Ephemeral) -> Json:
    common = {
        "ts": message.ts,
        "channel": message.channel,
        "thread": message.thread_ts,
        "text": message.text,
        "blocks": message.blocks,
    }
    if isinstance(message, Ephemeral):
        return {**common, "onlyFor": message.user, "reactions": []}
    return {**common, "user": message.user, "reactions": sorted(message.reactions)}


def _view(view: View) -> Json:
    return {
        name: view.raw.get(name) for name in ("id", "hash", "title", "submit", "close", "blocks")
    }
