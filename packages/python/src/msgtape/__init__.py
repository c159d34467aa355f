"""Record and replay Anthropic Messages API traffic in tests.

In pytest, ask for the `tape` fixture. Anywhere else, use `with use_tape(...) as tape`.
"""

from msgtape._blocks import Block, advisor, advisor_error, thinking, tool_use
from msgtape._server import TapeError
from msgtape._standalone import activate, use_tape
from msgtape._tape import Request, Tape

__all__ = [
    "Block",
    "Request",
    "Tape",
    "TapeError",
    "activate",
    "advisor",
    "advisor_error",
    "thinking",
    "tool_use",
    "use_tape",
]
