"""Holds a conversation through the Python SDK, and prints each reply as a line of JSON."""

import json
import sys

from anthropic import Anthropic, beta_tool
from anthropic.types.beta import (
    BetaAdvisorTool20260301Param,
    BetaMessage,
    BetaMessageParam,
    BetaThinkingConfigParam,
)

MODEL = "claude-sonnet-4-6"
BETAS = ["advisor-tool-2026-03-01"]
THINKING: BetaThinkingConfigParam = {"type": "enabled", "budget_tokens": 2000}
QUESTION: BetaMessageParam = {"role": "user", "content": "When is high tide at Brest?"}
ADVISOR: BetaAdvisorTool20260301Param = {
    "type": "advisor_20260301",
    "name": "advisor",
    "model": "claude-opus-5-5",
}


@beta_tool
def get_tide(port: str) -> str:
    """Gives the time of high water."""
    return f"06:12 in {port}"


def show(reply: BetaMessage) -> None:
    print(json.dumps(reply.to_dict(mode="json")))


def by_hand(client: Anthropic) -> None:
    messages = [QUESTION]

    def ask() -> BetaMessage:
        with client.beta.messages.stream(
            model=MODEL,
            max_tokens=4096,
            betas=BETAS,
            thinking=THINKING,
            tools=[get_tide.to_dict(), ADVISOR],
            messages=messages,
        ) as stream:
            reply = stream.get_final_message()
        messages.append({"role": "assistant", "content": reply.content})
        show(reply)
        return reply

    [call] = [block for block in ask().content if block.type == "tool_use"]
    tide = get_tide(str(call.input["port"]))
    messages.append(
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": call.id, "content": tide}],
        }
    )
    ask()
    messages.append({"role": "user", "content": "Thank you."})
    ask()


def tool_runner(client: Anthropic) -> None:
    for reply in client.beta.messages.tool_runner(
        model=MODEL,
        max_tokens=4096,
        betas=BETAS,
        thinking=THINKING,
        tools=[get_tide, ADVISOR],
        messages=[QUESTION],
    ):
        show(reply)


def streaming_runner(client: Anthropic) -> None:
    for stream in client.beta.messages.tool_runner(
        model=MODEL,
        max_tokens=4096,
        betas=BETAS,
        thinking=THINKING,
        tools=[get_tide, ADVISOR],
        messages=[QUESTION],
        stream=True,
    ):
        show(stream.get_final_message())


if __name__ == "__main__":
    ways = {way.__name__: way for way in (by_hand, tool_runner, streaming_runner)}
    ways[sys.argv[1]](Anthropic())
