"""A `msgtape conform client` adapter for the official Python SDK: pip install anthropic"""

import json
import sys
from typing import Any

import anthropic

client = anthropic.Anthropic()  # reads ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY
history: list[Any] = []


def send(call: dict[str, Any]) -> dict[str, Any]:
    if call["new"]:
        history.clear()
    history.extend(call["messages"])
    params = {**call["params"], "messages": history, "betas": call["betas"] or anthropic.omit}
    if call["stream"]:
        with client.beta.messages.stream(**params) as stream:
            message: Any = stream.get_final_message()
    else:
        message = client.beta.messages.create(**params)
    history.append(message.to_param())
    return {"message": message.to_dict(mode="json", warnings=False)}


for line in sys.stdin.buffer:
    try:
        answer = send(json.loads(line))
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)
