"""Gives each test that uses `tape` a tape of its own. Run: msgtape replay tapes -- pytest"""

import hashlib
import json
import os
import re
from collections.abc import Generator
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

SERVER = os.environ.get("ANTHROPIC_BASE_URL")
RUN = pytest.StashKey[str]()
PASSED = pytest.StashKey[bool]()


@pytest.fixture
def tape(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> str:
    """The base URL of this test's run. Clients made from now on find it by themselves."""
    if not SERVER:
        pytest.fail("this test needs msgtape: msgtape replay tapes -- pytest", pytrace=False)
    marker = request.node.get_closest_marker("tape")
    options = {"tape": tape_name(request.node.nodeid), **(marker.kwargs if marker else {})}
    base_url: str = call("POST", f"{SERVER}/_msgtape/runs", options)["base_url"]
    request.node.stash[RUN] = base_url
    monkeypatch.setenv("ANTHROPIC_BASE_URL", base_url)
    return base_url


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        yield
    except BaseException:
        item.add_report_section("call", "msgtape", problems(item, "GET"))
        raise
    if report := problems(item, "GET"):
        pytest.fail(report, pytrace=False)
    item.stash[PASSED] = True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    """Closes the run last, since other fixtures may call the API or fail as they end."""
    passed = False
    try:
        yield
        passed = PASSED in item.stash
    finally:
        report = problems(item, "DELETE", "" if passed else "?failed=true")
    if passed and report:
        pytest.fail(report, pytrace=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tape(**options): faults, vars and more for a test's run")


def problems(item: pytest.Item, method: str, query: str = "") -> str:
    if RUN not in item.stash:
        return ""
    verdict = call(method, item.stash[RUN] + query)
    return "" if verdict["ok"] else str(verdict["report"])


def tape_name(test_id: str) -> str:
    """A name that is safe on every system. A hash tells apart the ids that had to change."""
    test_id = re.sub(r"@[^\]/:]*$", "", test_id)  # The group that pytest-xdist may append.
    path, bracket, parameters = test_id.partition("[")
    parts = re.split(r"\.py::|::|/", path)
    parts[-1] += bracket + parameters
    unsafe = r"[^\w-]+|^(?=(con|prn|aux|nul|com\d|lpt\d)$)"
    safe = [re.sub(unsafe, "_", part, flags=re.ASCII | re.IGNORECASE)[:80] for part in parts]
    digest = hashlib.sha256(test_id.encode()).hexdigest()[:8]
    return "/".join(safe) + ("" if safe == parts else f"-{digest}")


def call(method: str, url: str, body: object = None) -> dict[str, Any]:
    headers = {"content-type": "application/json"}
    try:
        with urlopen(Request(url, json.dumps(body).encode(), headers, method=method)) as response:
            return dict(json.load(response))
    except HTTPError as error:
        refusal = json.load(error)["error"]["message"]
    pytest.fail(refusal, pytrace=False)
