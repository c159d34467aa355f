"""The wheel, in projects that use it and in projects that do not."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from command import copy_suite, examples, msgtape, output, tape_files, tapes
from msgtape import Tape


def failures(*arguments: str, **variables: str) -> dict[str, str]:
    """The text of each failure or error, by the name of its test."""
    output("pytest", "--junit-xml=report.xml", *arguments, status=1, **variables)
    cases = ElementTree.parse("report.xml").iter("testcase")
    problems = ((case, part) for case in cases for part in case if part.tag in ("failure", "error"))
    return {case.attrib["name"]: part.text or "" for case, part in problems}


def record(upstream: Tape, *arguments: str) -> str:
    copy_suite("python")
    Path("test_scripted.py").unlink()
    return output("pytest", "--tape-record=missing", *arguments, ANTHROPIC_BASE_URL=upstream)


@pytest.mark.parametrize(
    "example", examples("python.md", "python")[::2], ids=["pytest", "unittest"]
)
def test_an_example_of_the_manual_passes_with_no_key(example: str) -> None:
    assert len(example.splitlines()) <= 12
    Path("test_example.py").write_text(example)
    runner = "unittest" if "unittest" in example else "pytest"
    printed = output("env", "-u", "ANTHROPIC_API_KEY", "python", "-m", runner)
    assert re.search(r"1 passed in|Ran 1 test", printed)


def test_scripted_replies_and_expectations() -> None:
    copy_suite("python")
    failed = failures("test_scripted.py")
    assert sorted(failed) == sorted(
        re.findall(r"def (\w+_wrongly)", Path("test_scripted.py").read_text())
    )
    assert "refused" in failed["test_a_refusal_swallowed_wrongly"]
    assert not Path("tapes").exists()


def test_a_suite_records_under_xdist_and_a_miss_fails_only_its_test(upstream: Tape) -> None:
    assert record(upstream, "-n2").count("recorded ") == 8
    assert (len(upstream.requests), len(tapes())) == (9, 8)
    assert "test_agent/TestGreeting/test_with_errors_swallowed" in tapes()

    [(name, text)] = failures(QUESTION="Who are you?").items()
    assert name == "test_with_errors_swallowed" and "Who" in text

    before = tape_files()
    again = ["--tape-record=all", "-k", "teardown or swallowed"]
    assert len(failures(*again, ANTHROPIC_BASE_URL=upstream, BREAK="1", QUESTION="Why?")) == 2
    assert tape_files() == before


def test_a_changed_prompt_is_updated_without_a_key_and_recorded_later(upstream: Tape) -> None:
    record(upstream)
    before, evening = tape_files(), {"GREETING": "Good evening"}
    missed = failures("--tape-update", CI="true", **evening)
    assert len(missed) == 5 and all("--tape-update" in text for text in missed.values())
    assert tape_files() == before

    summary = output("pytest", "--tape-update", "-n2", **evening).partition("= msgtape =")[2]
    assert summary.count("evening") == 1 and "5 tapes" in summary
    output("pytest", "--tape-record=stale", ANTHROPIC_BASE_URL=upstream, **evening)
    assert len(upstream.requests) == 9 + 5


def test_only_a_whole_suite_prunes(upstream: Tape) -> None:
    record(upstream)
    shutil.copytree("tapes/test_agent/test_that_is_skipped", "tapes/test_agent/test_gone")
    for arguments, variables in [
        (["-k", "teardown", "-n1"], {}),
        (["test_agent.py::test_that_is_skipped"], {}),
        ([], {"SKIP": "1"}),
    ]:
        assert "nothing was pruned" in output("pytest", "--tape-prune", *arguments, **variables)
    assert re.search(r"--tape-prune removes:\n  tapes/test_agent/test_gone\n", output("pytest"))
    assert len(tapes()) == 9
    output("pytest", "--tape-prune")
    assert len(tapes()) == 8


def test_a_request_outside_any_test_fails_the_suite() -> None:
    copy_suite("python")
    test = "import app, pytest\ndef test_live():\n    pytest.raises(Exception, app.ask, 'Hi')\n"
    Path("test_live.py").write_text(test)
    assert "no test had a tape open" in output("pytest", "test_live.py", status=1)


def test_a_project_without_tapes_is_left_alone() -> None:
    Path("conftest.py").write_text("import pytest\n@pytest.fixture\ndef tape(): return 'LTO'\n")
    test = "import os, pytest\n@pytest.mark.tape\ndef test_a(tape):\n    assert tape == 'LTO'\n"
    Path("test_drive.py").write_text(test + "    assert 'ANTHROPIC_BASE_URL' not in os.environ\n")
    for workers in ["-n0", "-n1"]:
        assert "msgtape" not in output("pytest", "-q", workers, MSGTAPE_BINARY="/no/such/program")


def test_a_copied_helper_works_and_the_plugin_finds_its_tapes(upstream: Tape) -> None:
    copy_suite("released")
    msgtape("replay", "tapes", "--record-missing", "--upstream", upstream, "--", "pytest")
    msgtape("replay", "tapes", "--prune", "--", "pytest", "-k", "marker", status=1)
    msgtape("replay", "tapes", "--", "pytest")
    Path("conftest.py").unlink()
    msgtape("replay", "tapes", "--", "pytest", "-k", "fixture", PLUGIN="1")
    assert "1 passed, 0 failed" in output("pytest", "-k", "fixture", "-n1", PLUGIN="1")


def test_cassettes_move_over_in_one_command(upstream: Tape) -> None:
    copy_suite("vcr")
    output("pytest", "--record-mode=once", ANTHROPIC_BASE_URL=upstream)
    assert "4 tapes" in output("pytest", "--tape-migrate", "-n2")
    source = Path("tests/test_chat.py")
    source.write_text(source.read_text().replace("mark.vcr", "mark.tape"))
    assert "4 passed" in output("pytest")
