"""Pydantic AI's deferred tools. Each run appends its new messages to a list in Redis."""

import asyncio

from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    Tool,
)

from benchmarks import scenario
from benchmarks.contenders.front import Call, serve


class DeferredTools:
    def __init__(self, redis):
        self._redis = redis
        self._agent = Agent(
            f"anthropic:{scenario.MODEL}",
            instructions=scenario.SYSTEM,
            tools=[Tool(scenario.refund, requires_approval=True)],
            output_type=[str, DeferredToolRequests],
            model_settings={"max_tokens": scenario.MAX_TOKENS},
        )

    async def ask(self, thread, text):
        return await self._run(thread, user_prompt=text)

    async def approve(self, thread, call):
        results = DeferredToolResults(approvals={call: True})
        return await self._run(thread, deferred_tool_results=results)

    async def _run(self, thread, **given):
        runs = await self._redis.lrange(thread, 0, -1)
        history = [m for run in runs for m in ModelMessagesTypeAdapter.validate_json(run)]
        async with self._agent.run_stream(message_history=history, **given) as result:
            output = await result.get_output()
        await self._redis.rpush(thread, result.new_messages_json())
        if isinstance(output, DeferredToolRequests):
            call = output.approvals[0]
            return Call(call.tool_call_id, call.tool_name, call.args_as_dict())
        return output


if __name__ == "__main__":
    asyncio.run(serve(DeferredTools))
