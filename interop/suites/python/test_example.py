import datetime

import anthropic
import pytest


def ask(prompt: str) -> str:
    with anthropic.Anthropic().messages.stream(
        model="claude-sonnet-4-6", max_tokens=1024, messages=[{"role": "user", "content": prompt}]
    ) as stream:
        return stream.get_final_text()


@pytest.mark.tape(vars={"DATE": r"\d{4}-\d\d-\d\d"})
def test_the_date_is_repeated(tape: str) -> None:
    today = datetime.date.today().isoformat()
    assert today in ask(f"Repeat this date: {today}")


@pytest.mark.tape(faults=["status:529x2"])
def test_an_overload_is_retried(tape: str) -> None:
    assert ask("Hello")
