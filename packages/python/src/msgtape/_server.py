"""Starts the `msgtape` server, and speaks its control API."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

Variables = Mapping[str, str | None]


class TapeError(AssertionError):
    """A run failed or could not be opened. It is an `AssertionError`, so a test fails with it."""


class Server:
    """A lane on a server of its own, or on the one that `MSGTAPE_URL` or `outer` names."""

    def __init__(
        self, folder: Path, root: Path, flags: Sequence[str], outer: str | None = None
    ) -> None:
        command = [program(), "replay", shown(folder, root), *flags]
        # A file, since nobody would read a pipe until the end, and a full one blocks the server.
        self._said = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            command,
            cwd=root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._said,
            env={**os.environ, "MSGTAPE_URL": outer} if outer else None,
        )
        assert self._process.stdout
        lane = json.loads(self._process.stdout.readline() or "{}")
        if "id" not in lane:
            raise TapeError(self.stop()[1])
        self.lane: str = lane["id"]
        self.variables: Variables = lane["env"]
        self.url: str = lane["base_url"].partition("/_msgtape/")[0]

    def stop(self) -> tuple[bool, str]:
        """Gives whether all was well, and the server's summary."""
        # A line, because a forked child may hold the pipe open.
        self._process.communicate(b"\n")
        with self._said:
            self._said.seek(0)
            return self._process.returncode == 0, self._said.read().decode().rstrip()


def call(method: str, url: str, body: object = None) -> Any:  # noqa: ANN401
    """Uses a bare socket, which VCR.py, proxies and other HTTP mocks leave alone."""
    authority, _, path = url.removeprefix("http://").partition("/")
    host, _, port = authority.rpartition(":")
    content = b"" if body is None else json.dumps(body, default=os.fspath).encode()
    head = f"{method} /{path} HTTP/1.0\r\nhost: {authority}\r\ncontent-length: {len(content)}"
    with socket.create_connection((host.strip("[]"), int(port)), timeout=None) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode() + content)
        response = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    status, _, content = response.partition(b"\r\n\r\n")
    answer = json.loads(content)
    if not status.split()[1].startswith(b"2"):
        raise TapeError(answer["error"]["message"])
    return answer


def export(variables: Variables) -> Variables:
    """Sets and removes environment variables, and gives what undoes that."""
    before = {name: os.environ.get(name) for name in variables}
    restore(variables)
    return before


def restore(variables: Variables) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def shown(folder: Path, root: Path) -> str:
    """The short form of a path, since the server prints it as it was given."""
    return str(folder.relative_to(root) if folder.is_relative_to(root) else folder)


def program() -> str:
    if named := os.environ.get("MSGTAPE_BINARY"):
        return named
    # An editor runs pytest without the virtual environment on its PATH.
    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("msgtape") or []:
            if file.name in ("msgtape", "msgtape.exe") and Path(str(file.locate())).is_file():
                return str(file.locate())
    return "msgtape"
