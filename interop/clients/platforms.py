"""Holds a tool loop through each platform's Python client, in runs of the control API.

Usage: platforms.py TAPE. Prints, for each client and case, the last reply or the exception.
"""

import json
import os
import sys
import urllib.request
from collections.abc import Callable
from typing import Any

import anthropic
import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]

Json = dict[str, Any]
Ask = Callable[[Json, bool], list[Json]]

BEDROCK_MODEL = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
REQUEST: Json = {
    "max_tokens": 4096,
    "thinking": {"type": "enabled", "budget_tokens": 2000},
    "tools": [{"name": "get_tide", "input_schema": {"type": "object"}}],
    "messages": [{"role": "user", "content": "When is high tide?"}],
}
# Whether it streams, the faults, and what it changes in the request.
CASES: dict[str, tuple[bool, list[str], Json]] = {
    "streamed": (True, [], {}),
    "whole": (False, [], {}),
    "throttled": (True, ["status:429"], {}),
    "error event": (True, ["error:overloaded_error@thinking"], {}),
    "refused": (False, [], {"max_tokens": 1500}),
}


def through_sdk(client: Any, model: str) -> Ask:  # noqa: ANN401
    def ask(request: Json, stream: bool) -> list[Json]:
        if stream:
            with client.messages.stream(model=model, **request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(model=model, **request)
        return [block.to_dict(exclude_none=True) for block in reply.content]

    return ask


def through_boto3() -> Ask:
    once = Config(retries={"total_max_attempts": 1})
    client = boto3.client("bedrock-runtime", config=once)

    def ask(request: Json, stream: bool) -> list[Json]:
        body = json.dumps({**request, "anthropic_version": "bedrock-2023-05-31"})
        if not stream:
            reply = client.invoke_model(modelId=BEDROCK_MODEL, body=body)
            return list(json.load(reply["body"])["content"])
        reply = client.invoke_model_with_response_stream(modelId=BEDROCK_MODEL, body=body)
        return accumulate([json.loads(event["chunk"]["bytes"]) for event in reply["body"]])

    return ask


def accumulate(events: list[Json]) -> list[Json]:
    blocks = [event["content_block"] for event in events if "content_block" in event]
    for event in events:
        if event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for name in event["delta"].keys() - {"type"}:
                block[name] = block.get(name, "") + event["delta"][name]
    for block in blocks:
        if "partial_json" in block:
            block["input"] = json.loads(block.pop("partial_json"))
    return blocks


CLIENTS: dict[str, Callable[[], Ask]] = {
    "bedrock": lambda: through_sdk(anthropic.AnthropicBedrock(max_retries=0), BEDROCK_MODEL),
    "mantle": lambda: through_sdk(
        anthropic.AnthropicBedrockMantle(max_retries=0), "anthropic.claude-haiku-4-5"
    ),
    "vertex": lambda: through_sdk(
        anthropic.AnthropicVertex(max_retries=0), "claude-haiku-4-5@20251001"
    ),
    "foundry": lambda: through_sdk(anthropic.AnthropicFoundry(max_retries=0), "claude-haiku-4-5"),
    "boto3": through_boto3,
}


def converse(ask: Ask, request: Json, stream: bool) -> str:
    thinking, call = ask(request, stream)
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": call["input"]["port"]}
    turns = [
        {"role": "assistant", "content": [thinking, call]},
        {"role": "user", "content": [result]},
    ]
    return str(ask({**request, "messages": request["messages"] + turns}, stream)[-1]["text"])


def control(method: str, url: str, body: Json) -> Json:
    request = urllib.request.Request(url, json.dumps(body).encode(), method=method)
    with urllib.request.urlopen(request) as response:
        return dict(json.load(response))


def outcome(client: str, stream: bool, faults: list[str], changes: Json) -> str:
    opening = {"tape": sys.argv[1], "faults": faults}
    run = control("POST", f"{os.environ['MSGTAPE_URL']}/_msgtape/runs", opening)
    os.environ.update({name: value for name, value in run["env"].items() if value})
    try:
        return converse(CLIENTS[client](), {**REQUEST, **changes}, stream)
    except Exception as error:
        print(client, repr(error), file=sys.stderr)
        return type(error).__name__
    finally:
        control("DELETE", run["base_url"], {})


if __name__ == "__main__":
    print(json.dumps({name: [outcome(name, *case) for case in CASES.values()] for name in CLIENTS}))
