"""The environment of a playground's bot, which must never be able to join production."""

import io
import os
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values

from bot.config.project import read_text
from bot.playground.loopback import HOST

_PRODUCTION = ("REDIS_URL", "SLACK_", "SMTP_", "SAYSO_", "OTEL_")
_MODEL = "ANTHROPIC_"
_PROXIES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")


def has_api_key(folder: Path) -> bool:
    """Whether `sayso run` would find one for the project in `folder`."""
    return bool(((_dotenv(folder) | os.environ).get("ANTHROPIC_API_KEY") or "").strip())


def environment(folder: Path, settings: Mapping[str, str], *, real_model: bool) -> dict[str, str]:
    """The shell's variables without those that name real services, and then `settings`."""
    hidden = _PRODUCTION if real_model else (*_PRODUCTION, _MODEL)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    # The bot fills in from .env whatever is missing, and takes an empty value as not set.
    masked = {name: "" for name in _dotenv(folder) if name.startswith((*hidden, *_PROXIES))}
    # slack_sdk obeys HTTP(S)_PROXY but not NO_PROXY, so it would send loopback traffic away.
    # It does not read ALL_PROXY, by which real Claude stays reachable.
    proxies = [inherited.pop(name) for name in _PROXIES if name in inherited]
    if proxies:
        inherited["all_proxy"] = proxies[0]
    direct = [os.getenv("no_proxy") or os.getenv("NO_PROXY"), HOST]
    return {**inherited, **masked, "no_proxy": ",".join(filter(None, direct)), **settings}


def _dotenv(folder: Path) -> dict[str, str | None]:
    file = folder / ".env"
    text = read_text(file) if file.is_file() else ""
    return dict(dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False))
