"""The libraries of the `figures` extra: where they are, and how to install those that are not there."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from qverdict.core.errors import Refusal

# By module. The command names the libraries, since the clone that qverdict came from may be gone.
REQUIREMENTS = {
    "matplotlib": "matplotlib>=3.8",
    "playwright": "playwright>=1.49",
    "plotly": "plotly>=5.19",
    "pypdfium2": "pypdfium2>=4.30",
    "resvg_py": "resvg-py>=0.5",
}


class MissingExtra(Refusal):
    """Drawing needs something that is not installed. No other figure of that kind can be drawn either."""


def require(what: str, *modules: str) -> None:
    if all(map(find_spec, modules)):
        return
    # An environment that uv made has no pip.
    install = python_command("-m pip install") if find_spec("pip") else f"uv pip install --python {python_command()}"
    wanted = " ".join(f'"{requirement}"' for module, requirement in REQUIREMENTS.items() if not find_spec(module))
    raise MissingExtra(f"Drawing {what} needs the extra qverdict[figures]. Install it with: {install} {wanted}")


def python_command(arguments: str = "") -> str:
    """A command line for the Python that runs qverdict, which need not be the first on the PATH."""
    python = subprocess.list2cmdline([sys.executable]) if os.name == "nt" else shlex.quote(sys.executable)
    return f"{python} {arguments}".strip()


def folder_of(module: str) -> Path:
    """Found without importing it."""
    spec = find_spec(module)
    assert spec is not None
    return Path(str(spec.origin)).parent
