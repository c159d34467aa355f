"""Gives the `tape` fixture to marked tests, ahead of the fixtures that may make a client."""

from __future__ import annotations

from collections.abc import Sequence

import pytest


def place_fixtures(config: pytest.Config, items: Sequence[pytest.Item]) -> None:
    if not items or (_project_has_own_tape(items[0].session) and not config.getini("tape_dir")):
        return
    for item in items:
        if isinstance(item, pytest.Function) and (
            "tape" in item.fixturenames or item.get_closest_marker("tape")
        ):
            # Parametrized tests share their list, so it is replaced and not changed.
            item.fixturenames = _with_tape(item)


def _project_has_own_tape(session: pytest.Session) -> bool:
    """As it has if it copied the fixture of msgtape 0.1.0, or uses the word for something else."""
    markers = [line.split(":")[0].split("(")[0] for line in session.config.getini("markers")]
    fixtures = session._fixturemanager._arg2fixturedefs.get("tape", [])
    return markers.count("tape") > 1 or len(fixtures) > 1


def _with_tape(item: pytest.Function) -> list[str]:
    """Wider scopes stay first, and so does what is autouse, which may reset the environment."""
    info = item._fixtureinfo
    names = [name for name in item.fixturenames if name != "tape"]
    for place, name in enumerate(names):
        definitions = info.name2fixturedefs.get(name)
        if name in info.argnames and definitions and definitions[-1].scope == "function":
            return [*names[:place], "tape", *names[place:]]
    return [*names, "tape"]
