"""A user's suite under pytest-recording."""

import anthropic
import pytest

pytestmark = pytest.mark.vcr


def ask(prompt: str) -> str:
    reply = anthropic.Anthropic().messages.create(
        model="claude-sonnet-4-6", max_tokens=9, messages=[{"role": "user", "content": prompt}]
    )
    return reply.content[0].text


class TestChat:
    @pytest.mark.parametrize("prompt", ["a/b: c?", "v1.2"])
    def test_a_prompt(self, prompt: str) -> None:
        assert ask(prompt) == "Noted."


@pytest.mark.default_cassette("greeting.yaml")
def test_with_a_named_cassette() -> None:
    assert ask("Hello") == "Noted."


def test_two_calls() -> None:
    assert ask("One") == ask("Two")
