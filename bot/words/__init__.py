"""The bot's own sentences, from one catalogue for each language."""

import tomllib
from importlib.resources import files
from typing import Any


class Words:
    def __init__(self, language: str = "en") -> None:
        text = (files(__package__) / f"{language}.toml").read_text(encoding="utf-8")
        self.sentences = _flatten(tomllib.loads(text))

    def __call__(self, key: str, /, **fields: object) -> str:
        """A sentence in Slack's mrkdwn. The fields go in as they are, so escape them first."""
        return self.sentences[key].format_map(fields)


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    sentences: dict[str, str] = {}
    for key, value in table.items():
        nested = isinstance(value, dict)
        sentences |= _flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return sentences
