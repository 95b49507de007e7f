"""A case: all that one review is about. It is built from a task result, the knowledge and the chip's other results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

import msgspec

from qverdict.ai_review.briefing import Briefing, ExpectedImage, read_briefing
from qverdict.core.errors import Refusal
from qverdict.core.files import read_text, subfolder_names
from qverdict.core.layout import TASK_RESULTS, TOPOLOGY_FILE
from qverdict.core.targets import Target
from qverdict.core.units import is_number
from qverdict.core.validation import expects, parse_json
from qverdict.figures import Picture
from qverdict.knowledge.sources import KnowledgeSource
from qverdict.records.task_result import ParameterTable, TaskResult
from qverdict.results.result_files import ResultFiles
from qverdict.results.result_folders import open_pictures
from qverdict.results.result_index import ResultHeading, ResultIndex
from qverdict.results.topology import load_topology

_Name = Annotated[str, expects("text", min_length=1, max_length=200)]
_ParametersByTarget = Annotated[dict[str, dict[str, Any]], expects('an object, such as {"5": {"t1": 105.3}}')]

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class ResultIdentifiers(msgspec.Struct, frozen=True):
    """The four names by which QDash, and so a snapshot, identifies a task result."""

    task_name: _Name
    chip_id: _Name
    qid: _Name
    task_id: _Name


class CaseContext(msgspec.Struct, frozen=True, kw_only=True):
    """The knowledge and the numbers that a review is given, under QDash's keys."""

    task_knowledge_prompt: Annotated[str, expects("the task's knowledge, as text")]
    chip_id: _Name
    qid: _Name
    qubit_params: ParameterTable = {}
    input_parameters: ParameterTable = {}
    output_parameters: ParameterTable = {}
    run_parameters: ParameterTable = {}
    metric_value: Annotated[float | None, expects("a number")] = None
    metric_unit: Annotated[str, expects("text")] = ""
    r2_value: Annotated[float | None, expects("a number")] = None
    recent_values: Annotated[list[float | None], expects("a list of numbers")] = []
    history_results: Annotated[list[dict[str, Any]], expects("a list of objects with `output_parameters`")] = []
    neighbor_qubit_params: _ParametersByTarget = {}
    coupling_params: _ParametersByTarget = {}
    # QDash writes none of the rest.
    status: _Name = "unknown"
    message: Annotated[str, expects("text")] = ""
    figure_only: Annotated[bool, expects("true or false")] = False  # no fit was reported, as opposed to a failed one


@dataclass(frozen=True)
class Case:
    """All that one review is about: a result, its context and its figures."""

    source: ResultIdentifiers
    context: CaseContext
    pictures: list[Picture]
    expected: list[ExpectedImage]
    warnings: list[str] = field(default_factory=list)
    context_files: list[str] = field(default_factory=list)  # the chip's other files that the context draws on


@dataclass(frozen=True)
class _Fitted:
    entry: dict[str, Any]
    path: str  # of the result that has it


class CaseBuilder:
    """Makes cases of task results. It reads each task's knowledge and each chip's results once."""

    def __init__(self, index: ResultIndex, knowledge: KnowledgeSource, most_expected_images: int) -> None:
        self._workspace = index.files.workspace
        self._briefing = cache(lambda task: read_briefing(task, knowledge.folders.get(task), most_expected_images))
        self._chip = cache(lambda name: _Chip(index, name))

    def case_of(self, result: TaskResult) -> Case:
        briefing, chip = self._briefing(result.task), self._chip(result.chip)
        pictures = open_pictures(ResultFiles(self._workspace), result)
        warnings = [*briefing.warnings, *chip.warnings]
        if len(pictures) < len(result.figures):
            warnings.append(f"{result.path}: only {len(pictures)} of its figures are sent.")
        read: set[str] = set()
        context = self._context(result, briefing, chip, warnings, read)
        source = ResultIdentifiers(result.task, result.chip, result.target.key, result.id)
        return Case(source, context, pictures, briefing.expected, warnings, sorted(read))

    def _context(
        self, result: TaskResult, briefing: Briefing, chip: "_Chip", warnings: list[str], read: set[str]
    ) -> CaseContext:
        """Adds to `read` the path of each file that gives the context something."""
        # The file has what a `TaskResult` leaves out: the inputs, and each fitted value's error.
        table = parse_json(read_text(self._workspace.root / result.path, result.path), result.path)
        written = {key.strip().lower(): value for key, value in table.items()}
        related, qubits = briefing.related, result.target.qubits
        neighbours = chip.neighbours(qubits, warnings) if related.of_neighbours else []
        couplings = chip.couplings(qubits) if related.of_couplings else []
        own = chip.values(result.target, result)
        history = chip.history(result)[: related.history]
        read.update(earlier.path for earlier in history)
        if neighbours:
            read.add(f"{TASK_RESULTS}/{result.chip}/{TOPOLOGY_FILE}")

        def entries(values: dict[str, _Fitted]) -> dict[str, Any]:
            read.update(value.path for value in values.values())
            return {name: value.entry for name, value in values.items()}

        def by_target(targets: Sequence[Target], names: Sequence[str]) -> dict[str, Any]:
            return {key: entries(values) for key, values in chip.named_values(targets, names, result).items()}

        if result.target.is_coupling:
            for qubit in qubits:
                own |= {f"{qubit} {name}": value for name, value in chip.values(qubit, result).items()}
        return CaseContext(
            task_knowledge_prompt=briefing.text,
            chip_id=result.chip,
            qid=result.target.key,
            qubit_params=entries(own),
            input_parameters=written.get("input_parameters") or {},
            output_parameters=_outputs(result, written.get("output_parameters") or {}),
            run_parameters=result.run_parameters,
            history_results=[
                {"task_id": earlier.id, "status": earlier.status, "output_parameters": _outputs(earlier, {})}
                for earlier in history
            ],
            neighbor_qubit_params=by_target(neighbours, related.of_neighbours),
            coupling_params=by_target(couplings, related.of_couplings),
            status=result.status,
            message=result.message,
            figure_only=result.status == "completed" and "output_parameters" not in written,
        )


class _Chip:
    def __init__(self, index: ResultIndex, name: str) -> None:
        workspace, self._index, self._name = index.files.workspace, index, name
        self._topology = cache(lambda: load_topology(workspace, name))
        self._oldest_first = cache(self._fitted_results_of)
        self.warnings: list[str] = []
        self._by_key: dict[str, list[ResultHeading]] = defaultdict(list)
        for task in subfolder_names(workspace.root / TASK_RESULTS / name):
            try:
                for heading in index.headings(name, task):
                    self._by_key[heading.target].append(heading)
            except Refusal as refusal:
                self.warnings.append(f"The context has no values from {task}. {refusal}")

    def _fitted_results_of(self, target: Target) -> list[TaskResult]:
        # A name may be spelt in several ways.
        results = self._index.open(each for key in self._by_key if Target(key) == target for each in self._by_key[key])
        return sorted((r for r in results if r.fitted and r.status in ("completed", "failed")), key=_recency)

    def history(self, result: TaskResult) -> list[TaskResult]:
        """The earlier results of the same task and target, newest first."""
        of_target = self._oldest_first(result.target)
        return [r for r in reversed(of_target) if r.task == result.task and _recency(r) < _recency(result)]

    def values(self, target: Target, reviewed: TaskResult, *, or_first_later: bool = False) -> dict[str, _Fitted]:
        """A target's fitted values when the reviewed result arrived. A later one could give the answer away."""
        values: dict[str, _Fitted] = {}
        for result in self._oldest_first(target):
            if result.status != "completed" or result.path == reviewed.path:
                continue
            is_later = _recency(result)[0] > reviewed.finished_at if reviewed.finished_at else False
            outputs = _outputs(result, {}).items()
            found = {name: _Fitted(entry, result.path) for name, entry in outputs if entry["value"] is not None}
            if not is_later:
                values |= found
            elif or_first_later:
                values = found | values
        return dict(sorted(values.items()))

    def named_values(
        self, targets: Sequence[Target], names: Sequence[str], reviewed: TaskResult
    ) -> dict[str, dict[str, _Fitted]]:
        wanted = {*names, *(f"qubit_{name}" for name in names)}
        found = {}
        for target in targets:
            # A sweep of the chip reaches some neighbours a moment later.
            values = self.values(target, reviewed, or_first_later=True)
            if named := {name: entry for name, entry in values.items() if name in wanted}:
                found[target.key] = named
        return found

    def neighbours(self, qubits: Sequence[Target], warnings: list[str]) -> list[Target]:
        if not (topology := self._topology()):
            warnings.append(
                f"The knowledge asks for neighbours, but there is no {TASK_RESULTS}/{self._name}/{TOPOLOGY_FILE} "
                "to name them."
            )
            return []
        found = {other for qubit in qubits for other in topology.neighbours(qubit)}
        return sorted(found - set(qubits))

    def couplings(self, qubits: Sequence[Target]) -> list[Target]:
        targets = {Target(key) for key in self._by_key}
        touching = (target for target in targets if target.is_coupling and set(target.qubits) & set(qubits))
        return sorted(fitted[0].target for fitted in map(self._oldest_first, touching) if fitted)


def _recency(result: TaskResult) -> tuple[datetime, int, str]:
    return result.finished_at or _LONG_AGO, len(result.id), result.id


def _outputs(result: TaskResult, written: dict[str, Any]) -> dict[str, Any]:
    outputs = {}
    for name, quantity in result.fitted.items():
        outputs[name] = {"value": quantity.value, "unit": quantity.unit}
        if isinstance(entry := written.get(name), dict) and is_number(entry.get("error")):
            outputs[name]["error"] = entry["error"]
    return outputs
