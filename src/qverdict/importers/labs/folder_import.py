"""Turns the experiments in a framework's data folders into task results."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.files import check_name_is_text, legible, read_text, unreadable
from qverdict.core.layout import CONFIG_FILE, RESULT_FILE, TASK_RESULTS
from qverdict.core.progress import Progress
from qverdict.core.targets import Target
from qverdict.core.validation import parse_json
from qverdict.core.wording import closest, counted, listed
from qverdict.drawing import MissingExtra
from qverdict.drawing.extra import require
from qverdict.importers.labs.data_folders import FRAMEWORKS, find_experiments
from qverdict.importers.labs.measurements import Experiment, Framework, NothingToJudge, SavedMeasurement
from qverdict.importers.labs.protocols import protocol_key, task_of
from qverdict.importers.labs.qibocal_reports import QIBOCAL
from qverdict.importers.labs.qualibrate_nodes import QUALIBRATE
from qverdict.importers.labs.saved_files import table_at
from qverdict.importers.labs.taken_experiments import (
    TakenResult,
    digest_of_experiment,
    is_whole,
    result_id,
    taken_results,
)
from qverdict.results.adding.new_results import choose_chip
from qverdict.results.adding.target_names import TargetFinder
from qverdict.results.portable_names import chip_folder_name, respelling_warnings, task_folder_name
from qverdict.results.result_folders import encode_result, figure_name, result_folder, staged
from qverdict.results.topology import load_topology
from qverdict.workspace.checkout import Workspace


@dataclass(frozen=True, kw_only=True)
class ImportedResult:
    """A result that this import wrote."""

    id: str
    task: str
    chip: str
    target: str
    status: str
    finished_at: datetime
    panel: str | None
    folder: str
    protocol: str
    source: str


@dataclass(frozen=True)
class LeftExperiment:
    """An experiment that did not come in, and why."""

    source: str
    problem: str


@dataclass
class FolderImport:
    """What an import of a framework's folders did."""

    framework: str
    results: list[ImportedResult] = field(default_factory=list)
    present: int = 0  # results that were there already
    skipped: list[LeftExperiment] = field(default_factory=list)  # still running, or with no figure
    failed: list[LeftExperiment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_folders(
    workspace: Workspace, name: str, folders: Sequence[Path], chip: str | None, progress: Progress
) -> FolderImport:
    """An experiment that is there already is not opened, so what the lab added to its results stays."""
    refuse_if_any([f"{path}: is not a folder. Name the data folder." for path in folders if not path.is_dir()])
    importer = _Importer(workspace, FRAMEWORKS[name], chip)
    experiments = [
        experiment
        for folder in folders
        for experiment in find_experiments(FRAMEWORKS[name], folder, importer.noting_problems)
    ]
    wanted = [experiment for experiment in experiments if not importer.is_taken(experiment)]
    for done, experiment in enumerate(wanted, 1):
        with importer.noting_problems(experiment.folder):
            importer.take(experiment)
        progress(done, len(wanted))
    return importer.finish()


class _Importer:
    def __init__(self, workspace: Workspace, framework: Framework, chip: str | None) -> None:
        self._workspace, self._framework = workspace, framework
        # Qibocal names the chip itself.
        self._chip = choose_chip(workspace, chip) if chip or framework is not QIBOCAL else ""
        self._imported = FolderImport(framework.name, warnings=respelling_warnings((chip, self._chip)))
        topology = load_topology(workspace, self._chip) if self._chip else None
        self._finder = TargetFinder(topology.positions if topology else (), self._chip)
        self._taken = taken_results(workspace.root)
        self._present: dict[str, list[TakenResult]] = {}
        self._written: set[str] = set()
        self._protocols: set[str] = set()
        self._guessed: list[str] = []
        self._unnamed: list[str] = []
        self._missing: MissingExtra | None = None

    @contextmanager
    def noting_problems(self, folder: Path) -> Iterator[None]:
        def left(problem: object) -> LeftExperiment:
            return LeftExperiment(legible(str(folder)), legible(str(problem)))

        try:
            yield
        except NothingToJudge as reason:
            self._imported.skipped.append(left(reason))
        except _Unwritable:
            raise
        except MissingExtra as missing:
            # One message does for all.
            self._missing = self._missing or missing
            self._imported.failed.append(left(self._missing))
        except Refusal as refusal:
            self._imported.failed.append(left(refusal))
        except OSError as error:
            self._imported.failed.append(left(unreadable(str(error.filename or folder), error)))
        except UnicodeError:
            self._imported.failed.append(left(f"{folder}: holds a name that is not UTF-8. Rename it."))

    def is_taken(self, experiment: Experiment) -> bool:
        digest = digest_of_experiment(self._framework.name, experiment.key)
        here = [result for result in self._taken.get(digest, ()) if self._chip in ("", result.chip)]
        if is_whole(here):
            self._present[digest] = here
        return digest in self._present

    def take(self, experiment: Experiment) -> None:
        """Checks all of an experiment before it writes any."""
        # It may be a copy of one that has just come in.
        digest = digest_of_experiment(self._framework.name, experiment.key)
        if digest in self._written:
            return
        check_name_is_text(experiment.folder.name)
        measurements = experiment.read()
        if self._is_on_another_chip(digest, measurements):
            return
        shown = [(each, figures) for each in measurements if (figures := _figures_of(each))]
        if not shown:
            raise NothingToJudge("has no figure")
        prepared = []
        for number, (measurement, figures) in enumerate(shown, 1):
            target = measurement.target or self._target_in_title(measurement, experiment.folder)
            record = self._record(measurement, target, result_id(target, digest, number, len(shown)), figures)
            record["imported_from"] = {
                "framework": self._framework.name,
                "experiment": experiment.key,
                "protocol": measurement.protocol,
            }
            prepared.append((record, encode_result(record, str(experiment.folder)), figures))
        earlier = {result.id for result in self._taken.get(digest, ()) if self._chip in ("", result.chip)}
        for record, encoded, figures in prepared:
            if record["id"] in earlier:
                self._imported.present += 1
            else:
                files = {name: image for name, (image, _) in zip(record["figures"], figures, strict=True)}
                self._write(record, files | {RESULT_FILE: encoded}, experiment.folder)
        self._written.add(digest)

    def finish(self) -> FolderImport:
        imported = self._imported
        imported.present += sum(map(len, self._present.values()))
        if self._missing and not imported.results and not imported.present:
            raise self._missing
        imported.skipped, imported.failed = (list(dict.fromkeys(each)) for each in (imported.skipped, imported.failed))
        imported.warnings += self._warnings()
        return imported

    def _is_on_another_chip(self, digest: str, measurements: list[SavedMeasurement]) -> bool:
        """One data folder outlives a chip. Two fridges may also name a folder alike, so the times must agree."""
        others = [result for result in self._taken.get(digest, ()) if self._chip not in ("", result.chip)]
        if is_whole(others) and (saved := others[0].archived_time or self._table(others[0]).get("finished_at")):
            with suppress(ValueError):
                # Quantify's time has the zone of whichever machine imported it.
                clock = datetime.fromisoformat(str(saved)).replace(tzinfo=None)
                if any(each.finished_at.replace(tzinfo=None) == clock for each in measurements):
                    self._present[digest] = others
        return digest in self._present

    def _table(self, result: TakenResult) -> dict[str, Any]:
        with suppress(Refusal):
            return table_at(parse_json(read_text(self._workspace.root / result.path, result.path), result.path))
        return {}

    def _target_in_title(self, measurement: SavedMeasurement, folder: Path) -> Target:
        named = self._finder.in_path(measurement.title) if measurement.title else None
        if not named:
            self._unnamed.append(folder.name)
            return Target.of_plot((measurement.title.strip() or measurement.protocol)[:60])
        if named.is_guess or named.or_coupling or named.target.is_coupling:
            self._guessed.append(f"{folder.name} ({named.target})")
        return named.target

    def _record(
        self, measurement: SavedMeasurement, target: Target, name: str, figures: list[tuple[bytes, bool]]
    ) -> dict[str, Any]:
        root = self._workspace.root
        # A platform may be named by a path, or with a colon.
        platform = re.sub(r"[^\w.-]+", "_", measurement.chip)[-limits.CHIP_NAME_CHARACTERS :].strip("_.-")
        chip = self._chip or (chip_folder_name(root, platform) if platform else choose_chip(self._workspace, None))
        names = [figure_name(number, image, name) for number, (image, _) in enumerate(figures, 1)]
        self._protocols.add(measurement.protocol)
        optional = {
            "judged_figure": names[0] if len(names) > 1 else None,
            "panel": measurement.title if any(shows_others for _, shows_others in figures) else None,
            "run_parameters": measurement.settings,
            # What a failed fit leaves is where it stopped, and no value to hold a model's reading against.
            "output_parameters": None if measurement.has_failed else measurement.fitted,
        }
        return {
            "id": name,
            "task": task_folder_name(root, chip, self._task_of(measurement.protocol)),
            "chip": chip,
            "target": target.key,
            "status": "failed" if measurement.has_failed else "completed",
            "finished_at": measurement.finished_at,
            "figures": names,
            **{key: value for key, value in optional.items() if value},
        }

    def _task_of(self, protocol: str) -> str:
        return task_of(protocol, self._workspace.config.protocols, self._framework.tasks)

    def _write(self, record: dict[str, Any], files: dict[str, bytes], source: Path) -> None:
        folder = result_folder(record["chip"], record["task"], record["id"])
        try:
            with staged(self._workspace.root, folder) as scratch:
                for name, data in files.items():
                    (scratch / name).write_bytes(data)
        except OSError as error:
            raise _Unwritable(
                f"{folder}: cannot be written ({error.strerror}). Check permissions and the disk, and import again."
            ) from error
        self._imported.results.append(
            ImportedResult(
                **{key: record[key] for key in ("id", "task", "chip", "target", "status", "finished_at")},
                panel=record.get("panel"),
                folder=folder,
                protocol=record["imported_from"]["protocol"],
                source=legible(str(source)),
            )
        )

    def _warnings(self) -> Iterator[str]:
        mend = f"change `target` in its {RESULT_FILE}."
        if self._guessed:
            yield f"The target of {listed(self._guessed)} is a guess. If one is wrong, {mend}"
        if self._unnamed:
            yield f"No qubit is named by {listed(self._unnamed)}, so each is a plot of its own. To name one, {mend}"
        if self._framework is QUALIBRATE and any(result.panel for result in self._imported.results):
            try:
                require("each qubit's panel apart", "matplotlib")
            except MissingExtra as missing:
                yield f"Figures of many qubits came in whole, each with its panel named. {missing}"
        present = [result for results in self._present.values() for result in results]
        if elsewhere := [result.chip for result in present if self._chip not in ("", result.chip)]:
            yield (
                f"{counted(len(elsewhere), 'result')} of these folders came in before, on the chip "
                f"{listed(sorted({*elsewhere}))}, and stay there. To move them, delete them and import again."
            )
        yield from self._about_the_table(present)

    def _about_the_table(self, present: list[TakenResult]) -> Iterator[str]:
        """Says where the lab's table of protocols has not done what it was meant to."""
        chosen = self._workspace.config.protocols
        unmapped = [name for name in sorted(self._protocols) if self._task_of(name) not in chosen.values()]
        unmapped = [name for name in unmapped if protocol_key(name) not in self._framework.tasks]
        for name in chosen:
            is_used = any(protocol_key(name) == protocol_key(other) for other in self._protocols)
            if not is_used and (meant := closest(name, unmapped, cutoff=0.9)):
                yield f"{CONFIG_FILE}, [protocols]: `{name}` is none of these protocols. Did you mean {meant}?"
        # Only a task that a protocol in the table would have had without it is read, and only one result of it.
        usual = {protocol_key(task_of(name, {}, self._framework.tasks)) for name in chosen}
        latest = {(result.chip, result.task): result for result in present}
        for result in (result for result in latest.values() if protocol_key(result.task) in usual):
            protocol = table_at(self._table(result), "imported_from").get("protocol")
            if isinstance(protocol, str) and (task := self._task_of(protocol)).casefold() != result.task.casefold():
                yield (
                    f"{TASK_RESULTS}/{result.chip}/{result.task} holds results of {protocol} from before "
                    f"{CONFIG_FILE} made it {task}. To move them, delete them and import again."
                )


class _Unwritable(Refusal):
    """A fault of the workspace, which every later experiment would meet too."""


def _figures_of(measurement: SavedMeasurement) -> list[tuple[bytes, bool]]:
    """As many as a prompt shows, each with whether it has other targets' panels."""
    loaded = ((view.load(), view.shows_others) for view in measurement.views())
    return list(islice(((image, shows_others) for image, shows_others in loaded if image), limits.FIGURES_PER_RESULT))
