"""Copies a task's results, with their figures and the chip's topology, out of QDash."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import yaml

from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import write_whole
from qverdict.core.layout import RESULT_FILE, TASK_RESULTS
from qverdict.core.progress import Progress
from qverdict.importers.qdash_client import (
    CONCURRENCY,
    NotInQDash,
    QDashClient,
    QDashResult,
    QDashUnusable,
    find_chip,
    last_results,
    named_result,
    only_targets,
    parse_day,
    segment,
)
from qverdict.records.task_result import UNFINISHED, TaskResult
from qverdict.results.archived_results import archived_in
from qverdict.results.portable_names import chip_folder_name, folder_name_of_id, respelling_warnings, task_folder_name
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import (
    editing,
    encode_result,
    figure_name,
    is_in_qdash_order,
    result_folder,
    staged,
)
from qverdict.results.result_index import load_results
from qverdict.workspace.checkout import Workspace

PullState = Literal["new", "present", "unfinished", "failed"]

_PARAMETER_KEYS = ("value", "error", "unit", "value_type")


@dataclass(frozen=True)
class QDashQuery:
    """Which results `import qdash` is to copy."""

    chip: str
    task: str
    day: str | None = None
    results: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class PulledResult:
    """What became of one of QDash's results."""

    id: str
    target: str | None
    state: PullState
    folder: str | None = None
    problem: str | None = None


@dataclass
class QDashImport:
    """What `import qdash` did."""

    task: str
    chip: str
    results: list[PulledResult] = field(default_factory=list)
    upgraded: list[str] = field(default_factory=list)  # ids of earlier imports that now judge their first figure
    topology: str | None = None  # its path, if this import wrote it
    stopped: str | None = None  # why the later results were not fetched
    warnings: list[str] = field(default_factory=list)

    def count(self, state: PullState) -> int:
        return sum(result.state == state for result in self.results)


class _Topology(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: str | None = None
    name: str | None = None
    grid_size: int | None = None
    num_qubits: int | None = None
    layout_type: str | None = None
    direction_convention: str | None = None
    mux: dict[str, Any] | None = None
    visualization: dict[str, Any] | None = None
    qubits: dict[int, dict[str, Any]]  # the API has the keys as text, and the file as numbers
    couplings: list[list[int]] | None = None


class _TopologyReply(msgspec.Struct):
    data: _Topology


def import_qdash(workspace: Workspace, wanted: QDashQuery, progress: Progress) -> QDashImport:
    """A result that is there already is not fetched again, so what the lab added to it stays."""
    chip_name = chip_folder_name(workspace.root, wanted.chip)
    imported = QDashImport(task_folder_name(workspace.root, chip_name, wanted.task), chip_name)
    imported.warnings += respelling_warnings((wanted.chip, imported.chip), (wanted.task, imported.task))
    if wanted.day and wanted.results:
        raise Refusal("Choose one of --date and --result.")
    day = parse_day(wanted.day) if wanted.day else None
    files = ResultFiles(workspace)
    present = {result.id: result for result in load_results(files, imported.chip, imported.task)}
    with closing(QDashClient()) as qdash, _pool() as pool:
        chip = find_chip(qdash, wanted.chip)
        named = list(pool.map(partial(named_result, qdash, wanted.chip, wanted.task), wanted.results))
        refuse_if_any([problem for problem in named if isinstance(problem, str)])
        found = [result for result in named if isinstance(result, QDashResult)]
        found = only_targets(found or last_results(qdash, wanted.chip, wanted.task, day), wanted.targets)
        distinct = {result.task_id: result for result in found}.values()

        puller = _Puller(files, qdash, imported, present, archived_in(workspace.root, imported.chip, imported.task))
        for pulled in pool.map(puller.pull, distinct):
            imported.results.append(pulled)
            progress(len(imported.results), len(distinct))
        if imported.stopped and not imported.count("new"):
            raise Refusal(imported.stopped)
        if chip.topology_id and not imported.stopped:
            puller.pull_topology(chip.topology_id)
    for result in filter(is_in_qdash_order, present.values()):
        with editing(workspace.root, result) as table:
            table["judged_figure"] = result.figures[0].removeprefix(f"{result.folder}/")
        imported.upgraded.append(result.id)
    return imported


@contextmanager
def _pool() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(CONCURRENCY)
    try:
        yield pool
    finally:
        # Ctrl-C waits only for the results in flight.
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _Puller:
    files: ResultFiles
    qdash: QDashClient
    imported: QDashImport
    present: dict[str, TaskResult]
    archived: Collection[str]  # the names of their folders

    def pull(self, result: QDashResult) -> PulledResult:
        result_id, root = str(result.task_id), self.files.workspace.root
        outcome = partial(PulledResult, result_id, result.target_key)
        here = self.present.get(result_id)
        if here and all(map(self.files.is_file, here.figures)):
            return outcome("present", here.folder)
        if folder_name_of_id(result_id) in self.archived:
            return outcome("present")
        # It would count as its target's latest result for ever.
        if result.status in UNFINISHED:
            return outcome("unfinished", problem=f"it is still {result.status}")
        if self.imported.stopped:
            return outcome("failed")
        folder = here.folder if here else result_folder(self.imported.chip, self.imported.task, result_id)
        try:
            if not here and (root / folder / RESULT_FILE).exists():
                raise Refusal(f"{folder} holds another result. Rename that folder.")
            with staged(root, folder) as scratch:
                names = [self._fetch(path, number, scratch) for number, path in enumerate(result.figure_path or (), 1)]
                if not here:
                    (scratch / RESULT_FILE).write_bytes(encode_result(self._record(result, names), "QDash's record"))
                elif set(here.figures) != {f"{folder}/{name}" for name in names}:
                    raise Refusal(f"{here.path} names a missing figure that is not QDash's. Mend its `figures`.")
        except QDashUnusable as error:
            self.imported.stopped = str(error)
        except OSError as error:
            self.imported.stopped = f"{folder}: cannot be written ({error.strerror}). Check permissions and the disk."
        except Refusal as refusal:
            return outcome("failed", problem=self.qdash.redact(str(refusal)))
        else:
            return outcome("new", folder)
        return outcome("failed")

    def pull_topology(self, name: str) -> None:
        path = f"{TASK_RESULTS}/{self.imported.chip}/topology.yaml"
        if (self.files.workspace.root / path).exists():
            return
        try:
            topology = msgspec.to_builtins(self.qdash.json(f"/topology/{segment(name)}", _TopologyReply).data)
        except Refusal as refusal:
            cause = "QDash does not have it." if isinstance(refusal, NotInQDash) else refusal
            self.imported.warnings.append(f"The topology {name} was not imported. {cause}")
            return
        text = yaml.safe_dump(topology, sort_keys=False, default_flow_style=None, allow_unicode=True)
        write_whole(self.files.workspace.root / path, text.encode())
        self.imported.topology = path

    def _fetch(self, path: str, number: int, folder: Path) -> str:
        """Writes a figure into the folder, and gives its name there."""
        try:
            with self.qdash.figure(path) as data:
                name = figure_name(number, data, f"the figure {path}")
                (folder / name).write_bytes(data)
            return name
        except NotInQDash as error:
            raise Refusal(f"the figure {path} is missing on QDash's server. Restore it there.") from error

    def _record(self, result: QDashResult, figures: list[str]) -> dict[str, Any]:
        optional = {
            # QDash hands its evaluator the first.
            "judged_figure": figures[0] if len(figures) > 1 else None,
            "status": result.status,
            "finished_at": result.end_at or result.start_at,
            "message": self.qdash.redact(result.message or ""),
            "run_parameters": _trimmed(result.run_parameters),
            "input_parameters": _trimmed(result.input_parameters),
            "output_parameters": _trimmed(result.output_parameters),
        }
        return {
            "id": result.task_id,
            "task": self.imported.task,
            "chip": self.imported.chip,
            "target": result.target_key or result.qid,
            "figures": figures,
            **{key: value for key, value in optional.items() if value},
        }


def _trimmed(parameters: dict[str, Any] | None) -> dict[str, Any]:
    def trimmed(entry: dict[str, Any]) -> dict[str, Any]:
        return {key: entry[key] for key in _PARAMETER_KEYS if entry.get(key) not in (None, "")}

    return {name: trimmed(entry) if isinstance(entry, dict) else entry for name, entry in (parameters or {}).items()}
