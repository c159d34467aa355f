"""A `msgtape conform client` adapter for Pydantic AI: pip install 'pydantic-ai-slim[anthropic]'"""

import asyncio
import json
import sys
from typing import Any

import pydantic_ai as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.native_tools import AdvisorTool, WebSearchTool

history: list[ai.ModelMessage] = []


async def send(call: dict[str, Any]) -> dict[str, Any]:
    params = call["params"]
    if "mcp_servers" in params or "context_management" in params:
        return {"unsupported": "our adapter lacks this, though the library may have it"}
    tools = params.get("tools", [])
    if any("allowed_callers" in tool for tool in tools):
        return {"unsupported": "a ToolDefinition has no allowed_callers"}
    if call["new"]:
        history.clear()
    history.extend(to_request(message["content"]) for message in call["messages"])
    settings = AnthropicModelSettings(
        max_tokens=params["max_tokens"],
        anthropic_betas=call["betas"],
        anthropic_eager_input_streaming=any("eager_input_streaming" in tool for tool in tools),
    )
    if "thinking" in params:
        settings["anthropic_thinking"] = params["thinking"]
    options: dict[str, Any] = {
        "model_settings": settings,
        "model_request_parameters": to_parameters(tools),
    }
    model = AnthropicModel(params["model"])  # reads ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY
    if call["stream"]:
        async with model_request_stream(model, history, **options) as stream:
            async for _ in stream:
                pass
        reply = stream.get()
    else:
        reply = await model_request(model, history, **options)
    history.append(reply)
    usage = reply.usage
    message = {
        "content": [to_block(part) for part in reply.parts],
        "stop_reason": (reply.provider_details or {}).get("finish_reason"),
        "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens},
    }
    return {"message": message, "incomplete": reply.state == "incomplete"}


# Pydantic AI has shapes of its own, which the next three functions translate.


def to_parameters(tools: list[dict[str, Any]]) -> ModelRequestParameters:
    parameters = ModelRequestParameters()
    for tool in tools:
        if tool["name"] == "advisor":
            parameters.native_tools.append(AdvisorTool(model=tool["model"]))
        elif tool["name"] == "web_search":
            parameters.native_tools.append(WebSearchTool())
        else:
            function = ai.ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["input_schema"],
            )
            parameters.function_tools.append(function)
    return parameters


def to_request(content: str | list[dict[str, Any]]) -> ai.ModelRequest:
    if isinstance(content, str):
        return ai.ModelRequest.user_text_prompt(content)
    results = [ai.ToolReturnPart("get_tide", one["content"], one["tool_use_id"]) for one in content]
    return ai.ModelRequest(parts=results)


def to_block(part: ai.ModelResponsePart) -> dict[str, Any]:
    if isinstance(part, ai.TextPart):
        citations = (part.provider_details or {}).get("citations")
        return {"type": "text", "text": part.content, "citations": citations}
    if isinstance(part, ai.ThinkingPart) and part.id == "redacted_thinking":
        return {"type": "redacted_thinking", "data": part.signature}
    if isinstance(part, ai.ThinkingPart):
        return {"type": "thinking", "thinking": part.content, "signature": part.signature}
    if isinstance(part, ai.NativeToolReturnPart):
        kind = f"{part.tool_name}_tool_result"
        return {"type": kind, "tool_use_id": part.tool_call_id, "content": part.content}
    if not isinstance(part, ai.BaseToolCallPart):
        return {"type": part.part_kind}
    kind = "tool_use" if isinstance(part, ai.ToolCallPart) else "server_tool_use"
    return {
        "type": kind,
        "id": part.tool_call_id,
        "name": part.tool_name,
        "input": part.args_as_dict(),
    }


async def main() -> None:
    for line in sys.stdin.buffer:
        try:
            answer = await send(json.loads(line))
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


asyncio.run(main())
