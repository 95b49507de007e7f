"""Today's labels, from the trusted side: a branch cannot improve its score by editing them."""

from functools import cache, cached_property

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import decode_text, read_bytes
from qverdict.core.hashing import sha256
from qverdict.core.layout import TASK_RESULTS
from qverdict.records.task_result import Figure, Label, TaskResult
from qverdict.results.result_folders import parse_result, read_result
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import TreeEntry


class TrustedLabels:
    """The labels in result.json, as the default branch has them today."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._hash_of = cache(self._hash)
        self._known: dict[str, tuple[Label | None, list[str]] | None] = {}

    def of_result(self, result: TaskResult) -> Label | None:
        return self._on_default_branch(result.path) if result.path in self._edited_on_a_branch else result.label

    def of_figure(self, result_path: str, figure: Figure, recorded: Label | None) -> Label | None:
        """A judged figure's label today. The recorded one stands if the result is gone or has lost the figure."""
        if result_path not in self._known:
            self._known[result_path] = self._label_and_figures(result_path)
        today = self._known[result_path]
        # The result may have come to judge another of its figures since.
        is_there = today and any(self._hash_of(path) == figure.source.partition(".")[0] for path in reversed(today[1]))
        return today[0] if today and is_there else recorded

    def overridden(self) -> list[str]:
        """The files for which the default branch's copy counts."""
        return list(self._edited_on_a_branch)

    def _label_and_figures(self, path: str) -> tuple[Label | None, list[str]] | None:
        try:
            result = read_result(self._workspace.root, path)
            return self.of_result(result), result.figures
        except Refusal:
            return None

    def _hash(self, path: str) -> str | None:
        try:
            return sha256(read_bytes(self._workspace.root / path, path, limits.FIGURE_BYTES))
        except Refusal:
            return None

    def _on_default_branch(self, path: str) -> Label | None:
        entry = self._edited_on_a_branch[path]
        return parse_result(decode_text(self._workspace.git.read(entry), path), path).label if entry else None

    @cached_property
    def _edited_on_a_branch(self) -> dict[str, TreeEntry | None]:
        """The default branch's copy of each tracked file that differs from it."""
        git, default = self._workspace.git, self._workspace.default_branch
        if not default.commit or self._workspace.branch_name() == default.name:
            return {}
        edited = git.changed_since(default.commit, TASK_RESULTS)
        trusted = {entry.path: entry for entry in git.entries(default.commit, TASK_RESULTS)} if edited else {}
        return {path: trusted.get(path) for path in edited}
