"""Reading `sayso.yaml`, and pointing at the line when something in it is wrong."""

import difflib
import typing
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from bot.config.settings import Settings
from bot.config.values import TEAM
from bot.core.errors import SetupError

Location = Sequence[str | int]

_PEOPLE_KEYS = ("approvers", "to", "admins", "people")


@dataclass(frozen=True)
class Project:
    """A configuration file that has been read and found sound."""

    path: Path
    settings: Settings
    document: Any

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent

    def place(self, location: Location) -> str:
        return f"{self.path}:{_line(self.document, location)}"

    def describe(self, location: Location, problem: str) -> str:
        return _describe(self.path, self.document, location, problem)

    def error(self, location: Location, problem: str) -> SetupError:
        return SetupError(self.describe(location, problem))


def load_project(path: Path) -> Project:
    """Raises `SetupError`, naming the line and the fix, for anything wrong with the file."""
    document = _parse(path)
    try:
        settings = Settings.model_validate(_plain(document or {}, path, document, ()))
    except ValidationError as error:
        problems = [_describe(path, document, e["loc"], _explain(e)) for e in error.errors()]
        raise SetupError("\n".join(problems)) from None
    project = Project(path, settings, document)
    _check_teams(project)
    return project


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known word, or else all of them."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"The choices are: {', '.join(choices)}." if choices else "There are none."


def read_text(path: Path) -> str:
    """A text file as editors save it: UTF-8, or UTF-16 with its byte order mark."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def _parse(path: Path) -> Any:
    if not path.exists():
        raise SetupError(
            f"There is no {path}. Run this in your project's folder, or name the file with "
            "--config."
        )
    try:
        return YAML().load(read_text(path))
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = str(error.problem).split(" with value")[0]
        if isinstance(error, DuplicateKeyError):
            fix = "Keep one of the two."
        elif "'@'" in problem:
            fix = 'Put a user group in quotes, like "@leads".'
        else:
            fix = "Indent with spaces, and quote any text that holds `: ` or starts with a symbol."
        raise SetupError(f"{path}:{line}: {problem}. {fix}") from None
    except (YAMLError, ValueError) as error:
        raise SetupError(f"{path} is not valid YAML: {error}") from None


def _plain(node: Any, path: Path, document: Any, location: Location) -> Any:
    """Ordinary values, without the keys that were left empty."""
    if isinstance(node, list):
        return [_plain(item, path, document, (*location, i)) for i, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    if location[:2] == ("approvals", "rules") or location[:1] in (("access",), ("profiles",)):
        # Here a default is looser than what was meant: `channels: #ops` reads as empty.
        for key in (key for key, value in node.items() if value is None):
            problem = "This is empty. Give it a value (in quotes if it starts with #) or remove it."
            raise SetupError(_describe(path, document, (*location, key), problem))
    keep_empty = location[:2] == ("approvals", "tests") and len(location) > 3
    return {
        key: _plain(value, path, document, (*location, key))
        for key, value in node.items()
        if value is not None or keep_empty
    }


def _explain(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        *parents, key = error["loc"]
        return f"There is no such setting. {suggest(str(key), _keys_at(parents))}"
    if error["type"] == "missing":
        return "This setting is required. Add it."
    if error["type"] in ("model_type", "dict_type"):
        return "This should hold `key: value` settings."
    return error["msg"].removeprefix("Value error, ") + "."


def _keys_at(location: Location) -> list[str]:
    model: type[BaseModel] = Settings
    in_mapping = False
    for key in location:
        if not in_mapping and (field := model.model_fields.get(str(key))):
            model = next(_models(field.annotation), model)
            in_mapping = typing.get_origin(field.annotation) is dict
        else:
            in_mapping = False
    return [field.alias or name for name, field in model.model_fields.items()]


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models(argument)


def _describe(path: Path, document: Any, location: Location, problem: str) -> str:
    name = ".".join(key for key in location if isinstance(key, str))
    return ": ".join(filter(None, [f"{path}:{_line(document, location)}", name, problem]))


def _line(document: Any, location: Location) -> int:
    """The line of a setting, or of the nearest thing around it that is written down."""
    line, node = 1, document
    for key in location:
        if isinstance(node, CommentedMap) and key in (node.lc.data or ()):
            line = node.lc.key(key)[0] + 1
        elif isinstance(node, CommentedSeq) and isinstance(key, int) and key < len(node):
            line = node.lc.item(key)[0] + 1
        else:
            break
        node = node[key]
    return line


def _check_teams(project: Project) -> None:
    teams = project.settings.teams
    for location, name in _people(
        project.settings.model_dump(exclude={"approvals": {"tests"}, "tools": True})
    ):
        team = TEAM.fullmatch(name)
        if team and location[0] == "teams":
            raise project.error(location, "A team cannot hold another team. List its people.")
        if team and team[1] not in teams:
            raise project.error(location, f"`teams` has no {team[1]}. {suggest(team[1], teams)}")


def _people(node: Any, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """Every entry of every list of people."""
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _people(value, (*location, key))
    elif len(location) > 1 and (location[0] == "teams" or location[-2] in _PEOPLE_KEYS):
        yield location, str(node)
