"""Finds the JSON objects in an answer, as models really write them."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from qverdict.core import limits

_BRACE_OR_STRING = re.compile(r'[{}]|"(?:[^"\\\n]|\\.)*+"?', re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\/]|u[0-9a-fA-F]{4}|[bfnrt](?![a-z]))|\\')
_OPENING = re.compile(r"(?<!\\)\{")  # LaTeX's escaped brace need never close
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)|(?<=[\s,])//.*""")
_CONSTANTS = {"true": True, "false": False, **dict.fromkeys(("null", "none", "nan", "infinity", "unreliable"))}
_LONGEST_LITERAL = 50_000
_MOST_OBJECTS = 200


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost `{…}` that parses, in order."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        opening = _OPENING.search(text, position)
        if not opening or not (position := _end_of_object(text, opening.start())):
            return
        found = _parse(text[opening.start() : position])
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
        return _storable(json.loads(text, object_pairs_hook=_without_rivals))
    except (ValueError, RecursionError):
        # LaTeX leaves stray backslashes.
        text = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "\\\\", text)
        text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text).replace("−", "-")
    try:
        return _storable(json.loads(text, object_pairs_hook=_without_rivals))
    except (ValueError, RecursionError):
        return _python_literal(text) if len(text) <= _LONGEST_LITERAL else None


def _without_rivals(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    table = dict(pairs)
    if any(table[key] is not value and table[key] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return table


def _storable(value: Any) -> Any:
    """A value with NaN and infinities as None."""
    return msgspec.json.decode(msgspec.json.encode(value))


class _JsonConstants(ast.NodeTransformer):
    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        _without_rivals([(key and ast.dump(key), value) for key, value in zip(node.keys, node.values, strict=True)])
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_CONSTANTS[node.id.lower()])


def _python_literal(text: str) -> Any:
    """Python's syntax also covers single quotes and a final comma. Nothing is executed."""
    try:
        value = ast.literal_eval(_JsonConstants().visit(ast.parse(text.replace("\\/", "/"), mode="eval")))
        return _storable(value)
    except (SyntaxError, SyntaxWarning, ValueError, KeyError, TypeError, RecursionError, MemoryError, OverflowError):
        return None


def _is_shallow(value: Any, room: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return room > 0 and all(_is_shallow(item, room - 1) for item in items)
