"""`cancel`: stops a run's unfinished evaluations, and keeps what has arrived."""

import time

from qverdict.errors import Unfinished
from qverdict.history import History
from qverdict.store.records import Shard, StoredRun

_PATIENCE_SECONDS = 20


def cancel_run(history: History, name: str, *, push: bool) -> StoredRun:
    store = history.store
    folder = store.find(name)
    store.branch.check_can_commit(and_push=push)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while store.ask_to_stop(folder):
        if time.monotonic() > deadline:
            raise Unfinished(
                f"The process that works on run {folder.id} was asked to stop, but has not. Stop it yourself."
            )
        time.sleep(0.1)
    run = store.load(folder)
    # A plan that nobody is working on here, or whose process died.
    if history.report(run, check_figures=False).state in ("pending", "interrupted"):
        store.begin_attempt(run.plan, Shard(), None).end("cancelled", None)
    store.commit([run.plan])
    if push:
        store.push()
    return store.load(folder)
