"""Makes a case of a task result, from the knowledge and the chip's other results."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from qverdict.ai_review.briefing import Briefing, read_briefing
from qverdict.ai_review.case import Case, Context, Identifiers
from qverdict.errors import Refusal
from qverdict.files import read_text, subfolders
from qverdict.knowledge.sources import Source
from qverdict.targets import PLOT, target_label, target_order
from qverdict.task_results.pictures import open_pictures
from qverdict.task_results.records import TaskResult, parse_json
from qverdict.task_results.selection import load_results
from qverdict.task_results.topology import TOPOLOGY_FILE, load_topology
from qverdict.units import is_number
from qverdict.workspace import TASK_RESULTS, Workspace

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class CaseBuilder:
    """Reads each task's knowledge and each chip's results once."""

    def __init__(self, workspace: Workspace, knowledge: Source, most_expected_images: int) -> None:
        self._workspace = workspace
        self._briefing = cache(lambda task: read_briefing(task, knowledge.folders.get(task), most_expected_images))
        self._chip = cache(lambda name: _Chip(workspace, name))

    def case_of(self, result: TaskResult) -> Case:
        briefing, chip = self._briefing(result.task), self._chip(result.chip)
        pictures = open_pictures(self._workspace.root, result)
        warnings = [*briefing.warnings, *chip.warnings]
        if len(pictures) < len(result.figures):
            warnings.append(f"{result.path}: only the last {len(pictures)} of its figures are sent.")
        context = self._context(result, briefing, chip, warnings)
        source = Identifiers(result.task, result.chip, result.target, result.id)
        return Case(source, context, pictures, briefing.expected, warnings)

    def _context(self, result: TaskResult, briefing: Briefing, chip: "_Chip", warnings: list[str]) -> Context:
        # The file has what a `TaskResult` leaves out: the inputs, and each fitted value's error.
        table = parse_json(read_text(self._workspace.root / result.path, result.path), result.path)
        written = {key.strip().lower(): value for key, value in table.items()}
        related, qubits = briefing.related, _qubits(result.target)
        neighbours = chip.neighbours(qubits, warnings) if related.of_neighbours else []
        couplings = chip.couplings(qubits) if related.of_couplings else []
        own = chip.values(result.target, result)
        if len(qubits) > 1:
            own |= {f"{target_label(q)} {name}": v for q in qubits for name, v in chip.values(q, result).items()}
        return Context(
            task_knowledge_prompt=briefing.text,
            chip_id=result.chip,
            qid=result.target,
            qubit_params=own,
            input_parameters=written.get("input_parameters") or {},
            output_parameters=_outputs(result, written.get("output_parameters") or {}),
            run_parameters=result.run_parameters,
            history_results=[
                {"task_id": earlier.id, "status": earlier.status, "output_parameters": _outputs(earlier, {})}
                for earlier in chip.history(result)[: related.history]
            ],
            neighbor_qubit_params=chip.named_values(neighbours, related.of_neighbours, result),
            coupling_params=chip.named_values(couplings, related.of_couplings, result),
            status=result.status,
            message=result.message,
            figure_only=result.status == "completed" and "output_parameters" not in written,
        )


class _Chip:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._name = name
        self._topology = cache(lambda: load_topology(workspace, name))
        self.warnings: list[str] = []
        results = []
        for task in subfolders(workspace.root / TASK_RESULTS / name):
            try:
                results += load_results(workspace, name, task.name)
            except Refusal as refusal:
                self.warnings.append(f"The context has no values from {task.name}. {refusal}")
        self._oldest_first: dict[str, list[TaskResult]] = {}
        for result in sorted(results, key=_recency):
            if result.fitted and result.status in ("completed", "failed"):
                self._oldest_first.setdefault(result.target, []).append(result)

    def history(self, result: TaskResult) -> list[TaskResult]:
        """Newest first."""
        of_target = self._oldest_first.get(result.target, [])
        return [r for r in reversed(of_target) if r.task == result.task and _recency(r) < _recency(result)]

    def values(self, target: str, reviewed: TaskResult, *, or_first_later: bool = False) -> dict[str, Any]:
        """As they stood when the reviewed result arrived: a later measurement could give the answer away."""
        values: dict[str, Any] = {}
        for result in self._oldest_first.get(target, []):
            if result.status != "completed" or result.path == reviewed.path:
                continue
            is_later = _recency(result)[0] > reviewed.finished_at if reviewed.finished_at else False
            found = {name: entry for name, entry in _outputs(result, {}).items() if entry["value"] is not None}
            if not is_later:
                values |= found
            elif or_first_later:
                values = found | values
        return dict(sorted(values.items()))

    def named_values(self, targets: Sequence[str], names: Sequence[str], reviewed: TaskResult) -> dict[str, Any]:
        wanted = {*names, *(f"qubit_{name}" for name in names)}
        found = {}
        for target in targets:
            # A sweep of the chip reaches some neighbours a moment later.
            values = self.values(target, reviewed, or_first_later=True)
            if named := {name: entry for name, entry in values.items() if name in wanted}:
                found[target] = named
        return found

    def neighbours(self, qubits: list[str], warnings: list[str]) -> list[str]:
        if not (topology := self._topology()):
            warnings.append(
                f"The knowledge asks for neighbours, but there is no {TASK_RESULTS}/{self._name}/{TOPOLOGY_FILE} "
                "to name them."
            )
            return []
        found = {str(other) for qubit in qubits for other in topology.neighbours(int(qubit))}
        return sorted(found - set(qubits), key=target_order)

    def couplings(self, qubits: list[str]) -> list[str]:
        touching = (t for t in self._oldest_first if "-" in t and set(_qubits(t)) & set(qubits))
        return sorted(touching, key=target_order)


def _qubits(target: str) -> list[str]:
    return [] if target.startswith(PLOT) else target.split("-")


def _recency(result: TaskResult) -> tuple[datetime, int, str]:
    return result.finished_at or _LONG_AGO, len(result.id), result.id


def _outputs(result: TaskResult, written: dict[str, Any]) -> dict[str, Any]:
    outputs = {}
    for name, quantity in result.fitted.items():
        outputs[name] = {"value": quantity.value, "unit": quantity.unit}
        if isinstance(entry := written.get(name), dict) and is_number(entry.get("error")):
            outputs[name]["error"] = entry["error"]
    return outputs
