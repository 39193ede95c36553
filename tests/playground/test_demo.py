import asyncio
import os
import re
import shutil
import socket
import sys

import pytest
from playwright.async_api import async_playwright, expect

from bot.core.errors import SetupError
from bot.playground import demo
from bot.playground.loopback import HOST
from bot.playground.process import environment

CHROMIUM = shutil.which("chromium")


@pytest.fixture
async def address(tmp_path):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bot", "demo", "--port", "0"),
        env=os.environ | {"ANTHROPIC_API_KEY": "", "TMPDIR": str(tmp_path)},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        line = await process.stdout.readline()
        assert line, "the demo did not start"
        yield re.search(r"http://127\.0\.0\.1:\d+", line.decode())[0]
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()
    assert process.returncode == 0
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
async def page(address):
    problems = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        page = await browser.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        expect.set_options(timeout=20_000)
        await page.goto(address)
        yield page
        await browser.close()
    assert problems == []


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
async def test_a_lead_approves_the_refund_and_declines_the_email(page):
    await expect(page.get_by_text("A script is playing Claude")).to_be_visible()
    await page.get_by_role("button", name="arrived broken").click()
    await page.keyboard.press("Enter")
    thread = page.get_by_role("region", name="Thread")
    approve = thread.get_by_role("button", name="Approve", exact=True)
    await expect(approve).to_have_count(2)

    await approve.first.click()
    await expect(thread.get_by_text("Only visible to you")).to_be_visible()

    await page.get_by_role("radio", name="Support lead").check()
    await expect(thread.get_by_text("Only visible to you")).to_have_count(0)
    cards = thread.get_by_role("article")
    await cards.filter(has_text="refund_order").get_by_role("button", name="Approve").click()
    email = cards.filter(has_text="send_email")
    await email.get_by_role("button", name="Decline", exact=True).click()

    await expect(thread).to_contain_text("Refund of $180.00 on A-1042: done.")
    await expect(thread).to_contain_text("example.com: declined, so it did not run.")
    await expect(approve).to_have_count(0)
    await page.get_by_role("button", name="Mailbox").click()
    await expect(page.get_by_text("No mail yet")).to_be_visible()


async def test_a_busy_port_names_the_fix():
    with socket.create_server((HOST, 0)) as taken, pytest.raises(SetupError, match="--port"):
        await demo.serve(taken.getsockname()[1])


async def test_a_bot_that_cannot_start_is_quoted(tmp_path, monkeypatch):
    (tmp_path / "sayso.yaml").write_text("modle: claude-sonnet-5-6\n")
    monkeypatch.setattr(demo, "_STARTER", tmp_path)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with pytest.raises(SetupError, match="modle"):
        await demo.serve(0)


def test_the_bot_inherits_no_way_into_production(monkeypatch):
    secrets = {"REDIS_URL", "SLACK_SIGNING_SECRET", "SMTP_PASSWORD", "SAYSO_AUDIT_KEY"}
    for name in secrets:
        monkeypatch.setenv(name, "production")
    assert not secrets & environment({}).keys()
