"""Checks the qverdict that is installed beside this Python. `.ci/installs` runs it in a scratch folder."""

import json
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.model_server import ModelServer

NOT_IN_THE_CORE = ("qiskit", "openqasm", "pyarrow", "scipy", "matplotlib", "plotly", "pytest", "hypothesis")


def qverdict(folder, *arguments):
    command = [Path(sys.executable).with_name("qverdict"), *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, f"qverdict {' '.join(arguments)} exited with {done.returncode}:\n{done.stderr}"
    return json.loads(done.stdout)


def use():
    names = sorted(distribution.name.lower() for distribution in metadata.distributions())
    unwanted = [name for name in names if name.startswith(NOT_IN_THE_CORE)]
    assert not unwanted, f"the core install brings {unwanted}"

    assert "13 fixed and 0 broke" in qverdict(".", "demo", "demo")["headline"]
    qverdict(".", "init", "lab")
    Path("plots").mkdir()
    for qubit in ("00", "01"):
        shutil.copy(f"demo/task_results/simulated-16Q/CheckT1/t1-q{qubit}/figure.png", f"plots/Q{qubit}.png")
    qverdict("lab", "add", "../plots", "--task", "CheckT1")
    with ModelServer() as server:
        entry = f'[[models]]\nname = "lab"\nprovider = "openai-compatible"\nbase_url = "{server.url}"\nmodel = "m"\n'
        Path("lab/qverdict.toml").write_text(entry, "utf-8")
        run = qverdict("lab", "evaluate", "CheckT1", "--yes")
    assert run["totals"]["complete"] == 2
    assert run["id"] in Path(qverdict("lab", "site", "build")["index"]).with_name("runs.html").read_text("utf-8")
    print(f"demo, init, add, evaluate and site build work, with {len(names)} packages installed")


def bounds():
    """A bound that the resolver had to pass over has not been tested."""
    for requirement in map(Requirement, metadata.requires("qverdict")):
        if not requirement.marker:
            (lowest,) = (Version(part.version) for part in requirement.specifier if part.operator == ">=")
            found = Version(metadata.version(requirement.name))
            assert found == lowest, f"{requirement.name} is {found}, not {lowest}. Raise its bound in pyproject.toml."


{"use": use, "bounds": bounds}[sys.argv[1]]()
