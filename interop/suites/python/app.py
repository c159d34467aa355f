"""A user's app, which makes its client at import."""

import anthropic

client = anthropic.Anthropic()


def ask(prompt: str) -> str:
    with client.messages.stream(
        model="claude-sonnet-4-6", max_tokens=1024, messages=[{"role": "user", "content": prompt}]
    ) as stream:
        return stream.get_final_text()
