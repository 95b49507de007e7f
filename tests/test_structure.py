"""What docs/architecture.md promises of the source, beyond the layers that `make lint` checks."""

import ast
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

PROJECT = Path(__file__).parents[1]
SOURCES = sorted((PROJECT / "src/qverdict").rglob("*.py"))


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_no_two_modules_or_public_classes_share_a_name():
    assert repeated(path.name for path in SOURCES if path.name != "__init__.py") == []
    nodes = (node for path in SOURCES for node in ast.parse(path.read_text("utf-8")).body)
    assert repeated(node.name for node in nodes if isinstance(node, ast.ClassDef) and node.name[0] != "_") == []


def test_everything_that_the_architecture_names_exists():
    text = (PROJECT / "docs/architecture.md").read_text("utf-8")
    for path in re.findall(r"`([\w/]+\.py)`", text):
        assert (PROJECT / "src/qverdict" / path).is_file(), path
    steps = re.findall(r"^\| \d+ \| `([\w/]+)\.py` \| `([\w.]+)` \|", text, re.MULTILINE)
    assert len(steps) >= 10
    for path, name in steps:
        found = import_module(f"qverdict.{path.replace('/', '.')}")
        for part in name.split("."):
            found = getattr(found, part)


def test_importing_the_library_leaves_pillows_warnings_to_the_host():
    code = "import warnings, qverdict; qverdict.Lab; print([f for f in warnings.filters if 'PIL' in str(f)])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
