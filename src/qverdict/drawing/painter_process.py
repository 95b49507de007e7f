"""The process that draws: one order on each line of its input, and one reply on each line of its output."""

import faulthandler
import os
import sys
from contextlib import ExitStack
from functools import cache

import msgspec

from qverdict.core import limits
from qverdict.drawing.extra import MissingExtra
from qverdict.drawing.orders import DrawingOrder, DrawnPages, Undrawable
from qverdict.drawing.plotly_browser import PlotlyBrowser
from qverdict.drawing.vectors import draw_pdf, draw_svg


def serve() -> None:
    with os.fdopen(os.dup(1), "wb") as replies, ExitStack() as closing:
        # What a library prints must not be taken for a reply.
        os.dup2(2, 1)
        browser = cache(lambda: PlotlyBrowser(closing))
        for line in sys.stdin.buffer:
            order = msgspec.json.decode(line, type=DrawingOrder)
            try:
                if order.kind == "plotly":
                    opened = browser()
                    _end_after(order.seconds)
                    drawn = DrawnPages([opened.draw(order.data)])
                else:
                    _cap_memory()
                    _end_after(order.seconds)
                    is_svg = order.kind == "svg"
                    drawn = DrawnPages([draw_svg(order.data)] if is_svg else draw_pdf(order.data, order.most_pages))
            except (Undrawable, MissingExtra) as error:
                drawn = DrawnPages(problem=str(error), is_browser_missing=isinstance(error, MissingExtra))
            faulthandler.cancel_dump_traceback_later()
            replies.write(msgspec.json.encode(drawn) + b"\n")
            replies.flush()


def _end_after(seconds: float) -> None:
    """This timer fires even while native code holds the interpreter, and after qverdict itself was killed."""
    faulthandler.dump_traceback_later(seconds, exit=True)


def _cap_memory() -> None:
    if sys.platform == "linux":
        import resource

        caps = (limits.DRAWING_BYTES, *resource.getrlimit(resource.RLIMIT_DATA))
        most = min(cap for cap in caps if cap != resource.RLIM_INFINITY)
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    serve()
