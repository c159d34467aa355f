"""`pytest --tape-migrate`: tells `msgtape migrate` which tests there are."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

import pytest

from msgtape._server import program, shown


def migrate(session: pytest.Session, folder: Path) -> tuple[bool, str]:
    """Gives whether it succeeded, and what it printed."""
    root = session.config.rootpath
    finished = subprocess.run(
        [program(), "migrate", "--out", shown(folder, root)],
        input=json.dumps([_describe(item) for item in session.items], default=str),
        cwd=root,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return finished.returncode == 0, finished.stdout.rstrip()


def _describe(item: pytest.Item) -> dict[str, object]:
    markers = [*item.iter_markers("vcr"), *item.iter_markers("tape")]
    named = item.get_closest_marker("default_cassette")
    return {
        "id": item.nodeid,
        "marked": bool(markers),
        "cassette": named.args[0] if named and named.args else None,
        "more_cassettes": [path for marker in markers for path in marker.args],
    }
