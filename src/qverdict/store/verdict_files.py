"""runs/verdicts/: one file for each verdict, filed by figure, so that one look-up finds its verdicts in every run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

from qverdict.core.line_cache import LineCache
from qverdict.records.encoding import DamagedRecord
from qverdict.records.run import Plan, Subject
from qverdict.records.task_result import JudgedFigure
from qverdict.records.verdict import Verdict
from qverdict.store.record_paths import VERDICTS
from qverdict.store.run_files import Store


class VerdictFiles:
    """The verdicts under runs/verdicts/. Each folder is read once."""

    def __init__(self, store: Store, cache: Path) -> None:
        self._store, self._cache = store, cache
        self._read: dict[str, list[Verdict]] = {}
        self.damaged: list[str] = []

    def of_figure(self, figure: JudgedFigure) -> list[Verdict]:
        """The verdicts from every run that judged this figure."""
        return self.in_folder(figure_folder(figure)) if self._fan_out else []

    def figures_of(self, task: str) -> list[JudgedFigure]:
        """The figures of a task that have verdicts."""
        return [figure for figure in self._figures if figure.task == task]

    def figures(self) -> list[JudgedFigure]:
        return self._figures

    def every(self) -> list[Verdict]:
        return [verdict for folder in self._folders() for verdict in self.in_folder(folder)]

    def in_folder(self, folder: str) -> list[Verdict]:
        if folder not in self._read:
            self._read[folder] = self._read_folder(folder) if folder.split("/")[1] in self._fan_out else []
        return self._read[folder]

    def stamps(self) -> dict[str, str]:
        """A stamp for each folder, which changes when its verdicts do."""
        return {folder: self._store.files.folder_stamp(folder) for folder in self._folders()}

    def add(self, events: Sequence[tuple[Plan, Subject, Verdict]]) -> None:
        self._read.clear()
        for cached in ("_fan_out", "_figures"):
            vars(self).pop(cached, None)
        for plan in {plan.id: plan for plan, _, _ in events}.values():
            self._store.adopt(plan)
        for plan, subject, verdict in events:
            self._store.add_record(figure_folder(plan.judged(subject)), verdict)

    def _folders(self) -> list[str]:
        names = self._store.files.names
        return [f"{VERDICTS}/{group}/{name}" for group in names(VERDICTS) for name in names(f"{VERDICTS}/{group}")]

    @cached_property
    def _figures(self) -> list[JudgedFigure]:
        known = LineCache(self._cache, JudgedFigure)
        runs = cache(lambda: {folder.id: folder for folder in self._store.folders()})
        plan_in = lru_cache(maxsize=32)(self._store.plan)

        def figure_in(folder: str) -> JudgedFigure | None:
            for verdict in self.in_folder(folder):
                if verdict.figure:
                    return verdict.figure
                with suppress(DamagedRecord, KeyError, StopIteration):
                    plan = plan_in(runs()[verdict.run])
                    return plan.judged(next(subject for subject in plan.subjects if subject.key == verdict.target))
            return None

        return list(filter(None, (known.get(folder, partial(figure_in, folder)) for folder in self._folders())))

    def _read_folder(self, folder: str) -> list[Verdict]:
        verdicts = []
        for path in self._store.records_in(folder):
            try:
                verdicts.append(self._store.files.read_record(path, Verdict))
            except DamagedRecord as damage:
                self.damaged.append(str(damage))
        return verdicts

    @cached_property
    def _fan_out(self) -> set[str]:
        return set(self._store.files.names(VERDICTS))


def figure_folder(figure: JudgedFigure) -> str:
    key = figure.key
    return f"{VERDICTS}/{key[:2]}/{key}"
