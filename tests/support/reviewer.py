"""What a reviewer does on the site, and the server that saves it."""

import re
import signal
from contextlib import contextmanager

from playwright.sync_api import expect


def built(lab, pattern):
    lab.run("site", "build")
    (path,) = (lab.root / "_site").glob(pattern)
    return path.as_uri()


def save_file(page, lab, name="Ada Å"):
    page.locator("#qv-open-basket").click()
    page.get_by_label("Your name").fill(name)
    with page.expect_download() as started:
        page.get_by_role("button", name="Save a file").click()
    path = lab.root.parent / f"{len(list(lab.root.parent.iterdir()))}-{started.value.suggested_filename}"
    started.value.save_as(path)
    page.get_by_role("button", name="Close").click()
    return path


def is_saved(page, name="Test"):
    expect(page.locator("#qv-open-basket")).to_have_text(f"Saved as {name}", timeout=60_000)


@contextmanager
def served(lab):
    with lab.start("site", "serve", "--port", "0") as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()


def labels_of(lab):
    return {result["id"]: result["label"] and result["label"]["status"] for result in lab.json("results")}
