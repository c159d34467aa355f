"""A user's app, which reads its base URL at import, as a client made there does.

It does without the SDK, which would take most of the time of each of many test sessions to import.
"""

import json
import os
import urllib.request

URL = f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages"
HEADERS = {"anthropic-version": "2023-06-01", "x-api-key": os.environ["ANTHROPIC_API_KEY"]}


def ask(prompt: str) -> str:
    messages = [{"role": "user", "content": prompt}]
    body = json.dumps({"model": "claude-sonnet-4-6", "max_tokens": 1024, "messages": messages})
    with urllib.request.urlopen(urllib.request.Request(URL, body.encode(), HEADERS)) as response:
        return json.load(response)["content"][0]["text"]
