"""Users' suites, with the helpers that they copy: recorded once, then replayed."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

from command import CHECKOUT, msgtape
from upstream import Upstream

VARS = ["--var", r"DATE=\d{4}-\d\d-\d\d", "--var", r"TMP=/\S*/pytest-\d+/[\w/-]+\d"]
PYTEST = ["--", "pytest", "--numprocesses=3", "--junit-xml=report.xml"]
NODE = ["--", "node", "--test", "--test-reporter=junit", "--test-reporter-destination=report.xml"]


def test_pytest_under_xdist(upstream: Upstream) -> None:
    shutil.copytree(CHECKOUT / "interop/suites/python", ".", dirs_exist_ok=True)
    shutil.copy(CHECKOUT / "helpers/conftest.py", ".")
    msgtape(*recording(upstream), *VARS, *PYTEST, TODAY="2026-01-31")
    assert (len(upstream.requests), len(tapes()), len(failures())) == (14, 13, 13)

    again = [*recording(upstream), "--rerecord", "**", *PYTEST, "-k", "teardown"]
    msgtape(*again, status=1, TODAY="2026-02-01", BREAK_TEARDOWN="yes")
    upstream.stop()
    first = Path("tapes/test_agent/test_with_a_call_in_teardown/001.request.json")
    assert "2026-01-31" in first.read_text()
    assert "test_agent/TestGreeting/test_with_errors_swallowed" in tapes()

    msgtape("replay", "tapes", "--strict", *PYTEST, TODAY="2027-06-01", SKIP="yes")
    assert not any(failures().values())

    msgtape("replay", "tapes", *PYTEST, status=1, TODAY="2027-06-02", GREETING="Good evening")
    assert_only_failure("test_with_errors_swallowed")


def test_node_with_concurrent_tests(upstream: Upstream) -> None:
    suite = sorted((CHECKOUT / "interop/suites/node").iterdir())
    msgtape(*recording(upstream), *NODE, *suite, TODAY="2026-01-31")
    upstream.stop()
    assert len(upstream.requests) == len(tapes()) == len(failures()) == 6

    msgtape("replay", "tapes", "--strict", *NODE, *suite, TODAY="2027-06-01")
    assert not any(failures().values())

    msgtape("replay", "tapes", *NODE, *suite, status=1, TODAY="2027-06-02", GREETING="Good evening")
    assert_only_failure("swallows errors")


def recording(upstream: Upstream) -> list[str]:
    return ["replay", "tapes", "--record-missing", "--upstream", upstream.url]


def tapes() -> set[str]:
    manifests = Path("tapes").rglob("tape.json")
    return {manifest.parent.relative_to("tapes").as_posix() for manifest in manifests}


def failures() -> dict[str, str]:
    """For each test of the last run, the text of its failure or error, which may be empty."""
    return {
        case.attrib["name"]: "".join(
            part.text or "" for part in case if part.tag in ("failure", "error")
        )
        for case in ElementTree.parse("report.xml").iter("testcase")
    }


def assert_only_failure(name: str) -> None:
    failed = {test: text for test, text in failures().items() if text}
    assert list(failed) == [name]
    assert re.search(r"^\s*-.*Good morning.*\n\s*\+.*Good evening", failed[name], re.MULTILINE)
