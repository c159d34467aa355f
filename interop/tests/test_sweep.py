"""The sweep on the official SDKs: as a command, under pytest and from the npm package."""

import json
from pathlib import Path

import pytest
from command import CHECKOUT, msgtape, output

CLIENTS = CHECKOUT / "interop/clients"

PYTHON_TESTS = """
import anthropic, pytest, time

def ask():
    question = [{"role": "user", "content": "When is high tide?"}]
    client = anthropic.Anthropic()
    with client.messages.stream(model="claude-sonnet-4-6", max_tokens=99, messages=question) as it:
        return it.get_final_message()

@pytest.fixture
def noon(tape, tmp_path):
    tape.reply("High tide is at noon, give or take.")
    assert not (tmp_path / "used").exists()
    (tmp_path / "used").touch()

def test_trusting(noon):
    ask()

@pytest.mark.tape(sweep={"known_failures": ["cut"]})
def test_known(noon):
    ask()

@pytest.mark.tape(sweep={"only": ["@text"], "strict": True})
def test_careful(noon):
    try:
        assert ask().stop_reason
    except Exception:
        ask()

@pytest.mark.tape(sweep={"only": ["cut@text"], "timeout": 1})
def test_stuck(noon):
    while not ask().stop_reason:
        time.sleep(200)

@pytest.mark.tape(faults=["status:529"])
def test_faulty(noon):
    ask()
"""

NODE_TESTS = """
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { taped } from "msgtape";

const messages = [{ role: "user", content: "When is high tide?" }];
const request = { model: "claude-sonnet-4-6", max_tokens: 99, messages };
const ask = () => new Anthropic().messages.stream(request).finalMessage();
const script = { steps: [{ reply: "High tide is at noon, give or take." }] };
const forever = () => new Promise(() => {});

test("gives up", taped(ask, { script }));
test("hides errors", taped(() => ask().catch(() => {}), { script }));
const sweep = { only: ["cut@text"], timeout: 1 };
test("is stuck", taped(() => ask().catch(forever), { script, sweep }));
"""


@pytest.mark.parametrize(
    ("client", "status", "outcome"),
    [
        (["python", CLIENTS / "conversation.py", "streaming_runner"], 1, "swallowed"),
        (["node", CLIENTS / "conversation.mjs", "tool_runner"], 0, "gave-up"),
    ],
)
def test_a_tool_runner(client: list[str], status: int, outcome: str) -> None:
    flags = ["--only=2:cut@text,1:status:529", "--format=json"]
    lines = msgtape("sweep", CLIENTS / "tide.yaml", *flags, "--", *client, status=status)
    outcomes = {run["fault"]: run["outcome"] for run in map(json.loads, lines.splitlines())}
    assert outcomes == {"1:status:529": "recovered", "2:cut@text": outcome}


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_pytest_sweeps_each_test(workers: str) -> None:
    Path("test_tide.py").write_text(PYTHON_TESTS)
    printed = output("pytest", "--tape-sweep", workers, status=1)
    assert "2 failed, 3 passed" in printed
    assert "pytest test_tide.py::test_trusting --tape-fault=1:cut@text" in printed
    assert "test_careful: 3 runs: ✓ 3 recovered" in printed
    assert "test_stuck: 1 run: ✗ 1 hung" in printed
    assert "test_faulty: not swept" in printed
    repeated = output("pytest", "test_tide.py::test_careful", "--tape-fault=2:cut@text", status=1)
    assert "2:cut@text never fired" in repeated


def test_node_sweeps_each_test() -> None:
    Path("tide.test.mjs").write_text(NODE_TESTS)
    printed = output("node", "--test", "--test-reporter=spec", status=1, MSGTAPE_SWEEP="1")
    assert "✔ gives up" in printed and "fail 2" in printed
    assert "✗1 swallowed" in printed and 'faults: ["1:cut@text"]' in printed
    assert "1 run: ✗ 1 hung" in printed
