"""The manual is true: its examples work, its links lead somewhere, its reference is complete."""

import json
import re
import shutil
import typing
from decimal import Decimal
from pathlib import Path

import pytest
import typer.main
from pydantic import BaseModel
from ruamel.yaml import YAML

from bot import ToolContext
from bot.cli.arguments import app
from bot.config.environment import Environment
from bot.config.project import load_project
from bot.config.settings import Settings
from bot.config.values import spell
from bot.policy.judge import Policy
from bot.policy.policy_inputs import PolicyInputs
from bot.tools import running
from bot.tools.advice import advise
from bot.worker.toolsets.assembly import assemble

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "configuration.md").read_text()
ON_THEIR_OWN_PAGES = {
    "tools.mcp": "mcp.md",
    "tools.http": "http-tools.md",
    "tools.commands": "commands.md",
    "tools.run_python": "run-python.md",
    "approvals.quorum": "approvals.md",
    "approvals.rules": "rules.md",
    "approvals.tests": "rules.md",
}
ALSO_ON = {"commands.md": ["http-tools.md"], "rules.md": ["approvals.md"]}
NOT_WHOLE_SETTINGS = ("- ", "when:", "quorum:", "route:")  # The last is Alertmanager's own file.
CONTEXT = ToolContext(idempotency_key="key")


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


async def project_from(folder, settings, tools=None):
    if tools:
        (folder / "tools.py").write_text(tools)
    else:
        shutil.copytree(ROOT / "bot" / "starters" / "support", folder, dirs_exist_ok=True)
    usual = {"tools": {"python": ["tools.py"]}, "approvals": {"approvers": ["U012AB3CD"]}}
    YAML().dump(usual | YAML(typ="safe").load(settings), folder / "sayso.yaml")
    project = load_project(folder / "sayso.yaml")
    async with assemble(project, Environment(folder, {})) as assembly:
        assert assembly.warnings == []
        return project, assembly.tools


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(examples(page, "yaml"), 1)
        if not text.startswith(NOT_WHOLE_SETTINGS)
    ],
)
def test_every_example_of_settings_loads_without_a_warning(tmp_path, settings):
    (tmp_path / "sayso.yaml").write_text(settings)
    assert load_project(tmp_path / "sayso.yaml").warnings == []


async def test_the_readmes_tool_runs_under_its_policy(tmp_path):
    (code,), (settings,) = examples("README.md", "python"), examples("README.md", "yaml")
    project, tools = await project_from(tmp_path, settings, code)
    refund, policy = tools["refund_order"], Policy(project.settings.approvals)
    decisions = [
        policy.judge(refund.name, refund.kind, PolicyInputs({"amount": amount}, {}, [], ""))
        for amount in (50.0, 180.0, 600.0)
    ]
    assert [(d.then, d.terms.votes) for d in decisions] == [("allow", 1), ("ask", 1), ("ask", 2)]
    arguments = refund.parse({"order_id": "A-1042", "amount": 180})
    assert await refund.run(arguments, CONTEXT) == "Refunded $180."
    assert list(advise([refund])) == []


async def test_the_python_tools_page_runs(tmp_path):
    (code,) = examples("docs/python-tools.md", "python")
    _, tools = await project_from(tmp_path, "{}", code)
    grant = tools["grant_credit"]
    arguments = grant.parse({"account": "acme", "amount": 5})
    assert (await grant.preview(arguments, CONTEXT))["balance"] == Decimal(120)
    assert await running.verify(grant, arguments, CONTEXT) is False
    assert await grant.run(arguments, CONTEXT) == "The balance is now 125.00."
    assert await running.verify(grant, arguments, CONTEXT) is True


@pytest.mark.parametrize(
    "settings",
    [text for page in ("teams", "slack") for text in examples(f"docs/{page}.md", "yaml")],
    ids=lambda text: text.partition(":")[0],
)
async def test_settings_examples_fit_the_support_starter(tmp_path, settings):
    project, _ = await project_from(tmp_path, settings)
    assert settings.partition(":")[0] in project.settings.model_fields_set


@pytest.mark.parametrize("page", ["rules", "sources"])
async def test_the_conditions_on_a_page_fit_the_support_starter(tmp_path, page):
    texts = examples(f"docs/{page}.md", "yaml")
    found = [when for text in texts for when in re.findall(r"^ *(when: .*)", text, re.M)]
    rules = [
        {"tool": "refund_order", "then": "ask"} | YAML(typ="safe").load(when) for when in found
    ]
    assert rules
    await project_from(tmp_path, json.dumps({"approvals": {"approvers": "U1", "rules": rules}}))


def model_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, typing.get_args(annotation))), None)


def settings_of(model, prefix="", defaults=None, whole=ON_THEIR_OWN_PAGES):
    for name, field in model.model_fields.items():
        path, inner = prefix + (field.alias or name), model_in(field.annotation)
        default = getattr(defaults, name, field.default)
        if inner and path not in whole:
            named = ".NAME." if typing.get_origin(field.annotation) is dict else "."
            yield from settings_of(inner, path + named, default)
        else:
            yield path, default, field


def test_the_reference_has_every_setting_with_its_default_and_no_other():
    rows = dict(re.findall(r"^\| `([a-z][\w.]*)` \|([^|]*)\|", REFERENCE, re.M))
    settings = {path: default for path, default, _ in settings_of(Settings)}
    assert rows.keys() == settings.keys()
    for path, default in settings.items():
        if isinstance(default, bool | int | float | str) and default != "":
            spellings = {str(default).lower(), isinstance(default, str) or spell(default)}
            assert rows[path].strip(" `").lower() in spellings, path


@pytest.mark.parametrize(("path", "page"), ON_THEIR_OWN_PAGES.items())
def test_the_settings_that_have_their_own_page_are_all_on_it(path, page):
    (field,) = [field for found, _, field in settings_of(Settings) if found == path]
    names = {
        word for found, _, _ in settings_of(model_in(field.annotation)) for word in found.split(".")
    }
    pages = [page, *ALSO_ON.get(page, [])]
    text = "".join((ROOT / "docs" / name).read_text() for name in pages)
    assert [
        name for name in names - {"NAME"} if not re.search(rf"[`.]{name}[`.]|\b{name}:", text)
    ] == []


def test_the_reference_has_every_command():
    def names(command, path):
        children = getattr(command, "commands", {})
        return [n for k, c in children.items() for n in names(c, f"{path} {k}")] or [path]

    listed = re.findall(r"^\| `(sayso [a-z ]+)`", REFERENCE, re.M)
    assert sorted(listed) == sorted(names(typer.main.get_command(app), "sayso"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
