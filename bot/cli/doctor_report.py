"""What `sayso doctor` finds, printed as it grows, and fit to be pasted in public."""

import json
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, Self

import typer
from rich.console import Console
from rich.text import Text

from bot.base.errors import SetupError
from bot.cli.slack_fixes import REPORT_IT, explain
from bot.config.known_secrets import Secrets
from bot.slack.api import SlackError
from bot.store.connection.database import Unavailable

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_URL_QUERY = re.compile(r"(://[^\s?]*\?)[^\s'\")]+")


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str

    @classmethod
    def of_error(cls, name: str, error: Exception) -> Self:
        if isinstance(error, SlackError):
            return cls(name, "failed", explain(error))
        if isinstance(error, SetupError | Unavailable):
            return cls(name, "failed", str(error))
        return cls(name, "failed", "".join([*traceback.format_exception(error), REPORT_IT]))


@dataclass
class Report:
    secrets: Secrets
    as_json: bool
    _checks: list[Check] = field(default_factory=list)

    @property
    def failed(self) -> list[str]:
        return list(dict.fromkeys(check.name for check in self._checks if check.status == "failed"))

    def add(self, check: Check) -> None:
        check = replace(check, detail=without_secrets(check.detail, self.secrets))
        if check in self._checks:  # Two steps can fail for one cause, such as a missing key.
            return
        self._checks.append(check)
        if not self.as_json:
            detail = check.detail.replace("\n", "\n    ")
            line = Text.assemble(_MARKS[check.status], (f" {check.name}: ", "bold"), detail)
            Console(soft_wrap=True).print(line)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Reports whatever goes wrong in the block, and goes on after it."""
        try:
            yield
        except Exception as error:
            self.add(Check.of_error(name, error))

    def tell(self, text: str) -> None:
        """For the person at the terminal."""
        typer.echo(without_secrets(text, self.secrets), err=self.as_json)

    def finish(self) -> None:
        if self.as_json:
            typer.echo(json.dumps([asdict(check) for check in self._checks], ensure_ascii=False))


def without_secrets(text: str, secrets: Secrets) -> str:
    """An address loses its login and query, which may be too short to count as secrets."""
    return _URL_QUERY.sub(r"\1[secret]", _URL_LOGIN.sub("[secret]", secrets.scrub(text)))
