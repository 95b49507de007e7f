"""Finds a framework's experiments in a data folder, opening as little as it can."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from qverdict.core.errors import Refusal
from qverdict.importers.labs.laboneq_workflows import LABONEQ
from qverdict.importers.labs.measurements import Experiment, Framework
from qverdict.importers.labs.qibocal_reports import QIBOCAL
from qverdict.importers.labs.qualibrate_nodes import QUALIBRATE
from qverdict.importers.labs.quantify_analyses import QUANTIFY

FRAMEWORKS = {framework.name: framework for framework in (QUALIBRATE, QUANTIFY, LABONEQ, QIBOCAL)}

# Catches what goes wrong with one folder, so that the walk goes on.
ProblemCatcher = Callable[[Path], AbstractContextManager[None]]


def find_experiments(framework: Framework, typed: Path, catching: ProblemCatcher) -> list[Experiment]:
    """Refuses a folder that has none."""
    # `.` and `..` do not say which experiment they are.
    top = typed.resolve() if {typed.name, typed.parent.name} & {"", ".."} else typed
    if found := list(_walk(framework, top, catching)):
        return [experiment for experiments in found for experiment in experiments]
    others = (each for each in FRAMEWORKS.values() if each is not framework)
    other = next((each for each in others if any(_walk(each, top, lambda _: suppress(Refusal, OSError)))), None)
    cure = f"It holds {other.title}'s: run `qverdict import {other.name}`." if other else "Name the data folder."
    raise Refusal(
        f"{typed}: holds no experiment of {framework.title}, which is a folder {framework.looks_like}. {cure}"
    )


def _walk(framework: Framework, top: Path, catching: ProblemCatcher) -> Iterator[list[Experiment]]:
    """What each experiment's folder holds, which is nothing for one that has a problem."""
    waiting, seen = [top], set()
    while waiting:
        folder = waiting.pop()
        found: list[Experiment] | None = []
        with catching(folder):
            found = framework.experiments_in(folder)
        if found is not None:
            yield found
        # Links are followed, since an archive is often on another disk, but not round in a circle.
        elif (real := os.path.realpath(folder)) not in seen:
            seen.add(real)
            with catching(folder), os.scandir(folder) as entries:
                names = [entry.name for entry in entries if entry.name[0] != "." and entry.is_dir()]
                waiting += (folder / name for name in sorted(names, reverse=True))
