"""The `qverdict` process. These settings change the whole interpreter, so they are not made for the Python API."""

import gc
import sys
import warnings


def run() -> None:
    # Start-up and records make many objects and few cycles.
    gc.set_threshold(100_000)
    # httpx would import its own command line, and with it rich and Pygments. It expects that this may fail.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    # Pillow warns of too many pixels, which we refuse in clearer words, and of damaged EXIF tags, which do no harm.
    warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)")
    from qverdict.cli import main

    try:
        main(prog_name="qverdict")
    finally:
        # The collections at exit would only free what the system is about to.
        gc.freeze()


if __name__ == "__main__":
    run()
