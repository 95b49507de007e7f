"""What labels, verdicts, pull requests, notes and runs rest on. None of it may be missing from the checkout."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from posixpath import dirname

from qverdict.core.errors import refuse_if_any
from qverdict.history import History
from qverdict.records.note import Note
from qverdict.records.run import Plan
from qverdict.store.pull_links import linked_pulls, links_of
from qverdict.store.record_paths import object_path


@dataclass
class Foundations:
    """Some runs by id, results by folder, and objects by their paths under runs/."""

    runs: set[str] = field(default_factory=set)
    results: set[str] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)

    @classmethod
    def of_reviews(cls, history: History) -> "Foundations":
        """A verdict that was taken back counts too, since the record still holds it."""
        store, verdicts, labels = history.store, list(history.verdicts.every()), list(history.labels.every())
        refuse_if_any(history.damaged)
        linked = {link.run for pull in linked_pulls(store) for link in links_of(store, pull)}
        figures = [*(label.figure for label in labels), *history.verdicts.figures()]
        return cls({verdict.run for verdict in verdicts} | linked, {dirname(f.result_path) for f in figures})

    def add_files_of(self, records: Iterable[Plan | Note]) -> None:
        """A figure that was too large to store is read from its result."""
        for record in records:
            self.objects.update(map(object_path, record.object_names()))
            read = record.figures_by_result() if isinstance(record, Plan) else {record.result_path: record.figures}
            self.results.update(dirname(path) for path, its in read.items() if not all(f.is_stored for f in its))
