"""Runs programs as a user would, with the packages that `cargo xtask interop` installed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]

# Taken before any run points the environment at a server.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
# These plugins come with the pinned clients, and slow every session's start.
ENVIRONMENT["PYTEST_ADDOPTS"] = "-p no:langsmith_plugin -p no:anyio"


def run(
    *command: str | Path, status: int = 0, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs a command that must end with `status`."""
    environment = {**ENVIRONMENT, "NO_COLOR": "1", **variables}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished


def output(*command: str | Path, status: int = 0, **variables: str) -> str:
    """Both outputs of a command."""
    finished = run(*command, status=status, **variables)
    return finished.stdout + finished.stderr


def msgtape(*arguments: str | Path, status: int = 0, **variables: str) -> str:
    """The standard output of the `msgtape` command."""
    return run("msgtape", *arguments, status=status, **variables).stdout


def copy_suite(name: str) -> None:
    shutil.copytree(CHECKOUT / "interop/suites" / name, ".", dirs_exist_ok=True)


def examples(page: str, language: str) -> list[str]:
    text = (CHECKOUT / "docs" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def tapes() -> set[str]:
    manifests = Path("tapes").rglob("tape.json")
    return {manifest.parent.relative_to("tapes").as_posix() for manifest in manifests}


def tape_files() -> dict[Path, bytes]:
    """Those of the tapes, and not of the failed recordings beside them."""
    files = (path for path in Path("tapes").rglob("*") if ".recording" not in str(path))
    return {path: path.read_bytes() for path in files if path.is_file()}
