"""Loop guards: telling a model that is stuck from one that has much to do."""

from bot.core.base import fingerprint
from bot.core.calls import Call, Status
from bot.core.conversation import Run

WARN_AT, STOP_AT = 3, 4
FRUITLESS_STEPS = 3


def count_repeats(run: Run, calls: list[Call]) -> list[int]:
    """Note a step's calls. Returns, for each, the steps in a row that have now made it."""
    keys = [fingerprint(call.tool, call.arguments) for call in calls]
    run.streaks = {key: run.streaks.get(key, 0) + 1 for key in keys}
    return [run.streaks[key] for key in keys]


def count_fruitless(run: Run, calls: list[Call]) -> None:
    """Note how a step's calls ended."""
    fruitful = {
        call.tool
        for call in calls
        if not (call.empty or call.status in (Status.FAILED, Status.INVALID))
    }
    tools = {call.tool for call in calls} - fruitful
    run.fruitless = {tool: run.fruitless.get(tool, 0) + 1 for tool in sorted(tools)}


def reason_to_stop(run: Run, steps: int) -> tuple[str, dict[str, object]] | None:
    """The sentence that ends the run, and its fields, if Claude should not be asked again."""
    if any(streak >= STOP_AT for streak in run.streaks.values()):
        return "repeating", {}
    for tool, count in run.fruitless.items():
        if count >= FRUITLESS_STEPS:
            return "fruitless", {"tool": tool}
    return ("steps", {"steps": steps}) if run.steps >= steps else None
