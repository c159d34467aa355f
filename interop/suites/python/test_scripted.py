"""A user's suite with no recording. Each test whose name ends in `wrongly` must fail."""

import contextlib

import anthropic
import pytest
from anthropic.types import MessageParam, ToolParam
from msgtape import Tape, thinking, tool_use, use_tape

WEATHER: ToolParam = {"name": "weather", "input_schema": {"type": "object"}}

client = anthropic.Anthropic()


def ask(prompt: str) -> str:
    with client.messages.stream(
        model="claude-sonnet-4-6", max_tokens=1024, messages=[{"role": "user", "content": prompt}]
    ) as stream:
        return stream.get_final_text()


def test_a_tool_loop(tape: Tape) -> None:
    tape.reply([thinking("Look it up."), tool_use("weather", {"city": "Oslo"})])
    tape.reply("Sunny.", expect="12 degrees")
    messages: list[MessageParam] = [{"role": "user", "content": "Weather?"}]

    def turn() -> anthropic.types.Message:
        return client.messages.create(
            model="claude-sonnet-4-6", max_tokens=99, tools=[WEATHER], messages=messages
        )

    reply = turn()
    [call] = [block for block in reply.content if block.type == "tool_use"]
    assert call.input == {"city": "Oslo"}
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "12 degrees"}
    messages.append({"role": "assistant", "content": reply.content})
    messages.append({"role": "user", "content": [result]})
    assert turn().content[0].text == "Sunny."
    assert tape.requests[-1].json["messages"][-1]["content"] == [result]


def test_a_reply_added_between_requests(tape: Tape) -> None:
    for word in ["One", "Two"]:
        tape.reply(word)
        assert ask("Count") == word


def test_the_fixture_is_a_base_url(tape: Tape) -> None:
    tape.reply("Hello")
    request = {"model": "claude-sonnet-4-6", "max_tokens": 9}
    request["messages"] = [{"role": "user", "content": "Hi"}]
    assert anthropic.Anthropic(base_url=tape).messages.create(**request).content[0].text == "Hello"


@pytest.mark.tape(faults=["status:529x2"])
def test_an_overload_is_retried(tape: Tape) -> None:
    tape.reply("At last")
    assert ask("Hello") == "At last"
    assert [request.status for request in tape.requests] == [529, 529, 200]


@pytest.mark.tape(intercept=["claude.test"])
def test_a_client_with_a_fixed_url(tape: Tape) -> None:
    tape.reply("Intercepted")
    request = {"model": "claude-sonnet-4-6", "max_tokens": 9}
    request["messages"] = [{"role": "user", "content": "Hi"}]
    fixed = anthropic.Anthropic(base_url="https://claude.test")
    assert fixed.messages.create(**request).content[0].text == "Intercepted"


def test_a_refusal(tape: Tape) -> None:
    tape.expect_refusal()
    with pytest.raises(anthropic.BadRequestError):
        ask("")


def test_no_request(tape: Tape) -> None:
    tape.expect_no_request()


def test_the_context_manager() -> None:
    with use_tape() as tape:
        tape.reply("Inside")
        assert ask("Where?") == "Inside"
    assert tape.requests[0].json["max_tokens"] == 1024


def test_a_refusal_swallowed_wrongly(tape: Tape) -> None:
    tape.reply("Unused")
    with contextlib.suppress(anthropic.APIError):
        ask("")


def test_no_request_expected_wrongly(tape: Tape) -> None:
    tape.expect_no_request()
    with contextlib.suppress(anthropic.APIError):
        ask("Hello")


def test_a_reply_left_over_wrongly(tape: Tape) -> None:
    tape.reply("One")
    tape.reply("Two")
    ask("Count")
