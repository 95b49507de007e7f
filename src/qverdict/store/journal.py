"""Holds each answer from the moment it arrives until its attempt is filed under runs/."""

import os
import secrets
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec
from filelock import BaseFileLock, FileLock, Timeout

from qverdict.records.encoding import decode_record
from qverdict.records.run import WHOLE_RUN, Answer, Attempt, Ending, PlannerTrace, Shard

_ANSWERS_PER_FILE = 600
# Longer than a reader, who takes the lock only to see whether it is free, ever holds it.
_LOCK_SECONDS = 5
# Those of this process. To learn from its lock that a journal is live means waiting for the lock in vain.
_BEING_WRITTEN: "WeakValueDictionary[Path, Journal]" = WeakValueDictionary()


class _End(msgspec.Struct):
    ending: Ending
    cause: str | None


class _LineKind(msgspec.Struct):
    """The keys that tell a journal's lines apart. An answer has neither."""

    ending: Ending | None = None
    type: str | None = None


class Journal:
    """The file that holds an attempt's answers while it runs.

    One line of JSON for the attempt, one for each answer, and one for its end. Its lock shows that it is live.
    """

    def __init__(self, folder: Path, shard: Shard, context_window: int | None) -> None:
        now = datetime.now(UTC)
        name = f"{now:%Y%m%dT%H%M%S}-{secrets.token_hex(6)}"
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{name}.jsonl"
        self._liveness = _lock_of(self.path)
        self._liveness.acquire(timeout=_LOCK_SECONDS)
        _BEING_WRITTEN[self.path] = self
        self._writing = threading.Lock()
        self._file = self.path.open("xb")
        self.append(
            Attempt(id=name, started_at=now, ended_at=now, ending="running", shard=shard, context_window=context_window)
        )

    def append(self, entry: Attempt | Answer | PlannerTrace | _End) -> None:
        line = msgspec.json.encode(entry) + b"\n"
        with self._writing:
            # A call that was in flight when the run stopped may still come back.
            if not self._file.closed:
                self._file.write(line)
                self._file.flush()

    @property
    def is_asked_to_stop(self) -> bool:
        return self.path.with_suffix(".stop").exists()

    def sync(self) -> None:
        """Forces the journal to disk. `append` survives a killed process, and this a power cut."""
        os.fsync(self._file.fileno())

    def end(self, ending: Ending, cause: str | None) -> None:
        # On a full disk the journal stays without an end, and so reads as interrupted.
        with suppress(OSError):
            self.append(_End(ending, cause))
        with self._writing, suppress(OSError):
            self._file.close()
        _BEING_WRITTEN.pop(self.path, None)
        self._liveness.release()


class Notepad:
    """Takes a journal's place for a run that is not to be stored. Its attempt stays in memory."""

    is_asked_to_stop = False

    def __init__(self) -> None:
        now = datetime.now(UTC)
        self.attempt = Attempt(
            id="", started_at=now, ended_at=now, ending="running", shard=WHOLE_RUN, context_window=None, answers=[]
        )

    def begin(self, context_window: int | None) -> "Notepad":
        self.attempt = msgspec.structs.replace(self.attempt, context_window=context_window)
        return self

    def append(self, entry: Answer | PlannerTrace) -> None:
        if isinstance(entry, Answer):
            self.attempt.answers.append(entry)

    def sync(self) -> None:
        """There is no disk to force it to."""

    def end(self, ending: Ending, cause: str | None) -> None:
        self.attempt = msgspec.structs.replace(self.attempt, ended_at=datetime.now(UTC), ending=ending, cause=cause)


AnswerLog = Journal | Notepad


def journal_paths(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".jsonl")]
    except FileNotFoundError:
        return []


def read_journal(path: Path) -> dict[str, Attempt]:
    """The attempt's parts, by the names of the files that they become."""
    is_live = _is_live(path)
    try:
        ended_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        # What follows the last line end is a write that a crash cut short.
        lines = path.read_bytes().split(b"\n")[:-1]
    except FileNotFoundError:
        return {}
    if not lines:
        return {}
    attempt = decode_record(lines[0], Attempt, str(path))
    end = _End("running", None) if is_live else _End("interrupted", "the process ended without warning")
    answers, plannings = [], []
    for line in lines[1:]:
        with suppress(msgspec.DecodeError):
            kind = msgspec.json.decode(line, type=_LineKind)
            if kind.ending:
                end = end if is_live else msgspec.json.decode(line, type=_End)
            elif kind.type:
                plannings.append(msgspec.json.decode(line, type=PlannerTrace))
            else:
                answers.append(msgspec.json.decode(line, type=Answer))
    attempt = msgspec.structs.replace(
        attempt, ended_at=max(ended_at, attempt.started_at), ending=end.ending, cause=end.cause
    )
    return {
        f"{attempt.id}-{number:03}.json": msgspec.structs.replace(
            attempt, answers=answers[at : at + _ANSWERS_PER_FILE], plannings=plannings[at : at + _ANSWERS_PER_FILE]
        )
        for number, at in enumerate(range(0, max(len(answers), len(plannings), 1), _ANSWERS_PER_FILE), 1)
    }


def ask_to_stop(path: Path) -> bool:
    """Whether its process is alive."""
    if is_live := _is_live(path):
        with suppress(FileNotFoundError):
            path.with_suffix(".stop").touch()
    return is_live


def discard_journal(path: Path) -> None:
    for suffix in (".jsonl", ".lock", ".stop"):
        path.with_suffix(suffix).unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


def _lock_of(path: Path) -> BaseFileLock:
    return FileLock(path.with_suffix(".lock"))


def _is_live(path: Path) -> bool:
    if path in _BEING_WRITTEN:
        return True
    try:
        with _lock_of(path).acquire(timeout=0.1, poll_interval=0.02):
            return False
    except Timeout:
        return True
    # Its process has just filed it.
    except FileNotFoundError:
        return False
