"""A user's suite, whose prompts differ on every run."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import anthropic
import pytest
from test_example import ask

pytestmark = pytest.mark.usefixtures("tape")

AWKWARD = ["a b", "a_b", "A_B", "../../x", "c:\\con", "naïve 🌊", "x" * 300, "a::b[c]@d"]


@pytest.mark.parametrize("topic", AWKWARD)
def test_a_prompt_comes_back(topic: str, tmp_path: Path) -> None:
    prompt = f"On {os.environ['TODAY']}, save {topic} as {tmp_path}/notes.txt"
    assert ask(prompt) == f"I heard: {prompt}"


class TestGreeting:
    def test_with_errors_swallowed(self) -> None:
        with contextlib.suppress(anthropic.APIError):
            ask(os.environ.get("GREETING", "Good morning"))


def test_that_is_skipped() -> None:
    if os.environ.get("SKIP"):
        pytest.skip("not today")
    assert ask("Shall we?")


@pytest.fixture
def farewell(tape: str) -> Iterator[None]:
    yield
    assert ask("Goodbye") and not os.environ.get("BREAK_TEARDOWN")


def test_with_a_call_in_teardown(farewell: None) -> None:
    assert ask(f"Hello on {os.environ['TODAY']}")
