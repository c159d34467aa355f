"""Accumulates a stream with the official SDK, and prints the seconds and the text's length."""

import time

import anthropic

client = anthropic.Anthropic()
begun = time.perf_counter()
with client.messages.stream(
    model="claude-sonnet-4-6", max_tokens=1024, messages=[{"role": "user", "content": "Go on."}]
) as stream:
    text = stream.get_final_text()
print(time.perf_counter() - begun, len(text))
