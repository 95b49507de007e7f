"""YAML in which every scalar stays the text that was typed, so that `010`, `no` and `1.10` are not misread."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import yaml

from qverdict.core import limits
from qverdict.core.errors import Refusal

# Where YAML needs a plain space: in an indent, and after a key or the dash of a list.
_ODD_SPACE = re.compile(r"^[ -]*+(?:[^\s:]++:)?[\u00a0\u2000-\u200a\u202f\u3000]", re.MULTILINE)


@dataclass(frozen=True)
class YamlTable:
    """The values of a YAML mapping, with the line of each key."""

    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[tuple[str, ...], int] = field(default_factory=dict)

    def line_of(self, *keys: str) -> int:
        return self.lines.get(keys, 1)


class _CountingLoader(yaml.BaseLoader):
    """Stops at the limit, since composing all of a large file takes many seconds."""

    nodes = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self.nodes += 1
        if self.nodes > limits.YAML_NODES:
            raise RecursionError
        return super().compose_node(parent, index)


def parse_table(text: str, shown_as: str) -> YamlTable:
    """Reads a YAML mapping. Top-level keys come back in lower case, and an empty or `null` value as None."""
    lines: dict[tuple[str, ...], int] = {}
    visits, characters = count(), 0

    def plain(node: yaml.Node, keys: tuple[str, ...]) -> Any:
        nonlocal characters
        characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        # An alias is counted each time it is used, which is what stops an alias bomb.
        if next(visits) > limits.YAML_NODES or characters > limits.TEXT_FILE_BYTES or len(keys) > limits.NESTING:
            raise RecursionError
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, (*keys, "")) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            is_null = not node.style and node.value in ("", "~", "null", "Null", "NULL")
            # An exporter may escape an emoji as two halves, which only UTF-16 joins.
            return None if is_null else node.value.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16")
        table = {}
        for key_node, value_node in node.value:
            key = str(plain(key_node, (*keys, ""))).strip()
            key = key if keys else key.lower()
            line = lines[*keys, key] = key_node.start_mark.line + 1
            if len(key) > limits.YAML_KEY_CHARACTERS:
                most = f"{limits.YAML_KEY_CHARACTERS:,} characters"
                raise Refusal(f"{shown_as}:{line}: a key is over the limit of {most}. Shorten it.")
            if key == "<<":
                raise Refusal(f"{shown_as}:{line}: `<<` merges are not read. Write the keys out.")
            if key in table:
                raise Refusal(f"{shown_as}:{line}: `{key}` is given twice. Keep one.")
            table[key] = plain(value_node, (*keys, key))
        return table

    try:
        root = yaml.compose(text, Loader=_CountingLoader)
        values = plain(root, ()) if root else {}
    except yaml.YAMLError as error:
        _check_spaces(text, shown_as)
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise Refusal(
            f"{shown_as}:{mark.line + 1 if mark else 1}: is not valid YAML ({cause}). "
            "Indent with spaces, and put quotes round a value that holds `:`, `#` or brackets."
        ) from error
    except (ValueError, OverflowError) as error:
        raise Refusal(f"{shown_as}: a `\\u` escape in the YAML is no character. Type the character itself.") from error
    except RecursionError as error:
        raise Refusal(
            f"{shown_as}: the YAML is over the limit of {limits.NESTING} levels, {limits.YAML_NODES:,} values or "
            f"{limits.megabytes(limits.TEXT_FILE_BYTES)}, aliases counted. Simplify it."
        ) from error
    if not isinstance(values, dict):
        _check_spaces(text, shown_as)
        raise Refusal(f"{shown_as}:1: the YAML must be `key: value` lines.")
    return YamlTable(values, lines)


def _check_spaces(text: str, shown_as: str) -> None:
    if odd := _ODD_SPACE.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        raise Refusal(
            f"{shown_as}:{line}: is not valid YAML: column {len(odd[0])} holds a no-break or wide space "
            f"(U+{ord(odd[0][-1]):04X}). Type a plain space in its place."
        )
