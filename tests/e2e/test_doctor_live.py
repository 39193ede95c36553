"""`sayso doctor --live`, with and without a running bot."""

import json
import re
import shutil
import signal
from pathlib import Path
from urllib.parse import urlencode

import pytest

from bot.testing.claude import Fault, call
from bot.testing.slack import chat_methods, interactions
from bot.testing.slack.wire import Refusal
from tests.e2e.test_conversation import RELEASED_SCOPES
from tests.e2e.test_operations import SIGNING_SECRET, signed
from tests.support.world import AGENT, APPROVALS, LEAD, SECRET, SUPPORT, new_world

TOOLS = {"python": ["tools.py", "quick_doctor.py"]}
KINDS = {
    *("answer", "notice", "live message", "question", "card", "shared card", "long shared card"),
    *("quorum card", "unknown outcome", "plan card", "grant", "routine opening"),
    *("audit checkpoint", "file", "status", "reaction", "reading a thread"),
}
AFTER_A_CLICK = {"click", "form", "facts in full", "form for rows", "edit form", "private message"}


def prepare(world, **settings):
    shutil.copy(Path(__file__).parents[1] / "support" / "quick_doctor.py", world.folder)
    world.configure(**{"tools": TOOLS} | settings)
    world.claude.default = "OK"


async def launch(world, channel=SUPPORT):
    return await world.launch("doctor", "--live", channel, "--json")


async def posted(world, text):
    def find():
        return next((m for m in world.slack.history.values() if text in m.plain), None)

    return await world.until(find, timeout=60)


async def report(doctor):
    status = await doctor.process.wait()
    checks = json.loads(doctor.log.read_text().splitlines()[-1])
    found = {"ok": {}, "warning": {}, "failed": {}}
    for check in checks:
        found[check["status"]][check["name"]] = check["detail"]
    return status, found


async def stop(world, doctor, how):
    async def is_stopping():
        return "Stopping" in doctor.log.read_text()

    doctor.send_signal(how)
    await world.eventually(is_stopping)


def left_by_the_bot(world):
    return [m.plain for m in world.slack.history.values() if m.user == world.slack.bot_user_id]


def calls(world, method):
    return [one for one in world.slack.calls if one.method == method]


async def test_alone_it_proves_everything_and_leaves_a_mention_for_the_bot(own):
    ops = {"channels": [APPROVALS], "tools": ["only_for_ops"], "model": "claude-haiku-5-5"}
    prepare(own, profiles={"ops": ops}, tools=TOOLS | {"agents": {"scout": _SCOUT}})
    own.claude.script(call("email", to="a", body="b"))
    own.slack.fail("chat.postMessage", retry_after=0, when=lambda sent: "thread_ts" in sent)
    doctor = await own.launch("doctor", "--live", "#Support")
    opening = await posted(own, "Please click")
    mention = await own.slack.say(AGENT, APPROVALS, own.slack.to_bot("hello"))
    await own.click(LEAD, opening, "Test a click")
    assert await doctor.process.wait() == 0, doctor.log.read_text()

    output = doctor.log.read_text()
    posts = [one for one in calls(own, "chat.postMessage") if not one.error]
    notice = output.partition("✓")[0]
    assert f"{len(posts)} made-up messages" in notice and " tokens (" in notice
    assert f"{len(own.claude.requests)} requests" in notice
    steps = KINDS | AFTER_A_CLICK | {"versions", "claude, tool result", "claude, agent scout"}
    assert [step for step in steps if f"✓ {step}: " not in output] == []
    assert "heard by the doctor itself" in output and output.endswith("Nothing failed.\n")
    assert not own.slack.acked(mention)
    assert left_by_the_bot(own) == [] and own.slack.file_objects == {} and own.slack.pings == []
    assert "<@" not in str([one.params for one in own.slack.calls])
    assert "The test is over" in own.slack.modal(LEAD).plain

    offered = {tool["name"] for request in own.claude.requests for tool in request["tools"]}
    assert {"email", "calculate", "only_for_ops", "scout"} <= offered and own.effects == []
    assert own.claude.requests[1]["messages"][1]["content"][-1]["name"] == "email"
    assert "was not run" in str(own.results(1))
    assert "claude-haiku-5-5" in {request["model"] for request in own.claude.requests}


_SCOUT = {"description": "Looks things up.", "instructions": "Look.", "tools": ["only_for_ops"]}


@pytest.mark.parametrize("embedded", [False, True], ids=["shared", "embedded"])
async def test_a_running_bot_hears_the_click_and_a_samples_approve_decides_nothing(
    tmp_path, embedded
):
    async with new_world(tmp_path, embedded=embedded) as world:
        prepare(world, language="ko")
        await world.start()
        held = world.slack.stall("conversations.history")
        doctor = await launch(world, f"https://shop.slack.example/archives/{SUPPORT}")
        await world.until(lambda: held.request, timeout=60)
        assert world.slack.sockets.handshakes == 2  # The bot's, and the usual check's.
        card = next(m for m in world.slack.history.values() if "승인" in m.buttons)
        await world.click(LEAD, card, "승인")
        await held.finish()
        status, found = await report(doctor)

        assert (status, found["failed"]) == (0, {}) and found["ok"].keys() >= KINDS | AFTER_A_CLICK
        assert "the running bot" in found["ok"]["click"]
        audited = [(entry["event"], entry.get("user")) for entry in await world.audit()]
        assert [pair for pair in audited if pair[1]] == [("doctor.clicked", LEAD)]
        assert world.bot.logged("event.stored", "installation.other") == []
        assert left_by_the_bot(world) == []
        world.check()


async def test_it_leaves_the_click_to_a_bot_whose_store_it_cannot_see(own):
    prepare(own)
    await own.start()
    prepare(own, namespace="laptop", slack={"agent": True})
    own.slack.scopes.add("assistant:write")
    doctor = await launch(own)
    opening = await posted(own, "Please click")
    await own.until(lambda: own.slack.connections == 1)
    await own.click(LEAD, opening, "Test a click")
    status, found = await report(doctor)
    assert status == 0 and "the running bot" in found["ok"]["click"]
    assert "agent" in found["ok"]["status"]


async def test_in_http_mode_the_bot_passes_on_why_its_form_did_not_open(own):
    del own.env["SLACK_APP_TOKEN"]
    own.env["SLACK_SIGNING_SECRET"] = SIGNING_SECRET
    prepare(own)
    await own.start("--port", "0")
    own.slack.fail("views.open", error="expired_trigger_id")
    doctor = await launch(own)
    opening = await posted(own, "Please click")
    click = interactions.block_actions(own.slack, LEAD, opening, "Test a click", 0, None)
    form = urlencode({"payload": json.dumps(click)})
    assert (await signed(own, form, kind="application/x-www-form-urlencoded"))[0] == 200
    status, found = await report(doctor)
    assert status == 1 and found["failed"].keys() == {"form"}
    assert "expired_trigger_id. Slack allows three seconds" in found["failed"]["form"]
    assert {"click", "private message"} <= found["ok"].keys() and own.slack.sockets.handshakes == 0


async def test_each_failure_has_the_services_error_and_a_fix_and_the_rest_still_run(
    own, monkeypatch
):
    check_message = chat_methods.check_message

    def without_markdown(blocks):
        if any(block["type"] == "markdown" for block in blocks):
            raise Refusal("invalid_blocks", f"{SECRET} is unsupported [json-pointer:/blocks/0]")
        check_message(blocks)

    def reject_email(request):
        index = [tool["name"] for tool in request["tools"]].index("email")
        return Fault(400, message=f"tools.{index}.custom.input_schema: JSON schema is invalid")

    monkeypatch.setattr(chat_methods, "check_message", without_markdown)
    prepare(own, approvals={"approvers": ["@support-leads"]})
    own.env["CLICK_WAIT"] = "0"
    own.slack.fail("usergroups.list", error="team_access_not_granted", times=None)
    own.slack.scopes = set(RELEASED_SCOPES)
    own.slack.has_status = False
    own.slack.fail("chat.update", error="cant_update_message")
    own.claude.script(reject_email, "OK", Fault(400, message="Your credit balance is too low"))
    doctor = await launch(own)
    status, found = await report(doctor)

    fixes = {
        "approvers": "could not be looked up. Slack says team_access_not_granted",
        "schema of email": "JSON schema is invalid (request req_",
        "claude, tool result": "credit balance is too low",
        "answer": "Posting it failed. Slack says invalid_blocks: [ERROR] [secret] is unsupported "
        "[json-pointer:/blocks/0]",
        "notice": "Updating it failed. Slack says cant_update_message",
        "click": "turn on Interactivity",
    }
    assert status == 1 and found["failed"].keys() == fixes.keys()
    assert [name for name, fix in fixes.items() if fix not in found["failed"][name]] == []
    assert found["warning"]["file"].startswith("Off") and "plan card" in found["ok"]
    assert "feature_disabled" in found["warning"]["status"] and left_by_the_bot(own) == []


async def test_a_channel_that_the_bot_is_not_in_is_one_failure(own):
    prepare(own)
    own.slack.add_channel("C0CLOSED", "closed", members=[]).members.clear()
    own.env["ANTHROPIC_API_KEY"] = "sk-ant-wrong-0123456789"
    status, found = await report(await launch(own, "C0CLOSED"))
    assert status == 1 and "not_in_channel. Type /invite" in found["failed"]["channel"]
    assert "authentication_error" in found["failed"]["claude"]
    assert not KINDS & found["failed"].keys() and "deleting" not in found["failed"]


async def test_a_missing_key_is_reported_once_though_two_steps_need_it(own):
    prepare(own)
    del own.env["ANTHROPIC_API_KEY"]
    doctor = await own.launch("doctor", "--live", "#nowhere")
    assert await doctor.process.wait() == 1
    assert doctor.log.read_text().count("✗ claude: ") == 1


async def test_the_usual_checks_give_slacks_error_and_no_secret(own):
    own.configure(admins=["@finance"], audit={"channel": APPROVALS})
    own.slack.fail("usergroups.list", error="missing_scope", times=None)
    own.slack.fail("conversations.info", error=f"restricted_action_{SECRET}", times=None)
    status, found = await report(await own.launch("doctor", "--json"))
    assert status == 1 and "Slack says missing_scope" in found["failed"]["people"]
    said = found["failed"][f"channel {APPROVALS}"]
    assert "restricted_action_[secret]" in said and "Ask an admin" in said


async def test_the_usual_checks_name_each_member_id_that_slack_does_not_know(own):
    rule = {"tool": "email", "then": "ask", "requested_by": [AGENT, "U0ASKRE"]}
    own.configure(
        teams={"leads": [LEAD, "U0LAED"]},
        admins=[LEAD, "U0ADMNI"],
        approvals={"approvers": ["team:leads"], "rules": [rule]},
    )
    status, found = await report(await own.launch("doctor", "--json"))
    assert status == 1 and found["failed"].keys() == {"approvers", "people"}
    named = {name: re.findall(r"U0\w+", text) for name, text in found["failed"].items()}
    assert named == {"approvers": ["U0ASKRE", "U0LAED"], "people": ["U0ADMNI"]}


async def test_a_form_that_was_closed_fails_nothing_and_the_next_try_is_told_to_leave_it(own):
    prepare(own)
    own.slack.fail("views.update", error="not_found", times=None)
    doctor = await launch(own)
    await own.click(LEAD, await posted(own, "Please click"), "Test a click")
    assert "Leave it open" in own.slack.modal(LEAD).plain
    status, found = await report(doctor)
    assert status == 0 and "Leave it open" in found["warning"]["edit form"]


async def test_a_form_that_slack_failed_to_open_is_not_blamed_on_sayso(own):
    prepare(own)
    own.slack.fail("views.open", error="internal_error")
    doctor = await launch(own)
    await own.click(LEAD, await posted(own, "Please click"), "Test a click")
    assert "a fault at Slack" in (await report(doctor))[1]["failed"]["form"]


async def test_ctrl_c_deletes_everything_even_a_post_that_is_on_its_way(own):
    prepare(own)
    upload = own.slack.stall("files.completeUploadExternal")
    doctor = await own.launch("doctor", "--live", SUPPORT)
    await own.until(lambda: upload.request, timeout=60)
    post = own.slack.stall("chat.postMessage")
    await upload.finish()
    await own.until(lambda: post.request)
    await stop(own, doctor, signal.SIGINT)
    await post.finish()
    assert await doctor.process.wait() == 1
    assert "✓ deleting: all 3 messages are gone" in doctor.log.read_text()
    assert left_by_the_bot(own) == [] and own.slack.file_objects == {}


async def test_a_stop_does_not_cut_the_deleting_short(own):
    prepare(own)
    own.env["CLICK_WAIT"] = "0"
    deletion = own.slack.stall("chat.delete")
    doctor = await launch(own)
    await own.until(lambda: deletion.request, timeout=60)
    await stop(own, doctor, signal.SIGTERM)
    await deletion.finish()
    _, found = await report(doctor)
    assert "deleting" in found["ok"] and left_by_the_bot(own) == []
