"""The scenario's tool, as Sayso takes it."""

from benchmarks import scenario
from bot import tool

refund = tool(kind="action")(scenario.refund)
