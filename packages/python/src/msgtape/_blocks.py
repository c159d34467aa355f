"""The blocks of a scripted reply, in the form that a script file has."""

from collections.abc import Mapping

Block = Mapping[str, object]


def tool_use(name: str, given: Block | None = None, /, **arguments: object) -> Block:
    """A call of the tool `name`, with a dictionary or the keyword arguments as its input."""
    return {"tool": name, "input": {**(given or {}), **arguments}}


def thinking(text: str) -> Block:
    """A thinking block, which gets a fresh signature."""
    return {"thinking": text}


def advisor(advice: str) -> Block:
    """A call of the advisor, and its advice."""
    return {"advisor": advice}


def advisor_error(code: str) -> Block:
    """A call of the advisor that fails with this error code."""
    return {"advisor_error": code}
