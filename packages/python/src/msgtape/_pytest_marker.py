"""Gives the `tape` fixture to marked tests, ahead of the fixtures that may make a client."""

from __future__ import annotations

from collections.abc import Sequence

import pytest


def place_fixtures(config: pytest.Config, items: Sequence[pytest.Item]) -> None:
    is_configured = bool(config.getini("tape_dir"))
    if not is_configured and _project_has_own_tape(config):
        return
    for item in items:
        if not isinstance(item, pytest.Function):
            continue
        wants_tape = "tape" in item.fixturenames or item.get_closest_marker("tape")
        if wants_tape and (is_configured or not any(map(_defines_tape, [item.module, item.cls]))):
            # Parametrized tests share their list, so it is replaced and not changed.
            item.fixturenames = _with_tape(item)


def _project_has_own_tape(config: pytest.Config) -> bool:
    """As it has if it copied the fixture of msgtape 0.1.0, or uses the word for something else."""
    markers = [line.split(":")[0].split("(")[0] for line in config.getini("markers")]
    fixtures = sum(map(_defines_tape, config.pluginmanager.get_plugins()))
    return markers.count("tape") > 1 or fixtures > 1


def _defines_tape(holder: object) -> bool:
    return "tape" in getattr(holder, "__dict__", ())


def _with_tape(item: pytest.Function) -> list[str]:
    """Wider scopes stay first, and so does what is autouse, which may reset the environment."""
    info = item._fixtureinfo
    names = [name for name in item.fixturenames if name != "tape"]
    for place, name in enumerate(names):
        definitions = info.name2fixturedefs.get(name)
        if name in info.argnames and definitions and definitions[-1].scope == "function":
            return [*names[:place], "tape", *names[place:]]
    return [*names, "tape"]
