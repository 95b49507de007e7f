"""Writes a task set's corpus, with every result in it computed by the engine."""

from pathlib import Path

import msgspec

from qverdict.programs.answers import fenced_program
from qverdict.programs.corpus import Answer, Corpus, Forms
from qverdict.programs.documents import check_writable, write_document
from qverdict.programs.jobs import Job
from qverdict.programs.layer import write_layer, write_request
from qverdict.programs.sandbox import Engine
from qverdict.programs.scores import Score
from qverdict.programs.tasks import check_references, load_tasks


def write_corpus(tasks: Path | None, out: Path) -> Corpus:
    task_set = load_tasks(tasks)
    check_writable(out, Corpus)
    with Engine() as engine:
        scores = check_references(task_set, engine)
    answers = [Answer(task.id, _forms(task.job, score)) for task, score in zip(task_set.tasks, scores, strict=True)]
    corpus = Corpus(task_set_sha256=task_set.sha256, answers=answers)
    write_document(out, corpus)
    return corpus


def _forms(job: Job, score: Score) -> Forms:
    # Compact, so that the count is of the form and not of its indentation.
    as_json = msgspec.json.encode(job).decode()
    return Forms(fenced_program(job.qasm), write_layer(job, score), write_request(job), as_json)
