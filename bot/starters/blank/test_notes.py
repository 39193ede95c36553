"""Run with `pytest`. The bot, its policy and its tools are real; Slack and Claude are not."""

from pathlib import Path

from bot.testing import Sayso, call

CONFIG = Path(__file__).with_name("sayso.yaml")


def test_a_note_waits_for_approval(tmp_path):
    notes = tmp_path / "notes.txt"
    with Sayso(CONFIG, env={"NOTES_FILE": str(notes)}) as sayso:
        thread = sayso.mention("note the release day", call("add_note", text="It is Thursday"))
        card = thread.card("It is Thursday")
        assert not notes.exists()

        card.approve()
        [result] = thread.results()
        assert result.outcome == "done"
        assert notes.read_text() == "It is Thursday\n"
