"""Tells whether pytest was asked to run less than the whole suite."""

from __future__ import annotations

import pytest

# The options that leave tests out, or do not run them, and report no test as deselected.
NARROWING = {
    "collectonly": "--collect-only",
    "ignore": "--ignore",
    "ignore_glob": "--ignore-glob",
    "lf": "--last-failed",
    "pyargs": "--pyargs",
    "setuponly": "--setup-only",
    "setupplan": "--setup-plan",
    "stepwise": "--stepwise",
}


def narrowing(config: pytest.Config) -> str | None:
    """Why the command line selects only a part of the suite, if it does."""
    for option, flag in NARROWING.items():
        if config.getoption(option, None):
            return f"{flag} was given"
    chosen = {(config.invocation_params.dir / path).resolve() for path in config.args}
    patterns = [pattern for pattern in config.getini("testpaths") if pattern != "."]
    wanted = [path for pattern in patterns for path in config.rootpath.glob(pattern)]
    for path in wanted or [config.rootpath]:
        if chosen.isdisjoint([path.resolve(), *path.resolve().parents]):
            return "only some paths were run. Run pytest in its root folder, with no path"
    return None
