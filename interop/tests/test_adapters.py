"""The adapters that `msgtape conform` ships work with the pinned SDKs."""

import json
import re
from pathlib import Path

import pytest
from command import CHECKOUT, msgtape

ADAPTERS = CHECKOUT / "crates/msgtape-conform/adapters"
SECTIONS = "request,thinking,advisor/advice,advisor/resumed,history/order,events/not-streamed"


@pytest.mark.parametrize(
    ("program", "adapter"),
    [
        ("python", "anthropic_python.py"),
        ("node", "anthropic_typescript.mjs"),
        ("node", "vercel_ai.mjs"),
    ],
)
def test_an_adapter_passes_and_shows_a_fault_of_its_sdk(program: str, adapter: str) -> None:
    fault = "events/unknown-event" if "vercel" in adapter else "broken/truncated-tool-input"
    options = [f"--only={SECTIONS},{fault}", "--strict", "--format=json"]
    report = msgtape("conform", "client", *options, "--", program, ADAPTERS / adapter, status=1)
    outcomes = [json.loads(line) for line in report.splitlines()]
    assert [one["id"] for one in outcomes if one["status"] != "passed"] == [f"client/{fault}"]


def test_the_vercel_adapter_tells_all_that_the_sdk_reports() -> None:
    cases = "--only=events/unknown-event,cut-inside-event,error-event,broken/invalid-json"
    adapter = ADAPTERS / "vercel_ai.mjs"
    report = msgtape("conform", "client", cases, "--format=json", "--", "node", adapter)
    statuses = [json.loads(line)["status"] for line in report.splitlines()]
    assert statuses == ["advisory", "passed", "passed", "passed"]


@pytest.mark.parametrize("adapter", ["langchain_adapter.py", "pydantic_ai_adapter.py"])
def test_the_adapter_for_a_framework_passes(adapter: str) -> None:
    cases = "--only=request/tools,thinking/then-text,history/tool-call,events/not-streamed"
    msgtape("conform", "client", cases, "--timeout=60", "--", "python", ADAPTERS / adapter)


def test_the_example_in_the_manual_passes() -> None:
    page = (CHECKOUT / "docs/conformance-adapters.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    Path("adapter.py").write_text(example)
    msgtape("conform", "client", f"--only={SECTIONS}", "--", "python", "adapter.py")
