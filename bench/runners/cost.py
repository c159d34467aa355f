"""Prints the median seconds of a pytest test with a tape, and of one that calls a running server.

Both are timed in turns, with their setup and teardown.
"""

import os
import statistics
import time
import urllib.request
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

REQUEST, REPLY = Path("request.json").read_bytes(), Path("reply.sse").read_bytes()
HEADERS = {"anthropic-version": "2023-06-01", "x-api-key": "sk-ant-dummy-benchmark"}
TAPED = pytest.param("ANTHROPIC_BASE_URL", marks=pytest.mark.tape(tape="call"))

opener = urllib.request.build_opener()


@pytest.mark.parametrize("variable", [TAPED, "RUNNING_URL"] * 300)
def test_a_call(variable: str) -> None:
    request = urllib.request.Request(f"{os.environ[variable]}/v1/messages", REQUEST, HEADERS)
    with opener.open(request) as response:
        assert response.read() == REPLY


class Timer:
    def __init__(self) -> None:
        self.times: defaultdict[bool, list[float]] = defaultdict(list)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        begun = time.perf_counter()
        result = yield
        self.times[bool(item.get_closest_marker("tape"))].append(time.perf_counter() - begun)
        return result


if __name__ == "__main__":
    timer = Timer()
    status = pytest.main([__file__, "-q", "-p", "msgtape.pytest_plugin"], [timer])
    print(*(statistics.median(timer.times[is_taped]) for is_taped in [True, False]))
    raise SystemExit(status)
