"""Finding mistakes in the policy before a call meets them.

A mistake that could let a call through stops start-up. One that can only block calls is a warning.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bot.config.approvals import Rule
from bot.config.project import Location, Project, suggest
from bot.core.calls import Kind
from bot.policy.rules import Policy, Question, compiled

_ARGUMENT = re.compile(r"""(?<![\w.])args(?:\.(\w+)|\[\s*["']([^"']+)["']\s*\])""")
_BOUND = re.compile(r"\.(?:all|exists|exists_one|map|filter)\(\s*(\w+)\s*,")


@dataclass(frozen=True)
class ToolSketch:
    kind: Kind
    parameters: list[str]


def review(project: Project, tools: Mapping[str, ToolSketch], absent: list[str]) -> list[str]:
    """Returns the warnings. Raises `SetupError` for the rest.

    `absent` holds the name prefixes of tools that cannot be listed, as their server is down.
    """
    policy = Policy(project.settings.approvals)
    warnings: list[str] = []
    reachable = {label for name in tools for label, _ in policy.rules_for(name)}
    for index, (label, rule) in enumerate(policy.labelled()):
        at = ("approvals", "rules", index)
        matched = match_tools(project, (*at, "tool"), rule.tool, tools, absent)
        known = {parameter for name in matched for parameter in tools[name].parameters}
        for key, expression in _expressions(rule):
            warnings += _review_expression(
                project, (*at, *key), expression, known if matched else None
            )
        if matched and label not in reachable:
            problem = f"{label} never applies, because an earlier rule always matches first."
            warnings.append(project.describe(at, problem))
        _check_channel(project, at, policy, rule)
    _check_channel(project, ("approvals",), policy, None)
    _check_approvers(project, policy, tools)
    return warnings


def match_tools(
    project: Project, at: Location, patterns: list[str], names: Iterable[str], absent: list[str]
) -> list[str]:
    """The names that globs in the file match. Raises `SetupError` for one that matches none."""
    matched = []
    for pattern in patterns:
        found = [name for name in names if fnmatchcase(name, pattern)]
        fixed = re.split(r"[*?\[]", pattern)[0]
        unseen = any(
            fixed.startswith(p) or (fixed != pattern and p.startswith(fixed)) for p in absent
        )
        if not found and not unseen:
            raise project.error(at, f"No tool matches {pattern}. {suggest(pattern, names)}")
        matched += found
    return matched


def _expressions(rule: Rule) -> Iterator[tuple[Location, str]]:
    if rule.when is not None:
        yield ("when",), rule.when
    for index, cap in enumerate(rule.caps):
        for key, expression in (("total", cap.total), ("per", cap.per)):
            if expression is not None:
                yield ("caps", index, key), expression


def _review_expression(
    project: Project, at: Location, expression: str, parameters: set[str] | None
) -> Iterator[str]:
    try:
        program = compiled(expression)
    except ValueError as error:
        cause = str(error).split("ERROR: ")[-1].split("\n")[0].split(" expecting")[0]
        problem = f"This is not CEL ({cause}). An example: args.amount > 0 && args.amount <= 50"
        raise project.error(at, problem) from None
    visible = list(Question.__dataclass_fields__)
    effect = "so the calls that reach it are denied."
    for name in sorted(set(program.variables()) - {*visible, *_BOUND.findall(expression)}):
        yield project.describe(at, f"There is no `{name}`, {effect} {suggest(name, visible)}")
    if parameters is None:
        return
    for name in sorted({a or b for a, b in _ARGUMENT.findall(expression)} - parameters):
        problem = f"The tool has no argument `{name}`, {effect} {suggest(name, parameters)}"
        yield project.describe(at, problem)


def _check_channel(project: Project, at: Location, policy: Policy, rule: Rule | None) -> None:
    terms = policy.terms(rule)
    if terms.post_in == "channel" and not terms.channel:
        raise project.error((*at, "post_in"), "Cards have no channel to go to. Set `channel`.")


def _check_approvers(project: Project, policy: Policy, tools: Mapping[str, ToolSketch]) -> None:
    for name, tool in tools.items():
        # An allowed action still asks when it is past a cap, or after a decline.
        asking = [
            rule
            for rule in policy.branches(name, tool.kind)
            if rule.then == "ask" or rule.caps or (rule.then == "allow" and tool.kind == "action")
        ]
        if any(not policy.terms(rule).approvers for rule in asking):
            raise project.error(
                ("approvals", "approvers"),
                f"{name} needs approval, but no approvers are set. List them under `approvals`, "
                'like `approvers: [U012AB3CD, "@leads"]`.',
            )
