"""Tells from a server's count of tokens whether it read the whole prompt.

A low count has two causes. The server cut the prompt, or it counts only what it had not cached. The same prompt behind
a line that no cache holds tells them apart.
"""

import secrets
import threading
from collections.abc import Callable
from dataclasses import replace

import msgspec

from qverdict.models.exchange import CallFailed, CannotContinue, Request
from qverdict.models.tokens.estimates import Estimate
from qverdict.records.run import Reply

# How far from a window's size the count of a prompt that was cut to it may be.
_EDGE = 8
_USUAL_WINDOWS = [2**power for power in range(10, 21)]
# A cut leaves at least about half of the window.
_LEAST_LEFT_BY_A_CUT = 0.4
_NEARLY_AS_LONG = 1.25
_MARK_TOKENS = 16


def past_the_cache(request: Request) -> Request:
    """The same request, with an opening that no server has seen."""
    # Digits, since every number of one length takes about as many tokens.
    mark = f"{secrets.randbelow(10**9):09}\n"
    if request.system:
        return replace(request, system=mark + request.system)
    first, *rest = request.turns
    return replace(request, turns=[replace(first, parts=[mark, *first.parts]), *rest])


def is_counted_short(reply: Reply, estimate: Estimate, window: int | None) -> bool:
    """Whether a reply's count is that of a cut prompt, with nothing known that explains it."""
    count = reply.input_tokens
    if not count or reply.is_prompt_whole or (reply.counts_next_to_nothing and not estimate.is_by_vocabulary):
        return False
    fills_the_window = window is not None and 0 <= window - count <= _EDGE
    is_at_an_edge = count < estimate.least and any(abs(count - size) <= _EDGE for size in _USUAL_WINDOWS)
    return count < estimate.lowest_count or fills_the_window or is_at_an_edge


class PromptCounts:
    """What one server's counts have shown, so that it is seldom asked twice."""

    def __init__(self) -> None:
        self._recounting = threading.Lock()
        self._highest_count = 0
        # Sizes of prompts, in estimated tokens.
        self._longest_counted = self._longest_recounted = 0
        self._shortest_cut = float("inf")

    def checked(self, reply: Reply, estimate: Estimate, window: int | None, ask_again: Callable[[], Reply]) -> Reply:
        """The reply, with what its count shows. `ask_again` sends its request `past_the_cache`."""
        if not is_counted_short(reply, estimate, window):
            self._note_whole(reply, estimate)
            return reply
        with self._recounting:
            if self._must_be_cached(reply, estimate):
                return msgspec.structs.replace(reply, is_prompt_whole=True)
            if estimate.likely >= self._shortest_cut:
                return msgspec.structs.replace(reply, is_prompt_cut=True)
            return self._recounted(reply, estimate, window, ask_again)

    def _note_whole(self, reply: Reply, estimate: Estimate) -> None:
        if reply.input_tokens and not reply.counts_next_to_nothing:
            self._highest_count = max(self._highest_count, reply.input_tokens)
            self._longest_counted = max(self._longest_counted, estimate.likely)

    def _must_be_cached(self, reply: Reply, estimate: Estimate) -> bool:
        if estimate.likely <= self._longest_recounted:
            return True
        # With a vocabulary the count may also show a dropped image, which no window explains.
        return (
            not estimate.is_by_vocabulary
            and estimate.likely <= _NEARLY_AS_LONG * self._longest_counted
            and (reply.input_tokens or 0) < _LEAST_LEFT_BY_A_CUT * self._highest_count
        )

    def _recounted(self, reply: Reply, estimate: Estimate, window: int | None, ask_again: Callable[[], Reply]) -> Reply:
        try:
            again = ask_again()
        except CannotContinue:
            raise
        except CallFailed:
            return msgspec.structs.replace(reply, is_prompt_cut=True)
        count = reply.input_tokens or 0
        growth = (again.input_tokens or 0) - count
        if growth > _MARK_TOKENS:
            is_whole = not is_counted_short(again, estimate, window)
        else:
            # No cache was at work. A count that was only near a window's size by chance grows with the prompt.
            is_whole = growth > 0 and count >= estimate.lowest_count
        if is_whole:
            self._note_whole(again, estimate)
            self._longest_recounted = estimate.likely
        else:
            self._shortest_cut = estimate.likely
        return msgspec.structs.replace(
            reply, is_prompt_whole=is_whole, is_prompt_cut=not is_whole, recounted_tokens=again.input_tokens
        )
