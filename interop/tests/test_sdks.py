"""The official SDKs record a conversation, and replay it with the upstream gone."""

import base64
import json
from pathlib import Path
from typing import Any

import pytest
from command import CHECKOUT, msgtape
from msgtape import Tape

Json = dict[str, Any]

ORGANIZATION = "0a1b2c3d-1111-4222-8333-4e5f6a7b8c9d"
NOBODY = b"00000000-0000-0000-0000-000000000000"
CLIENTS = {
    "python": ["python", str(CHECKOUT / "interop/clients/conversation.py")],
    "typescript": ["node", str(CHECKOUT / "interop/clients/conversation.mjs")],
}


@pytest.mark.parametrize("sdk", CLIENTS)
@pytest.mark.parametrize(("way", "turns"), [("by_hand", 3), ("tool_runner", 2)])
def test_a_conversation_replays(upstream: Tape, sdk: str, way: str, turns: int) -> None:
    client = [*CLIENTS[sdk], way]
    live = replies(msgtape("record", "tape", "--upstream", upstream, "--", *client))

    kinds = [block["type"] for block in live[0]["content"]]
    assert kinds == ["thinking", "server_tool_use", "advisor_tool_result", "tool_use"]
    assert live[1]["content"][-1]["text"] == "Noted."
    assert "06:12 in Brest" in upstream.requests[1].body
    assert len(live) == len(list(Path("tape").glob("*.request.*"))) == turns
    if way == "tool_runner":
        threads = [request.json["thread"]["type"] for request in upstream.requests]
        assert threads == ["create", "continue"]

    msgtape("check", "tape")
    expected = [anonymous(reply) for reply in live]
    assert expected != live
    assert replies(msgtape("replay", "tape", "--strict", "--", *client)) == expected
    # A fault that never fired would fail the run.
    overloaded = ["--strict", "--fault", "status:529x2"]
    assert replies(msgtape("replay", "tape", *overloaded, "--", *client)) == expected


def replies(output: str) -> list[Json]:
    return [json.loads(line) for line in output.splitlines()]


def anonymous(reply: Json) -> Json:
    """The reply as a tape holds it: without the organization in its signatures."""

    def blank(fields: Json) -> Json:
        for name in fields.keys() & {"signature"}:
            plain = base64.b64decode(fields[name]).replace(ORGANIZATION.encode(), NOBODY)
            fields[name] = base64.b64encode(plain).decode()
        return fields

    return dict(json.loads(json.dumps(reply), object_hook=blank))
