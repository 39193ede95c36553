"""Measuring cycles, in runs that take turns so that all contenders meet the same machine."""

from collections import Counter
from statistics import median

from benchmarks.cycle import Thread
from benchmarks.processes import cpu_ms
from benchmarks.stage import Broken

_WARM_UP = 10


async def warm_up(stages):
    for stage in stages.values():
        for _ in range(_WARM_UP // 2):
            thread = Thread(stage)
            await thread.cycle()
            await thread.cycle()


async def in_new_threads(stages, runs, cycles, fsync="always"):
    """Each cycle is the first of its thread."""
    threads = {
        name: [Thread(stage) for _ in range(runs * cycles)] for name, stage in stages.items()
    }
    return await _interleave(stages, threads, runs, cycles, fsync)


async def in_a_long_thread(stages, runs, cycles, earlier):
    """The runs carry on one thread, so each meets the same length in every contender."""
    threads = {}
    for name, stage in stages.items():
        thread = Thread(stage)
        await stage.fsync("everysec")
        for _ in range(earlier):
            await thread.cycle()
        threads[name] = [thread] * (runs * cycles)
    return await _interleave(stages, threads, runs, cycles, "always")


async def _interleave(stages, threads, runs, cycles, fsync):
    names, results = list(stages), {name: [] for name in stages}
    for stage in stages.values():
        await stage.fsync(fsync)
        await stage.settle(sealed=True)
    for run in range(runs):
        first = run % len(names)
        for name in names[first:] + names[:first]:
            batch = threads[name][run * cycles : (run + 1) * cycles]
            results[name].append(await _measure(stages[name], batch))
    return results


async def _measure(stage, threads):
    """Play one cycle in each of `threads`. The figures are for one cycle."""
    stage.slack.calls.clear()
    with stage.profiling():
        before = await _meters(stage)
        cycles = [await thread.cycle() for thread in threads]
        await stage.settle(sealed=True)
        after = await _meters(stage)
    if late := stage.tool_runs():
        raise Broken(stage, f"the tool ran again: {late}")
    count, calls = len(cycles), Counter(call.method for call in stage.slack.calls)
    return {name: (after[name] - before[name]) / count for name in before} | {
        "to_card_ms": median(cycle.to_card_ms for cycle in cycles),
        "to_tool_ms": median(cycle.to_tool_ms for cycle in cycles),
        "unchanged_prefix": min(cycle.unchanged_prefix for cycle in cycles),
        "slack_calls": calls.total() / count,
        "slack_posts": (calls["chat.postMessage"] + calls["chat.postEphemeral"]) / count,
        "slack_methods": {method: times / count for method, times in calls.items()},
    }


async def _meters(stage):
    return {
        "bytes_written": await stage.bytes_written(),
        "redis_cpu_ms": cpu_ms(stage.redis_pid),
        "cpu_ms": cpu_ms(stage.process.pid),
    }
