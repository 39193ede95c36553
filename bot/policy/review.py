"""Finding mistakes in the policy before a call meets them.

A mistake that could let a call through stops start-up. One that can only block calls is a warning.
"""

import re
from collections.abc import Iterator, Mapping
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


def review(project: Project, tools: Mapping[str, ToolSketch]) -> list[str]:
    """Returns the warnings. Raises `SetupError` for the rest."""
    policy = Policy(project.settings.approvals)
    warnings: list[str] = []
    reachable = {label for name in tools for label, _ in policy.rules_for(name)}
    for index, (label, rule) in enumerate(policy.labelled()):
        at = ("approvals", "rules", index)
        matched = _matched(project, at, rule, tools)
        known = {name for tool in matched for name in tool.parameters}
        for key, expression in _expressions(rule):
            warnings += _review_expression(project, (*at, *key), expression, known)
        if label not in reachable:
            problem = f"{label} never applies, because an earlier rule always matches first."
            warnings.append(project.describe(at, problem))
        _check_channel(project, at, policy, rule)
    _check_channel(project, ("approvals",), policy, None)
    _check_approvers(project, policy, tools)
    return warnings


def _matched(
    project: Project, at: Location, rule: Rule, tools: Mapping[str, ToolSketch]
) -> list[ToolSketch]:
    matched = []
    for pattern in rule.tool:
        found = [tool for name, tool in tools.items() if fnmatchcase(name, pattern)]
        if not found:
            problem = f"No tool matches {pattern}. {suggest(pattern, tools)}"
            raise project.error((*at, "tool"), problem)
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
    project: Project, at: Location, expression: str, parameters: set[str]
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
    for name in sorted({a or b for a, b in _ARGUMENT.findall(expression)} - parameters):
        problem = f"The tool has no argument `{name}`, {effect} {suggest(name, parameters)}"
        yield project.describe(at, problem)


def _check_channel(project: Project, at: Location, policy: Policy, rule: Rule | None) -> None:
    terms = policy.terms(rule)
    if terms.post_in == "channel" and not terms.channel:
        raise project.error((*at, "post_in"), "Cards have no channel to go to. Set `channel`.")


def _check_approvers(project: Project, policy: Policy, tools: Mapping[str, ToolSketch]) -> None:
    for name, tool in tools.items():
        rules = [rule for _, rule in policy.rules_for(name)]
        # An allowed action still asks when it is past a cap, or after a decline.
        asking: list[Rule | None] = [
            rule
            for rule in rules
            if rule.then == "ask" or rule.caps or (rule.then == "allow" and tool.kind == "action")
        ]
        if tool.kind == "action" and not (rules and rules[-1].when is None):
            asking.append(None)
        if any(not policy.terms(rule).approvers for rule in asking):
            raise project.error(
                ("approvals", "approvers"),
                f"{name} needs approval, but no approvers are set. List them under `approvals`, "
                'like `approvers: [U012AB3CD, "@leads"]`.',
            )
