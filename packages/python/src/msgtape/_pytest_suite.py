"""The pytest plugin's hooks: one server for the session, and one run for each test."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Sequence
from typing import Any

import pytest

from msgtape._pytest_extent import narrowing
from msgtape._pytest_marker import place_fixtures
from msgtape._pytest_migrate import migrate
from msgtape._server import Server, TapeError, call, export, restore
from msgtape._standalone import DEFAULT_FOLDER, runner_servers
from msgtape._tape import Tape

MARKER_HELP = "tape(**options): serve this test from its msgtape tape, with faults, vars and more"

RECORD_FLAGS = {"missing": "--record-missing", "stale": "--rerecord-stale", "all": "--rerecord=**"}

# Tells pytest-xdist's workers of the server before they load a conftest.py.
FOR_WORKERS = "MSGTAPE_XDIST_URL"


class Suite:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folder = config.rootpath / (config.getini("tape_dir") or DEFAULT_FOLDER)
        self._outer = os.environ.pop(FOR_WORKERS, None)
        self._server: Server | None = None
        self._starting = threading.Lock()
        self._partial: str | None = None
        self._has_succeeded, self._summary = True, ""
        runner_servers.append(self.server)
        config.add_cleanup(lambda: runner_servers.remove(self.server))
        config.add_cleanup(self._stop)
        if config.getini("tape_dir") and not self._option("tape_migrate"):
            before = export({**self._required_server().variables, FOR_WORKERS: None})
            config.add_cleanup(lambda: restore(before))

    def server(self) -> Server:
        with self._starting:
            if self._server is None:
                # A worker asks its controller, which so starts no server unless a test needs one.
                channel = getattr(self._config, "workerinput", {}).get("msgtape")
                if channel and not self._outer:
                    channel.send(None)
                    self._outer, failure = channel.receive()
                    if failure:
                        raise TapeError(failure)
                flags = ["--attach=pytest", *([] if self._outer else self._flags())]
                self._server = Server(self._folder, self._config.rootpath, flags, self._outer)
            return self._server

    def open_run(self, request: pytest.FixtureRequest) -> Tape:
        # Imported late, since its hooks need a newer pytest than a project without tapes may have.
        from msgtape import _pytest_runs

        if not self._config.pluginmanager.is_registered(_pytest_runs):
            self._config.pluginmanager.register(_pytest_runs)
        try:
            return _pytest_runs.open_run(self.server(), request)
        except TapeError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._writes_tapes() and not self._option("tape_migrate"):
            self._required_server()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:  # noqa: ANN401
        def answer(_: None) -> None:
            try:
                channel.send((self.server().url, None))
            except (TapeError, OSError) as error:
                channel.send((None, str(error)))

        channel = node.workerinput["msgtape"] = node.gateway.newchannel()
        channel.setcallback(answer)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        if self._server and self._config.getini("tape_dir"):
            os.environ[FOR_WORKERS] = self._server.url

    def pytest_collection_modifyitems(self, items: Sequence[pytest.Item]) -> None:
        place_fixtures(self._config, items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self._option("tape_migrate"):
            return None
        if not session.testsfailed:
            succeeded, self._summary = migrate(session, self._folder)
            session.testsfailed = int(not succeeded)
        return True

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if items:
            self._partial = "tests were deselected"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._partial = "tests were skipped"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped and not (report.when == "call" and hasattr(report, "wasxfail")):
            self._partial = "tests were skipped"

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:  # noqa: ANN401
        self._partial = self._partial or getattr(node, "workeroutput", {}).get("msgtape")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["msgtape"] = self._partial
            return
        # Under `msgtape replay --prune`, tests with a copied helper have their tapes there too.
        if url := self._server.url if self._server else os.environ.get("MSGTAPE_URL"):
            partial = self._partial or narrowing(self._config)
            extent = {"partial": "the suite did not pass" if exitstatus else partial}
            with contextlib.suppress(OSError, TapeError):
                call("POST", f"{url}/_msgtape/suite", extent)
        self._stop()
        if not self._has_succeeded and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary:
            terminalreporter.section("msgtape")
            for line in self._summary.splitlines():
                terminalreporter.line(line.removeprefix("msgtape: "))

    def _stop(self) -> None:
        server, self._server = self._server, None
        if server:
            self._has_succeeded, self._summary = server.stop()

    def _required_server(self) -> Server:
        try:
            return self.server()
        except TapeError as error:
            raise pytest.UsageError(str(error)) from None

    def _option(self, name: str) -> Any:  # noqa: ANN401
        """Also before the command line has been parsed in full."""
        early = getattr(self._config.known_args_namespace, name, None)
        return getattr(self._config.option, name, None) or early

    def _writes_tapes(self) -> bool:
        return any(map(self._option, ["tape_record", "tape_update", "tape_prune"]))

    def _flags(self) -> list[str]:
        flags = list(self._config.getini("tape_args"))
        flags += [RECORD_FLAGS[which]] if (which := self._option("tape_record")) else []
        return flags + [f"--{it}" for it in ["update", "prune"] if self._option(f"tape_{it}")]
