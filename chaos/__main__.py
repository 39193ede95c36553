"""`python -m chaos`: exits with 1 if any invariant was broken, and then keeps the logs."""

import argparse
import asyncio
import gc
import json
import logging
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import structlog

from chaos.run import Plan, run

_EXAMPLES = 5


def main():
    parser = argparse.ArgumentParser(prog="python -m chaos", description=__doc__)
    for name in ("seed", "conversations", "at_once", "replicas", "story_every"):
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=getattr(Plan, name))
    plan = Plan(**vars(parser.parse_args()))
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    # A long run's records fill gigabytes, and a full collection would stall the bank and Slack.
    gc.set_threshold(50_000, 10, 1_000_000)
    folder = Path(tempfile.mkdtemp(prefix="sayso-chaos-"))
    began = time.monotonic()
    _say(f"Seed {plan.seed}, {plan.replicas} replicas. Logs are in {folder}.")
    report, faults = asyncio.run(_run_until_signalled(plan, folder))
    _table("Faults", dict(sorted(faults.items())))
    _table("Work", report.figures | {"seconds": round(time.monotonic() - began)})
    _table("Violations", {name: len(cases) for name, cases in report.violations.items()})
    for name, cases in report.broken.items():
        _say(f"\nFAILED: {name}", *(f"  {case:.300}" for case in cases[:_EXAMPLES]))
    if report.broken:
        (folder / "violations.json").write_text(json.dumps(report.broken, indent=1))
        _say("\nEvery case is in violations.json, beside the logs and audit.jsonl.")
        return 1
    shutil.rmtree(folder)
    _say("\nEvery invariant held.")
    return 0


async def _run_until_signalled(plan, folder):
    # Like Ctrl-C, this must unwind the run, or its bots and servers would be left running.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    return await run(plan, folder)


def _table(title, rows):
    _say(f"\n{title}", *(f"  {count:>6}  {name}" for name, count in rows.items()))


def _say(*lines):
    print(*lines, sep="\n", flush=True)  # noqa: T201 (the report is this program's output)


sys.exit(main())
