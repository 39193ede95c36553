"""A stand-in for the streaming Messages API that refuses what the real one refuses."""

from bot.playground.claude.standin import ClaudeStandIn
from bot.playground.claude.steps import Fault, Step, Turn, call, raw_call, say

__all__ = ["ClaudeStandIn", "Fault", "Step", "Turn", "call", "raw_call", "say"]
