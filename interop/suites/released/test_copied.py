"""A suite that was written for the conftest.py of version 0.1.0."""

import os

import anthropic
import pytest

pytestmark = pytest.mark.tape(faults=["status:529"])


@pytest.mark.parametrize("topic", ["a b"])
def test_with_the_fixture(tape: str, topic: str) -> None:
    assert tape == os.environ["ANTHROPIC_BASE_URL"] or os.environ["PLUGIN"]
    with anthropic.Anthropic().messages.stream(
        model="claude-sonnet-4-6", max_tokens=9, messages=[{"role": "user", "content": topic}]
    ) as stream:
        assert stream.get_final_text() == "Noted."


def test_with_the_marker_alone() -> None:
    assert "_msgtape" not in os.environ["ANTHROPIC_BASE_URL"]
