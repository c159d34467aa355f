"""The pytest plugin's options and fixture. Nothing starts until a project uses one of them."""

from __future__ import annotations

import os

import pytest

from msgtape._pytest_suite import MARKER_HELP, Suite
from msgtape._tape import Tape

_NAME = "msgtape-suite"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("msgtape")
    group.addoption(
        "--tape-record",
        choices=["missing", "stale", "all"],
        help="record the tapes that are missing, those that --tape-update has changed, or all",
    )
    group.addoption(
        "--tape-update",
        action="store_true",
        help="write the requests that changed into the tapes of the tests that pass",
    )
    group.addoption(
        "--tape-prune",
        action="store_true",
        help="after the whole suite has passed, remove the tapes that no test opened",
    )
    group.addoption(
        "--tape-sweep",
        action="store_true",
        help="run each test that has a tape under every fault, and judge how its client recovers",
    )
    group.addoption(
        "--tape-fault",
        action="append",
        default=[],
        metavar="FAULT",
        help="run each test that has a tape under this fault, such as 2:cut@text, or sweep only it",
    )
    group.addoption(
        "--tape-migrate",
        action="store_true",
        help="make a tape of each test's pytest-recording cassette, and run no test",
    )
    parser.addini("tape_dir", "the folder of tapes. Set it if a client is made at import")
    parser.addini("tape_args", "more flags for `msgtape replay`, such as --redact", type="args")


def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """A conftest.py may import code that makes a client, so this comes before it."""
    _suite(early_config)
    # pytest-xdist's controller collects no tests, so it would have none to migrate.
    if "--tape-migrate" in args and early_config.pluginmanager.has_plugin("xdist"):
        args.append("--numprocesses=0")


def pytest_configure(config: pytest.Config) -> None:
    suite = _suite(config)
    config.addinivalue_line("markers", MARKER_HELP)
    config.option.tape_sweep |= _is_on("MSGTAPE_SWEEP")
    if config.option.tape_sweep:
        from msgtape._pytest_sweep import Sweeper

        config.pluginmanager.register(Sweeper(suite.server))


@pytest.fixture
def tape(request: pytest.FixtureRequest) -> Tape:
    """This test's run, and as a string its base URL. New clients find it by themselves."""
    return _suite(request.config).open_run(request)


def _is_on(variable: str) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    is_on = value in ("1", "true", "yes", "on")
    if not is_on and value not in ("", "0", "false", "no", "off"):
        raise pytest.UsageError(f'{variable} is "{value}", and must be 1 or 0')
    return is_on


def _suite(config: pytest.Config) -> Suite:
    suite = config.pluginmanager.get_plugin(_NAME)
    if not isinstance(suite, Suite):
        suite = Suite(config)
        config.pluginmanager.register(suite, _NAME)
    return suite
