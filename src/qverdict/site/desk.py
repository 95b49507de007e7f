"""Where `site serve` hands in the choices that its pages send."""

import secrets
import threading
import time
from pathlib import Path

from qverdict.history import History
from qverdict.site.review_facts import workspace_id
from qverdict.verdicts.page_choices import TakenIn, commit_subject, decode_review, take_in
from qverdict.workspace.checkout import Workspace


class ReviewDesk:
    """Keeps each choice in the record as it comes, and commits them together once the reviewer pauses."""

    def __init__(self, root: Path) -> None:
        self._root, self._workspace_id = root, workspace_id(Workspace(root), is_served=True)
        self.token = secrets.token_urlsafe(32)
        self._one_at_a_time = threading.Lock()
        self._not_committed: dict[str, None] = {}  # the reviewers
        self._last_choice = 0.0

    def session(self) -> dict[str, str | None]:
        reviewer = Workspace(self._root).git.user_name()
        return {"token": self.token, "workspace": self._workspace_id, "reviewer": reviewer}

    def take(self, body: bytes) -> TakenIn:
        review = decode_review(body, "The request")
        with self._one_at_a_time:
            history = History(Workspace(self._root))
            history.store.branch.check_can_record(and_push=False)
            taken = take_in(history, review)
            history.store.keep()
            if taken.is_new:
                self._not_committed[taken.reviewer] = None
                self._last_choice = time.monotonic()
        return taken

    def commit(self, *, after_pause: float = 0) -> None:
        with self._one_at_a_time:
            if self._not_committed and time.monotonic() - self._last_choice >= after_pause:
                reviewers, self._not_committed = list(self._not_committed), {}
                History(Workspace(self._root)).store.commit_records(commit_subject(reviewers))
