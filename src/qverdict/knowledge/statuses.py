"""Gives each failure its status code. Labels rest on the codes, so a title must always give the same one."""

import re
from collections.abc import Sequence

from qverdict.core.hashing import sha256
from qverdict.core.vocabulary import SUCCESS, as_code
from qverdict.knowledge.documents import Document
from qverdict.knowledge.failures import Failure, unbracketed
from qverdict.records.knowledge import OTHER, Status

ANY_OTHER_FAULT = Status(OTHER, "the result is not good, but none of the failures above describes its fault")
_NO_LATIN = "FAILURE"


def statuses_of(success: str, failures: Sequence[Failure], document: Document) -> list[Status]:
    """SUCCESS, then the failures in their order, then OTHER."""
    criteria = {SUCCESS: [success]}
    owners = {SUCCESS: SUCCESS.casefold()}
    uncoded = {_identity(failure) for failure in failures if not _own_code(failure.name)}
    for failure in failures:
        identity = _identity(failure)
        code = _own_code(failure.name) or _NO_LATIN
        if not _own_code(failure.name) and len(uncoded) > 1:
            # Numbering them would hand one failure's labels to another whenever their order changed.
            code = _with_digest(code, identity)
        elif owners.setdefault(code, identity) != identity:
            taken, code = code, _with_digest(code, identity)
            document.warn(
                failure.line, f"`{failure.name}` repeats the code {taken}, so it is {code}. Reword its title."
            )
        if not re.search(r"\w", failure.name):
            document.warn(failure.line, f"the title `{failure.name}` yields no code, so it is {code}. Put words in it.")
        if code in criteria:
            document.warn(
                failure.line, f"`{failure.name}` repeats the code {code}, so the two are one status. Reword its title."
            )
        criteria.setdefault(code, []).append(failure.text.rstrip(".。"))
    criteria[OTHER] = [*criteria.pop(OTHER, []), ANY_OTHER_FAULT.criterion]
    return [Status(code, "; or: ".join(texts)) for code, texts in criteria.items()]


def _own_code(name: str) -> str:
    # A Japanese title often has its English name in brackets.
    in_brackets = re.search(r"[(（]([A-Za-z][A-Za-z0-9 _-]*)[)）]", name)
    return as_code(unbracketed(name)) or (as_code(in_brackets[1]) if in_brackets else "")


def _identity(failure: Failure) -> str:
    """What tells two titles apart. A threshold in brackets does not, so that it can move."""
    words = unbracketed(failure.name).strip()
    # `Success (false)` is no second description of a good result.
    if not words or as_code(words) == SUCCESS:
        words = failure.name
    return "".join(words.split()).casefold()


def _with_digest(code: str, identity: str) -> str:
    return f"{code}_{sha256(identity.encode())[:4].upper()}"
