"""Runs for unittest and for scripts."""

import atexit
import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from msgtape._server import Server, TapeError, export
from msgtape._tape import Run, Tape

DEFAULT_FOLDER = "tapes"

# Under pytest this holds the way to the plugin's server, so that its flags and summary apply.
runner_servers: list[Callable[[], Server]] = []


class Identified(Protocol):
    """Such as a `unittest.TestCase`."""

    def id(self) -> str: ...


@contextlib.contextmanager
def use_tape(
    name: str | Identified | None = None,
    /,
    *,
    tape_dir: str | os.PathLike[str] | None = None,
    **options: object,
) -> Iterator[Tape]:
    """Serves the tape `name` to the clients in the block, and raises `TapeError` if the run fails.

    A `TestCase` gets a tape named after it, and scripted replies need no name. The options are
    those of pytest's `tape` marker.
    """
    __tracebackhide__ = True
    if isinstance(name, str):
        options["tape"] = name
    elif name is not None:
        options["test"] = {"parts": _parts_of(name.id())}
    run = Run(_server(tape_dir), options)
    try:
        yield run.tape
    except BaseException as cause:
        report = run.problems() if isinstance(cause, Exception) else ""
        run.close(passed=False)
        if report:
            raise TapeError(report) from cause
        raise
    finally:
        run.restore_environment()
    if report := run.close(passed=True):
        raise TapeError(report)


def activate(tape_dir: str | os.PathLike[str] | None = None) -> None:
    """From now on, a client that is made outside `use_tape` reaches whichever run is open.

    Call it before importing code that makes its client at import.
    """
    export(_server(tape_dir).variables)


def _parts_of(test_id: str) -> list[str]:
    """A test's tape must not depend on whether its file was run as a script."""
    module, *rest = test_id.split(".")
    return [Path(sys.argv[0]).stem if module == "__main__" else module, *rest]


def _server(tape_dir: str | os.PathLike[str] | None) -> Server:
    if tape_dir is None and runner_servers:
        return runner_servers[-1]()
    folder = os.fspath(tape_dir or os.environ.get("MSGTAPE_DIR") or DEFAULT_FOLDER)
    return _start(_resolved(folder))


@functools.cache
def _resolved(folder: str) -> Path:
    """Cached, so that a test which changes the working folder keeps its tapes."""
    return Path(folder).resolve()


@functools.cache
def _start(folder: Path) -> Server:
    server, owner = Server(folder, Path.cwd(), ["--attach=python"]), os.getpid()

    @atexit.register
    def stop() -> None:
        if os.getpid() == owner and (summary := server.stop()[1]):
            print(summary, file=sys.stderr)

    return server
