"""The hooks that give a test its run, and fail the test if the run fails."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import pytest

from msgtape._server import Server
from msgtape._tape import Run, Tape


@dataclass
class _Progress:
    run: Run
    was_called: bool = False
    has_setback: bool = False


_PROGRESS = pytest.StashKey[_Progress]()

# The id of the sweep that is running a test.
SWEEP = pytest.StashKey[str]()


def open_run(server: Server, request: pytest.FixtureRequest) -> Tape:
    run = Run(server, _options(request))
    request.node.stash[_PROGRESS] = _Progress(run)
    request.addfinalizer(run.restore_environment)
    return run.tape


def _options(request: pytest.FixtureRequest) -> dict[str, Any]:
    options: dict[str, Any] = {"test": {"pytest": request.node.nodeid}}
    if marker := request.node.get_closest_marker("tape"):
        if marker.args:
            pytest.fail('the tape marker takes only keywords, as in tape="NAME"', pytrace=False)
        options.update(marker.kwargs)
    options["sweep"] = request.node.stash.get(SWEEP, None)
    # Under a sweep, the flag says which faults the sweep tries.
    added = [] if request.config.option.tape_sweep else request.config.getoption("tape_fault")
    options["faults"] = [*options.get("faults", ()), *added]
    if "tmp_path" in request.fixturenames:
        facts = {"TMP_PATH": request.getfixturevalue("tmp_path")}
        options["set"] = {**facts, **options.get("set", {})}
    return options


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if (progress := item.stash.get(_PROGRESS, None)) and (report := progress.run.problems()):
        progress.has_setback = True
        pytest.fail(report, pytrace=False)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Only the report tells how a test went: a `TestCase` or a subtest fails without raising."""
    report = yield
    if progress := item.stash.get(_PROGRESS, None):
        # As a part of the failure, the problems also reach JUnit reports and editors.
        add_section = getattr(report.longrepr, "addsection", None)
        is_first_failure = report.failed and not progress.has_setback
        if add_section and is_first_failure and (problems := progress.run.problems()):
            add_section("msgtape", problems)
        progress.was_called |= report.when == "call"
        progress.has_setback |= not report.passed
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    """Closes the run last, since other fixtures may call the API or fail as they end."""
    progress, passed, report = item.stash.get(_PROGRESS, None), False, ""
    try:
        yield
        passed = progress is not None and progress.was_called and not progress.has_setback
    finally:
        if progress:
            del item.stash[_PROGRESS]
            report = progress.run.close(passed=passed)
    if passed and report:
        if "no request arrived" in report and not item.config.getini("tape_dir"):
            report += (
                "\nFor a client that is made at import, set tape_dir in pytest's configuration."
            )
        pytest.fail(report, pytrace=False)
