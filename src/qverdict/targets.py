"""What a figure was measured on: a qubit (`4`), a directed coupling (`0-1`), or unknown (`plot:allxy`)."""

import re
import unicodedata

PLOT = "plot:"

_TYPED = re.compile(r"q?\s*([0-9]{1,6})(?:\s*[-–—]\s*q?\s*([0-9]{1,6}))?", re.IGNORECASE)
_IN_FILE_NAME = re.compile(
    r"""(?<![a-z])q(?:ubit[ _-]?)?([0-9]{1,4})(?![0-9])
        (?: [ _-]?q([0-9]{1,4})(?![0-9])
          | -([0-9]{1,3})(?![0-9a-z]|[-.][0-9])  # but not the start of a date or a quantity
        )?""",
    re.IGNORECASE | re.VERBOSE,
)


def _stored(match: re.Match[str]) -> str:
    return "-".join(str(int(number)) for number in match.groups() if number)


def parse_target(typed: str) -> str | None:
    text = unicodedata.normalize("NFKC", typed).strip()
    if match := _TYPED.fullmatch(text):
        return _stored(match)
    return text if re.fullmatch(rf"{PLOT}[\w.-]+", text) else None


def target_in_name(name: str) -> str | None:
    """The target that a name such as `t1_Q04` or `Q0-Q1` gives; None unless it gives exactly one."""
    text = unicodedata.normalize("NFKC", name)
    if re.fullmatch(r"[0-9]{1,4}(-[0-9]{1,4})?", text):
        return parse_target(text)
    found = {_stored(match) for match in _IN_FILE_NAME.finditer(text)}
    return found.pop() if len(found) == 1 else None


def plot_target(name: str) -> str:
    return PLOT + re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFKC", name))


def typed_target(typed: str) -> str:
    """On a command line, `plot:` may be left out."""
    return parse_target(typed) or plot_target(typed)


def target_order(target: str) -> tuple[int, list[int], str]:
    if target.startswith(PLOT):
        return 3, [], target
    numbers = [int(number) for number in target.split("-")]
    return len(numbers), numbers, ""


def target_label(target: str) -> str:
    if target.startswith(PLOT):
        return target
    return "-".join(f"Q{int(number):02}" for number in target.split("-"))
