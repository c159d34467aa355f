"""A `msgtape conform client` adapter for LangChain: pip install langchain-anthropic"""

import json
import operator
import sys
from functools import reduce
from typing import Any

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

history: list[BaseMessage] = []


def send(call: dict[str, Any]) -> dict[str, Any]:
    if call["new"]:
        history.clear()
    for message in call["messages"]:
        history.extend(to_messages(message["content"]))
    params = dict(call["params"])
    tools = params.pop("tools", None)
    chat = ChatAnthropic(**params, betas=call["betas"] or None)  # reads ANTHROPIC_BASE_URL
    model = chat.bind_tools(tools) if tools else chat
    reply: Any = (
        reduce(operator.add, model.stream(history)) if call["stream"] else model.invoke(history)
    )
    history.append(reply)
    message = {
        "content": to_blocks(reply),
        "stop_reason": reply.response_metadata.get("stop_reason"),
        "stop_sequence": reply.response_metadata.get("stop_sequence"),
        "usage": reply.usage_metadata,
    }
    return {"message": message}


# LangChain has shapes of its own, which the next two functions translate.


def to_messages(content: str | list[dict[str, Any]]) -> list[BaseMessage]:
    if isinstance(content, str):
        return [HumanMessage(content)]
    return [ToolMessage(one["content"], tool_call_id=one["tool_use_id"]) for one in content]


def to_blocks(reply: AIMessage) -> list[dict[str, Any]]:
    if isinstance(reply.content, str):
        return [{"type": "text", "text": reply.content}] if reply.content else []
    calls: list[Any] = [*reply.tool_calls, *reply.invalid_tool_calls]
    inputs = {call["id"]: call["args"] for call in calls}
    blocks: list[dict[str, Any]] = [
        {"type": "text", "text": it} if isinstance(it, str) else {**it} for it in reply.content
    ]
    for block in blocks:
        if block["type"] == "tool_use":
            block["input"] = inputs.get(block["id"])
        elif block.get("partial_json"):
            block["input"] = json.loads(block["partial_json"])
    return blocks


for line in sys.stdin.buffer:
    try:
        answer = send(json.loads(line))
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)
