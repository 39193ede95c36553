"""LangChain's human-in-the-loop middleware, with its checkpoints in Redis."""

import asyncio

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_anthropic import ChatAnthropic
from langgraph.types import Command

from benchmarks import scenario
from benchmarks.contenders.checkpoints import LatestCheckpoint
from benchmarks.contenders.front import Call, serve


class HumanInTheLoop:
    def __init__(self, redis):
        self._agent = create_agent(
            ChatAnthropic(model=scenario.MODEL, max_tokens=scenario.MAX_TOKENS, streaming=True),
            tools=[scenario.refund],
            system_prompt=scenario.SYSTEM,
            middleware=[HumanInTheLoopMiddleware(interrupt_on={"refund": True})],
            checkpointer=LatestCheckpoint(redis),
        )

    async def ask(self, thread, text):
        return await self._run(thread, {"messages": [{"role": "user", "content": text}]})

    async def approve(self, thread, call):
        return await self._run(thread, Command(resume={call: {"decisions": [{"type": "approve"}]}}))

    async def _run(self, thread, given):
        # "exit" is its cheapest setting: a checkpoint at each pause, instead of at each step.
        config = {"configurable": {"thread_id": thread}}
        state = await self._agent.ainvoke(given, config, durability="exit")
        if interrupts := state.get("__interrupt__"):
            action = interrupts[0].value["action_requests"][0]
            return Call(interrupts[0].id, action["name"], action["args"])
        return state["messages"][-1].text


if __name__ == "__main__":
    asyncio.run(serve(HumanInTheLoop))
