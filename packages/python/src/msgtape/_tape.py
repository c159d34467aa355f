"""One test's run."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgtape._blocks import Block
from msgtape._server import Server, call, export, restore


@dataclass(frozen=True)
class Request:
    """A request that the code under test sent."""

    method: str
    path: str
    headers: Mapping[str, str]
    """Those that a tape keeps, with names in lower case. Keys are not among them."""
    body: str
    status: int | None
    """The status of its response, once that has begun."""

    @property
    def json(self) -> Any:  # noqa: ANN401
        """The body, parsed."""
        return json.loads(self.body)


class Tape(str):
    """A test's run. As a string it is the run's base URL."""

    __slots__ = ()

    @property
    def base_url(self) -> str:
        """For a client that does not read `ANTHROPIC_BASE_URL`."""
        return str(self)

    @property
    def requests(self) -> list[Request]:
        """The requests so far, oldest first."""
        return [Request(**fields) for fields in call("GET", f"{self}/requests")]

    def reply(self, *blocks: str | Block | list[str | Block], **step: object) -> None:
        """Adds a scripted reply. A test that has one uses no recorded tape.

        The keywords are those of a script's step: `stop`, `usage`, `status`, `fault`, `when`,
        `expect` and `repeat`.
        """
        __tracebackhide__ = True
        if blocks:
            each = [
                it for given in blocks for it in (given if isinstance(given, list) else [given])
            ]
            step["reply"] = [{"text": it} if isinstance(it, str) else dict(it) for it in each]
        call("POST", f"{self}/steps", {"steps": [step]})

    def expect_refusal(self, rule: str = "") -> None:
        """One request must be refused: by this rule, or with this text in its message, if given."""
        call("POST", f"{self}/expect", {"refusals": [rule]})

    def expect_no_request(self) -> None:
        """The test must send no request."""
        call("POST", f"{self}/expect", {"no_request": True})


class Run:
    """Opens a run, and points the environment at it."""

    def __init__(self, server: Server, options: Mapping[str, object]) -> None:
        opening = {"lane": server.lane, "cwd": os.getcwd(), **options}
        opened = call("POST", f"{server.url}/_msgtape/runs", opening)
        self.tape = Tape(opened["base_url"])
        self._before = export(opened["env"])

    def restore_environment(self) -> None:
        restore(self._before)

    def problems(self) -> str:
        """The report of the misses and refusals so far, if there are any."""
        verdict = call("GET", self.tape)
        return "" if verdict["ok"] else str(verdict["report"])

    def close(self, *, passed: bool) -> str:
        """Gives the report if the run failed. A tape is written only if its test has `passed`."""
        verdict = call("DELETE", self.tape + ("" if passed else "?failed=true"))
        return "" if verdict["ok"] else str(verdict["report"])
