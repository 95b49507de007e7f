"""Stops a template that runs on, or that grows a value, without printing anything."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from qverdict import limits


class Runaway(BaseException):
    """Not an Exception, since Jinja swallows those while it folds constants."""


@contextmanager
def watched() -> Iterator[None]:
    """Jinja's sandbox bounds neither time nor memory, and a trace function works in any thread on any system."""
    deadline = time.thread_time() + limits.TEMPLATE_SECONDS

    def check(frame: FrameType, event: str, argument: Any) -> Any:
        if time.thread_time() > deadline:
            raise Runaway(f"it runs past the limit of {limits.TEMPLATE_SECONDS:g} s")
        for value in frame.f_locals.values():
            if type(value) in (str, bytes, list, tuple) and len(value) > limits.PROMPT_CHARACTERS:
                raise Runaway(f"it makes a value over the limit of {limits.PROMPT_CHARACTERS:,} characters")
        # Only the template's own code is followed line by line.
        return check if frame.f_code.co_filename == "<template>" else None

    debugger = sys.gettrace()
    sys.settrace(check)
    try:
        yield
    finally:
        sys.settrace(debugger)
