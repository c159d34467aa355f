"""Runs the msgtape that `cargo xtask interop` built."""

import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def msgtape(*arguments: str | Path, status: int = 0, **environment: str) -> str:
    """Gives the standard output of a run that must end with `status`."""
    finished = subprocess.run(
        [os.environ["MSGTAPE"], *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished.stdout
