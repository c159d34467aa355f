"""A user's suite of recorded tests."""

import contextlib
import os
import unittest
from collections.abc import Iterator
from pathlib import Path
from urllib.error import HTTPError

import pytest
from app import ask

pytestmark = pytest.mark.tape

GREETING = os.environ.get("GREETING", "Good morning")


@pytest.mark.parametrize("topic", ["a b", "A_B", "../../x", "naïve 🌊", "a::b[c]@d"])
def test_a_prompt_with_a_temporary_path(topic: str, tmp_path: Path) -> None:
    assert ask(f"{GREETING}. Save {topic} as {tmp_path}/notes.txt") == "Noted."


class TestGreeting(unittest.TestCase):
    def test_with_errors_swallowed(self) -> None:
        with contextlib.suppress(HTTPError):
            ask(os.environ.get("QUESTION", "How are you?"))
        self.assertNotIn("BREAK", os.environ)


def test_that_is_skipped() -> None:
    if os.environ.get("SKIP"):
        pytest.skip("not today")
    assert ask("Shall we?")


@pytest.fixture
def farewell() -> Iterator[None]:
    yield
    assert ask("Goodbye") and "BREAK" not in os.environ


def test_with_a_call_in_teardown(farewell: None) -> None:
    assert ask("Hello")
