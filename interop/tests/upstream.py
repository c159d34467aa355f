"""A scripted upstream. Its ids and signatures are new each time, as the API's are."""

import base64
import json
import re
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

ORGANIZATION = "0a1b2c3d-1111-4222-8333-4e5f6a7b8c9d"


class Upstream(ThreadingHTTPServer):
    """Keeps the requests that it answers."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Upstream

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        message = answer(request)
        streamed = request.get("stream")
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header("anthropic-organization-id", ORGANIZATION)
        self.end_headers()
        if not streamed:
            self.wfile.write(json.dumps(message).encode())
            return
        for event in events(message):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def answer(request: Json) -> Json:
    """Asked about a tide, it consults the advisor and calls the tool. Anything else it repeats."""
    heard = last_text(request["messages"][-1]["content"])
    content = [thinking(), {"type": "text", "text": f"I heard: {heard}"}]
    if port := re.search(r"tide at (\w+)", heard):
        call = {"id": new_id("toolu"), "name": "get_tide", "input": {"port": port[1]}}
        content = [thinking(), *consultation(), {"type": "tool_use", **call}]
    return {
        "type": "message",
        "id": new_id("msg"),
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": "tool_use" if port else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 30, "output_tokens": 20},
    }


def last_text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return last_text(content[-1].get("text") or content[-1]["content"])


def thinking() -> Json:
    return {"type": "thinking", "thinking": "Let me see… 🌊", "signature": opaque()}


def consultation() -> list[Json]:
    call = new_id("srvtoolu")
    advice = {"type": "advisor_redacted_result", "encrypted_content": opaque()}
    return [
        {"type": "server_tool_use", "id": call, "name": "advisor", "input": {}},
        {"type": "advisor_tool_result", "tool_use_id": call, "content": advice},
    ]


def opaque() -> str:
    return base64.b64encode(b"\x12" + ORGANIZATION.encode() + uuid.uuid4().bytes).decode()


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        start, deltas = split(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}


def split(block: Json) -> tuple[Json, list[Json]]:
    """A block's start, and deltas so short that dates and paths span several."""

    def pieces(kind: str, field: str, text: str) -> list[Json]:
        return [{"type": kind, field: text[at : at + 7]} for at in range(0, len(text), 7)]

    if block["type"] == "text":
        return {**block, "text": ""}, pieces("text_delta", "text", block["text"])
    if block["type"] == "thinking":
        signature = {"type": "signature_delta", "signature": block["signature"]}
        thoughts = pieces("thinking_delta", "thinking", block["thinking"])
        return {**block, "thinking": "", "signature": ""}, [*thoughts, signature]
    if "input" in block:
        arguments = json.dumps(block["input"])
        return {**block, "input": {}}, pieces("input_json_delta", "partial_json", arguments)
    return block, []
