"""Every public name, read off the code, with a line for each thing that a user may rely on.

`python -m tests.support.public_surface` adds the new ones to the list. It never removes a line.
"""

import ast
import inspect
import json
import re
from enum import EnumType
from pathlib import Path

import typer

import bot
import bot.testing
from bot.cli.arguments import app
from bot.config.approvals import ApprovalTerms
from bot.config.settings import Settings
from bot.telemetry.metrics import Metrics

ROOT = Path(bot.__file__).parents[1]
LIST = ROOT / "tests" / "fixtures" / "public-surface.txt"
_NEVER_CONSTRUCTED = {"Card", "Question", "Thread"}
_NOT_THE_BOT = {"testing", "playground", "starters"}
_NO_FIXED_DEFAULT = {"model", *(f"approvals.rules.{name}" for name in ApprovalTerms.model_fields)}
"""Models are retired, and a rule inherits from `approvals`."""
_EVENT = re.compile(r"[a-z]+\.[a-z_]+")


def listed():
    return set(LIST.read_text().splitlines())


def in_the_code():
    trees = [
        ast.parse(path.read_text())
        for path in (ROOT / "bot").rglob("*.py")
        if not _NOT_THE_BOT & set(path.relative_to(ROOT).parts)
    ]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    schema = Settings.model_json_schema()
    kinds = {
        "python": [*_exports(bot), *_exports(bot.testing), *_hooks()],
        "setting": _settings(schema, "", schema["$defs"]),
        "variable": _documented(r"[A-Z_]+", "configuration.md") & _strings(nodes),
        "command": _commands(typer.main.get_command(app), "sayso"),
        "route": _routes(nodes),
        "metric": _metrics(),
        "audit": _audit_events(nodes),
    }
    return {f"{kind} {name}" for kind, names in kinds.items() for name in names}


def _exports(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        yield path
        if inspect.isclass(value):
            yield from _members(value, path)
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        if not is_error and name not in _NEVER_CONSTRUCTED:
            yield from _parameters(value, path)


def _members(cls, path):
    set_on_self = re.findall(r"self\.(\w+) = ", inspect.getsource(cls))
    for name in {*vars(cls), *inspect.get_annotations(cls), *set_on_self}:
        if not name.startswith("_"):
            yield f"{path}.{name}"
            if inspect.isfunction(method := vars(cls).get(name)):
                yield from _parameters(method, f"{path}.{name}")


def _parameters(function, path):
    """Each way to give one: by position, by keyword, or not at all."""
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for position, one in enumerate(given, 1):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield f"{path}({'*' if one.kind is one.VAR_POSITIONAL else '**'})"
            continue
        if one.kind is not one.KEYWORD_ONLY:
            yield f"{path}({one.name}) at {position}"
        if one.kind is not one.POSITIONAL_ONLY:
            yield f"{path}({one.name}=)"
        if one.default is not one.empty:
            yield f"{path}({one.name}) optional"
            yield from _default(f"{path}({one.name})", one.default)


def _default(path, value):
    """What leaving it out means. A sentinel or a structure has no spelling that would last."""
    if isinstance(value, str | int | float) and path not in _NO_FIXED_DEFAULT:
        yield f"{path} defaults to {json.dumps(value)}"


def _hooks():
    @bot.tool(kind="action")
    def sample() -> None:
        """A tool."""

    return [f"@TOOL.{hook}" for hook in ("preview", "verify") if hasattr(sample, hook)]


def _settings(schema, path, definitions, within=()):
    """`*` is any name. An item of a list has the list's own path."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name not in within:
            yield from _settings(definitions[name], path, definitions, (*within, name))
        return
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{path}: {value}"
    children = [(path, one) for one in [*schema.get("anyOf", []), *schema.get("oneOf", [])]]
    children.append((path, schema.get("items")))
    for one in [schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]:
        children.append((f"{path}.*", one))
    for name, one in schema.get("properties", {}).items():
        child = f"{path}.{name}".removeprefix(".")
        children.append((child, one))
        yield child
        yield from _default(child, one.get("default"))
    for child, one in children:
        if isinstance(one, dict):
            yield from _settings(one, child, definitions, within)


def _commands(command, path):
    yield path
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        is_argument = one in arguments
        names = [f"<{arguments.index(one) + 1}>"] if is_argument else one.opts + one.secondary_opts
        kind = one.type_descriptor.annotation
        choices = list(kind) if isinstance(kind, EnumType) else []
        for name in names:
            yield f"{path} {name}"
            yield from _default(f"{path} {name}", one.default or None)
            yield from (f"{path} {name} {choice}" for choice in choices)
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{path} {name}")


def _routes(nodes):
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(ast.Name("web"), "get" | "post"), [ast.Constant(path), *_]):
                yield f"{node.func.attr.upper()} {path}"
            case ast.Assign([ast.Name("PATH")], ast.Constant(path)):  # That of Slack's events.
                yield f"POST {path}"


def _metrics():
    registry = Metrics().registry
    for collector in registry._collector_to_names:
        for family in getattr(collector, "describe", list)():
            yield f"{family.name} {family.type}"
            yield from (f"{family.name}{{{label}}}" for label in collector._labelnames)


def _audit_events(nodes):
    """Those that are named where an entry is made, and any others that the manual lists."""
    named = set()
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(attr="audit" | "_audit"), arguments):
                named |= _strings(arguments[:2])
            case ast.Call(ast.Name("AuditEntry"), keywords=keywords):
                named |= _strings(one.value for one in keywords if one.arg == "event")
    log_calls = [one for one in nodes if isinstance(one, ast.Call) and _is_log(one.func)]
    logged = {argument for one in log_calls for argument in one.args}
    others = _strings(node for node in nodes if node not in logged)
    documented = _documented(_EVENT.pattern, "audit.md") | _documented(
        r"routine\.\w+", "routines.md"
    )
    return set(filter(_EVENT.fullmatch, named)) | (documented & others)


def _is_log(function):
    return isinstance(function, ast.Attribute) and getattr(function.value, "id", "") == "log"


def _strings(nodes):
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def _documented(pattern, page):
    """The names in the first column of a page's tables."""
    cells = re.findall(r"^\| (.*?) \|", (ROOT / "docs" / page).read_text(), re.M)
    return set(re.findall(f"`({pattern})`", " ".join(cells)))


if __name__ == "__main__":
    LIST.touch()
    LIST.write_text("".join(f"{line}\n" for line in sorted(listed() | in_the_code())))
