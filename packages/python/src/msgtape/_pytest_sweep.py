"""`--tape-sweep`: runs a test under each fault, unreported, before its ordinary run."""

import os
import shlex
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import pytest
from _pytest.runner import runtestprotocol

from msgtape._pytest_runs import SWEEP
from msgtape._server import Server, TapeError, call

_PROPERTY = "msgtape_sweep"


class _Hung(BaseException):
    """No `except Exception` of the code under test stops it."""


class Sweeper:
    def __init__(self, server: Callable[[], Server]) -> None:
        self._server = server
        self._seconds: float | None = None
        self._exit = "failure"
        self._result: dict[str, Any] | None = None
        self._lines: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        marker = item.get_closest_marker("tape")
        settings = marker.kwargs.get("sweep", True) if marker else True
        self._result = None
        if settings is not False and "tape" in getattr(item, "fixturenames", ()):
            try:
                self._result = self._sweep(item, {} if settings is True else settings)
            except TapeError as error:
                self._result = {"ok": False, "report": str(error)}
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with _alarm(self._seconds, self._give_up):
            yield
        if self._result:
            # A property reaches pytest-xdist's controller, and a JUnit report.
            total = self._result["report"].splitlines()[-1]
            item.user_properties.append((_PROPERTY, total))
            if not self._result["ok"]:
                # pytest's short summary shows only the first line.
                pytest.fail(f"sweep: {total}\n\n{self._result['report']}", pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, object, object]:
        # Only after the other hooks does `call` have the failure of a `TestCase`.
        report = yield
        is_failure = call.when == "call" and self._exit == "failure"
        if is_failure and call.excinfo and _is_own_assertion(call.excinfo, item):
            self._exit = "assertion"
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and (total := dict(report.user_properties).get(_PROPERTY)):
            self._lines.append(f"{report.nodeid}: {total}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("msgtape sweep")
        for line in self._lines or ["no test that has the tape fixture passed, so none was swept"]:
            terminalreporter.line(line)

    def _sweep(self, item: pytest.Item, settings: dict[str, Any]) -> dict[str, Any]:
        sweeps = f"{self._server().url}/_msgtape/sweeps"
        file = os.path.relpath(item.path, item.config.invocation_params.dir)
        test = shlex.quote(f"{file}::{item.nodeid.partition('::')[2]}")
        if only := item.config.getoption("tape_fault"):
            settings = {**settings, "only": only}
        opening = {"settings": settings, "repeat": f"pytest {test} --tape-sweep --tape-fault=FAULT"}
        sweep = item.stash[SWEEP] = call("POST", sweeps, opening)["id"]
        try:
            while True:
                step: dict[str, Any] = call("POST", f"{sweeps}/{sweep}", self._run(item))
                if "fault" not in step:
                    return step
                self._seconds = step["timeout"]
        finally:
            self._seconds = None
            del item.stash[SWEEP]

    def _run(self, item: pytest.Item) -> dict[str, str]:
        self._exit, properties = "failure", list(item.user_properties)
        # With its parent as what comes next, only the test's own fixtures are torn down.
        reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        item.user_properties[:] = properties
        item._report_sections.clear()
        # A teardown fails when the run does, and the server knows that by itself.
        setback = next((it for it in reports if not it.passed and it.when != "teardown"), None)
        if not setback:
            return {"exit": "success"}
        crash = getattr(setback.longrepr, "reprcrash", None)
        output = crash.message if crash else setback.longreprtext
        return {"exit": self._exit, "output": output}

    def _give_up(self, *_: object) -> NoReturn:
        self._exit = "hung"
        raise _Hung(f"the test had not ended after {self._seconds:.0f} seconds")


def _is_own_assertion(failure: pytest.ExceptionInfo[BaseException], item: pytest.Item) -> bool:
    """An `assert` inside the code under test, or inside its SDK, is that code's error."""
    if failure.errisinstance(pytest.fail.Exception):
        return True
    if not failure.errisinstance(AssertionError):
        return False
    for frame, _ in reversed(list(traceback.walk_tb(failure.tb))):
        module = frame.f_globals
        is_unittest = module.get("__name__", "").startswith("unittest.")
        if not (is_unittest or "__tracebackhide__" in frame.f_locals):
            # pytest leaves this name in each module whose assertions it rewrites.
            return "@pytest_ar" in module or module.get("__file__") == str(item.path)
    return False


@contextmanager
def _alarm(seconds: float | None, handler: Callable[..., NoReturn]) -> Iterator[None]:
    """Only Unix can interrupt a test, and only on the main thread."""
    is_main = threading.current_thread() is threading.main_thread()
    if not (seconds and is_main and hasattr(signal, "setitimer")):
        yield
        return
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
