"""What the released manual shows still works. A deliberate exception is in the changelog."""

import re
import shutil
import subprocess
import sys

import click

from qverdict.cli import main
from support.release import PROJECT

_EDITS_OF_THE_TEST = {
    # Its helpers reach into modules that have since moved.
    r"from (lab|qdash_server|review_lab) import": r"from support.\1 import",
    r"from test_qcaleval import": "from support.qcaleval_copy import",
    r"from test_site import": "from support.pages import",
    # It would turn on every entry of today's starter config, and the others name servers that are not the test's.
    r'(?s)(case \["\$EDITOR", "qverdict.toml"\]:\n +).*?(\n +case )': r"\1lab.configure()\2",
}
_GONE = {("try", "--prompt"): "`try` has no `--prompt`"}


def test_the_released_test_of_its_manual_passes_on_this_version(release, tmp_path):
    """It runs each page's commands and Python in order."""
    copy = tmp_path / "copy"
    shutil.copytree(release / "docs", copy / "docs")
    shutil.copy(release / "README.md", copy)
    shutil.copytree(PROJECT / "tests/support", copy / "tests/support")
    shutil.copy(PROJECT / "tests/conftest.py", copy / "tests")
    test = (release / "tests/test_manual.py").read_text("utf-8")
    for old, new in _EDITS_OF_THE_TEST.items():
        test, count = re.subn(old, new, test)
        assert count, old
    (copy / "tests/test_manual.py").write_text(test, "utf-8")
    options = ("-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'temp'}", "-k", "run_in_order")
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=copy, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "12 passed" in done.stdout


def test_every_released_command_and_option_is_still_there(release):
    reference, lacking = (release / "docs/commands.md").read_text("utf-8"), set()
    sections = re.findall(r"^##+ ([^\n]+)\n(.*?)(?=^##|\Z)", reference, re.DOTALL | re.MULTILINE)
    for name, text in sections:
        command = main
        for word in name.split():
            command = command.get_command(click.Context(command), word)
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        cells = " ".join(re.findall(r"^\| (`-.*?) \|", text, re.MULTILINE))
        lacking |= {(name, flag) for flag in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", cells) if flag not in flags}
    assert len(sections) == 48
    assert lacking == _GONE.keys()
    assert all(words in (PROJECT / "CHANGELOG.md").read_text("utf-8") for words in _GONE.values())
