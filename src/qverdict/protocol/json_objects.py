"""Finds the JSON objects in an answer, as models really write them."""

import ast
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from qverdict import limits

_BRACE_OR_STRING = re.compile(r'[{}]|"(?:[^"\\\n]|\\.)*+"?', re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\/]|u[0-9a-fA-F]{4}|[bfnrt](?![a-z]))|\\')
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None, "nan": None, "infinity": None}
_LONGEST_LITERAL = 50_000
_MOST_OBJECTS = 200


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost `{…}` that parses, in order."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        start = text.find("{", position)
        if start < 0 or not (position := _end_of_object(text, start)):
            return
        found = _parse(text[start:position])
        if isinstance(found, dict) and _is_shallow(found, limits.NESTING):
            yield found


def _end_of_object(text: str, start: int) -> int:
    depth = 0
    for token in _BRACE_OR_STRING.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return 0


def _parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        # LaTeX leaves stray backslashes.
        text = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "\\\\", text)
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return _python_literal(text) if len(text) <= _LONGEST_LITERAL else None


class _JsonConstants(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_CONSTANTS[node.id.lower()])


def _python_literal(text: str) -> Any:
    """Python's syntax also covers single quotes, a final comma and NaN. Nothing is executed."""
    try:
        value = ast.literal_eval(_JsonConstants().visit(ast.parse(text.replace("\\/", "/"), mode="eval")))
        return msgspec.json.decode(msgspec.json.encode(value))
    except (SyntaxError, SyntaxWarning, ValueError, KeyError, TypeError, RecursionError, MemoryError, OverflowError):
        return None


def _is_shallow(value: Any, room: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return room > 0 and all(_is_shallow(item, room - 1) for item in items)
