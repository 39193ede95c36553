"""Who people are, and whom a list in `sayso.yaml` means. Nothing is kept for over a minute."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import structlog
from async_lru import alru_cache

from bot.config.values import ANYONE, EMAIL, GROUP, TEAM
from bot.core.base import Json, well_formed
from bot.slack.api import Identity, SlackApi, SlackError

log = structlog.get_logger()

FRESH_FOR = 45.0
"""With the time that a look-up can take, this keeps every answer under a minute old."""


@dataclass(frozen=True)
class Person:
    name: str
    standing: Literal["member", "guest", "outsider", "bot", "deactivated"]


@dataclass
class Roster:
    users: set[str] = field(default_factory=set)
    anyone: bool = False
    mentions: list[str] = field(default_factory=list)
    """The user and group ids that name them."""
    unknown: list[str] = field(default_factory=list)
    """Entries that name nobody in this workspace."""
    certain: bool = True
    """False if a look-up failed, so that some may be missing."""

    def lists(self, user: str) -> bool:
        return self.anyone or user in self.users


class Directory:
    def __init__(
        self,
        api: SlackApi,
        identity: Identity,
        teams: Mapping[str, list[str]],
        fresh_for: float = FRESH_FOR,
    ) -> None:
        self._api, self._identity, self._teams = api, identity, teams
        cached = alru_cache(maxsize=4_096, ttl=fresh_for)
        self.person = cached(self._person)
        self.in_channel = cached(self._in_channel)
        self._with_email = cached(self._look_up_email)
        self._groups = cached(self._look_up_groups)
        self._in_group = cached(self._look_up_group)

    async def is_member(self, user: str) -> bool | None:
        """Whether they are a full member of this workspace. None if Slack cannot say."""
        try:
            return (await self.person(user)).standing == "member"
        except SlackError as error:
            log.warning("people.lookup_failed", user=user, error=error.code)
            return False if error.code == "user_not_found" else None

    async def known(self, users: Iterable[str]) -> dict[str, Person]:
        """Those of them that can be looked up."""
        ids = list(users)
        found = await asyncio.gather(*map(self.person, ids), return_exceptions=True)
        return {id: one for id, one in zip(ids, found, strict=True) if isinstance(one, Person)}

    async def roster(self, entries: Iterable[str]) -> Roster:
        roster = Roster()
        for entry in self._expand(entries):
            try:
                await self._add(roster, entry)
            except SlackError as error:
                log.warning("people.lookup_failed", error=error.code)
                roster.certain = False
        roster.mentions = list(dict.fromkeys(roster.mentions))
        return roster

    def _expand(self, entries: Iterable[str]) -> list[str]:
        names: list[str] = []
        for entry in entries:
            team = TEAM.fullmatch(entry)
            names += self._teams.get(team[1], []) if team else [entry]
        return names

    async def _add(self, roster: Roster, entry: str) -> None:
        if entry == ANYONE:
            roster.anyone = True
        elif GROUP.fullmatch(entry):
            if group := (await self._groups()).get(entry.lower()):
                roster.mentions.append(group)
                roster.users |= await self._in_group(group)
            else:
                roster.unknown.append(entry)
        elif user := await self._with_email(entry.lower()) if EMAIL.fullmatch(entry) else entry:
            roster.mentions.append(user)
            roster.users.add(user)
        else:
            roster.unknown.append(entry)

    async def _person(self, id: str) -> Person:
        """Raises `SlackError`."""
        user = (await self._api.read("users.info", user=id))["user"]
        profile = user.get("profile") or {}
        name = profile.get("display_name") or user.get("real_name") or profile.get("real_name")
        return Person(well_formed(name or user.get("name") or id), self._standing(user))

    def _standing(self, user: Json) -> Literal["member", "guest", "outsider", "bot", "deactivated"]:
        if user.get("is_bot") or user.get("id") == "USLACKBOT":
            return "bot"
        if user.get("deleted"):
            return "deactivated"
        # `is_stranger` is not set for an outsider who shares a channel with us.
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        colleague = enterprise is not None and enterprise == self._identity.enterprise
        if user.get("is_stranger") or not (colleague or user.get("team_id") == self._identity.team):
            return "outsider"
        return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "member"

    async def _in_channel(self, channel: str) -> frozenset[str] | None:
        """None if Slack cannot say, or there are too many to list."""
        members: set[str] = set()
        try:
            async for page in self._api.pages("conversations.members", 5, channel=channel):
                members.update(page["members"])
        except SlackError:
            return None
        more = page.get("response_metadata", {}).get("next_cursor")
        return None if more else frozenset(members)

    async def _look_up_email(self, email: str) -> str | None:
        try:
            return str((await self._api.read("users.lookupByEmail", email=email))["user"]["id"])
        except SlackError as error:
            if error.code != "users_not_found":
                raise
        return None

    async def _look_up_groups(self) -> dict[str, str]:
        """Each enabled group's id, by its @handle and by its id, in lower case."""
        try:
            groups = (await self._api.read("usergroups.list"))["usergroups"]
        except SlackError as error:
            if error.code != "plan_upgrade_required":
                raise
            groups = []
        return {name.lower(): g["id"] for g in groups for name in (f"@{g['handle']}", g["id"])}

    async def _look_up_group(self, group: str) -> frozenset[str]:
        return frozenset((await self._api.read("usergroups.users.list", usergroup=group))["users"])
