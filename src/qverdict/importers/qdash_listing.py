"""Asks QDash which results there are. The structs name the only fields that are read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import msgspec

from qverdict.errors import Refusal, listed, refuse_if_any, suggestion
from qverdict.importers.qdash_client import NotFound, QDash, segment
from qverdict.targets import parse_target, target_label, target_order, typed_target


class Chip(msgspec.Struct):
    chip_id: str
    topology_id: str | None = None


class Result(msgspec.Struct):
    """An entry of a chip's listing, or the reply about one result."""

    task_id: str | None = None
    task_name: str | None = None
    chip_id: str | None = None
    qid: str | None = None
    status: str | None = None
    message: str | None = None
    start_at: str | None = None
    end_at: str | None = None
    figure_path: list[str] | None = None
    run_parameters: dict[str, Any] | None = None
    input_parameters: dict[str, Any] | None = None
    output_parameters: dict[str, Any] | None = None


class _Chips(msgspec.Struct):
    chips: list[Chip]


class _Task(msgspec.Struct):
    name: str


class _Tasks(msgspec.Struct):
    tasks: list[_Task]


class _Listing(msgspec.Struct):
    result: dict[str, Result]


def parse_day(typed: str) -> date:
    """Year first is the only order that cannot be misread."""
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d{4})[/.-](\d\d?)[/.-](\d\d?)", typed.strip()):
        with suppress(ValueError):
            return date(*(int(number) for number in match.groups() if number))
    raise Refusal(f"--date {typed}: write a day with the year first, as in 2026-09-12.")


def find_chip(qdash: QDash, name: str) -> Chip:
    try:
        return qdash.json(f"/chips/{segment(name)}", Chip)
    except NotFound as error:
        known = [chip.chip_id for chip in qdash.json("/chips", _Chips).chips]
        raise Refusal(
            f"QDash has no chip {name}. {suggestion(name, known)} For a chip of another project, set QDASH_PROJECT_ID."
        ) from error


def last_results(qdash: QDash, chip: str, task: str, day: date | None) -> list[Result]:
    """The last result of each qubit and coupling: of all, or of one day."""
    view, query = ("history", {"date": f"{day:%Y%m%d}"}) if day else ("latest", {})
    results = []
    for kind in ("qubits", "couplings"):
        with suppress(NotFound):
            listing = qdash.json(f"/task-results/{kind}/{view}", _Listing, chip_id=chip, task=task, **query).result
            # A target with no result is listed too, with no id.
            results += [msgspec.structs.replace(found, qid=qid) for qid, found in listing.items() if found.task_id]
    if not results:
        known = [entry.name for entry in qdash.json("/tasks", _Tasks).tasks]
        cure = f"Check --chip{' and --date' if day else ''}." if task in known else suggestion(task, known)
        raise Refusal(f"QDash has no {task} result of {chip}{f' on {day}' if day else ''}. {cure}")
    return results


def named_result(qdash: QDash, chip: str, task: str, result_id: str) -> Result | str:
    """The result, or what is wrong with its name."""
    try:
        found = qdash.json(f"/tasks/{segment(result_id)}/result", Result)
    except NotFound:
        return f"--result {result_id}: QDash has no result with this task id. Copy the id again."
    if (found.task_name, found.chip_id or chip) != (task, chip):
        return f"--result {result_id}: is of {found.task_name} on {found.chip_id or chip}. Mend --task or --chip."
    return msgspec.structs.replace(found, task_id=found.task_id or result_id)


def only_targets(results: Sequence[Result], targets: Sequence[str]) -> list[Result]:
    from_qdash = [parse_target(result.qid or "") for result in results]
    refuse_if_any(
        [
            f"--target {typed}: QDash has no such result. Choose from: "
            f"{listed(map(target_label, sorted(filter(None, from_qdash), key=target_order)))}."
            for typed in targets
            if typed_target(typed) not in from_qdash
        ]
    )
    wanted = set(map(typed_target, targets))
    return [result for result, target in zip(results, from_qdash, strict=True) if not wanted or target in wanted]
