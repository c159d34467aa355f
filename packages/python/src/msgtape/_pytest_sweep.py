"""`--tape-sweep`: runs a test under each fault, unreported, before its ordinary run."""

import os
import shlex
import signal
import threading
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
        self._has_hung = False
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
            item.user_properties.append((_PROPERTY, self._result["report"].splitlines()[-1]))
            if not self._result["ok"]:
                pytest.fail(self._result["report"], pytrace=False)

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
        opening = {"settings": settings, "repeat": f"pytest {test} --tape-fault=FAULT"}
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
        self._has_hung, properties = False, list(item.user_properties)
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
        return {"exit": "hung" if self._has_hung else "failure", "output": output}

    def _give_up(self, *_: object) -> NoReturn:
        self._has_hung = True
        raise _Hung(f"the test had not ended after {self._seconds:.0f} seconds")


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
