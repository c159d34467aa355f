"""The sweep on the official SDKs: as a command, under pytest and from the npm package."""

import json
from pathlib import Path

import pytest
from command import CHECKOUT, msgtape, output
from msgtape import Tape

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

ASSERTING_PYTHON_TESTS = """
import pytest, unittest
from test_tide import ask, noon

pytestmark = pytest.mark.tape(sweep={"only": ["cut@text"]})

def test_assert(noon):
    assert ask().stop_reason

def test_fail(noon):
    ask().stop_reason or pytest.fail("half a reply")

@pytest.mark.usefixtures("noon")
class TestCase(unittest.TestCase):
    def test_method(self):
        self.assertTrue(ask().stop_reason)

def test_status(noon):
    assert ask().stop_reason, "exit code 1"

@pytest.mark.tape(sweep={"only": ["cut@event:0"]})
def test_the_sdk_asserts(noon):
    ask()
"""

ASSERTING_NODE_TESTS = """
const messages = [{ role: "user", content: "When is high tide?" }];
const request = { model: "claude-sonnet-4-6", max_tokens: 99, messages };
const ask = () => new Anthropic().messages.stream(request).finalText();
const options = { script: { steps: [{ reply: "At noon." }] }, sweep: { only: ["cut@text"] } };

test("half", taped(async () => expect(await ask().catch(() => "At")).toBe("At noon."), options));
test("throws", taped(async () => expect(await ask()).toBe("At noon."), options));
test("rejects", taped(() => expect(ask()).resolves.toBe("At noon."), options));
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
    repeat = "pytest test_tide.py::test_trusting --tape-sweep --tape-fault=1:cut@text"
    assert repeat in printed and "1 run: ✗ 1 swallowed" in output(*repeat.split(), status=1)
    assert "test_careful: 3 runs: ✓ 3 recovered" in printed
    assert "test_stuck: 1 run: ✗ 1 hung" in printed
    assert "test_faulty: not swept" in printed
    repeated = output("pytest", "test_tide.py::test_careful", "--tape-fault=2:cut@text", status=1)
    assert "2:cut@text never fired" in repeated


def test_node_sweeps_each_test() -> None:
    Path("tide.test.mjs").write_text(NODE_TESTS)
    printed = output("node", "--test", "--test-reporter=spec", status=1, MSGTAPE_SWEEP="True")
    assert "✔ gives up" in printed and "fail 2" in printed
    assert "✗1 swallowed" in printed and 'only: ["1:cut@text"]' in printed
    assert "1 run: ✗ 1 hung" in printed
    assert "msgtape sweep: gives up: " in printed
    refused = output("node", "--test", status=1, MSGTAPE_SWEEP="all")
    assert 'MSGTAPE_SWEEP is "all", and must be 1 or 0' in refused


def test_a_failed_assertion_of_a_python_test_is_no_giving_up() -> None:
    Path("test_tide.py").write_text(PYTHON_TESTS)
    Path("test_checks.py").write_text(ASSERTING_PYTHON_TESTS)
    printed = output("pytest", "test_checks.py", status=1, MSGTAPE_SWEEP="yes")
    for test in ["test_assert", "test_fail", "test_method"]:
        assert f"{test}: 1 run: ✗ 1 swallowed" in printed
    for test in ["test_status", "test_the_sdk_asserts"]:
        assert f"{test}: 1 run: ○ 1 gave-up" in printed
    assert "must be 1 or 0" in output("pytest", status=4, MSGTAPE_SWEEP="all")


@pytest.mark.parametrize("runner", ["vitest run --globals", "jest"])
def test_a_failed_assertion_of_a_node_test_is_no_giving_up(runner: str) -> None:
    imports = 'const { Anthropic } = require("@anthropic-ai/sdk"), { taped } = require("msgtape");'
    Path("package.json").write_text("{}")
    Path("tide.test.js").write_text(imports + ASSERTING_NODE_TESTS)
    printed = output(*runner.split(), status=1)
    assert "✗ 1 swallowed" in printed and "by value" in printed
    for test in ["throws", "rejects"]:
        assert f"{test}: 1 run: ○ 1 gave-up" in printed


def test_a_wrapper_names_the_way_to_record_or_sweep_tests(upstream: Tape) -> None:
    upstream.expect_no_request()
    record = ["msgtape", "record", "wrapped", "--upstream", upstream, "--"]
    assert "MSGTAPE_RECORD=missing" in output(*record, "node", "-e", "require('msgtape')", status=1)
    assert not upstream.requests
    Path("test_tide.py").write_text(PYTHON_TESTS)
    sweep = ["msgtape", "sweep", CLIENTS / "tide.yaml", "--"]
    printed = output(*sweep, "pytest", "-x", status=2)
    assert "use --tape-sweep" in printed and "--also" not in printed
