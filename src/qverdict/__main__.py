"""The `qverdict` process. These savings change the whole interpreter, so they are not made for the Python API."""

import gc
import sys


def run() -> None:
    # Start-up and records make many objects and few cycles.
    gc.set_threshold(100_000)
    # httpx would import its own command line, and with it rich and Pygments. It expects that this may fail.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from qverdict.cli import main

    try:
        main(prog_name="qverdict")
    finally:
        # The collections at exit would only free what the system is about to.
        gc.freeze()


if __name__ == "__main__":
    run()
