import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from msgtape import Tape, use_tape


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """An empty folder outside the checkout, from which Node finds the installed packages."""
    (tmp_path / "node_modules").symlink_to(os.environ["NODE_MODULES"])
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def upstream() -> Iterator[Tape]:
    """Stands for the API while a test records."""
    with use_tape("upstream.yaml", tape_dir=Path(__file__).parent) as tape:
        yield tape
