"""A corpus of each task's reference answer in four forms, and what each form costs in tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256_of_json
from qverdict.models.tokens.vocabularies import load_vocabulary
from qverdict.programs.findings import ProgramScore
from qverdict.programs.harness_files import HarnessFile, check_writable, read_harness_file, write_harness_file
from qverdict.programs.jobs import Job
from qverdict.programs.layer import fenced_program, write_layer, write_request


class AnswerForms(msgspec.Struct, frozen=True):
    """One reference answer, written in each of the four forms."""

    program: str  # alone, in a fenced block
    layer: str  # with every result and the seal
    request: str  # the layer with only its request
    job: str  # the same program and request, as JSON


class CorpusAnswer(msgspec.Struct, frozen=True):
    """One task's entry in a corpus."""

    id: str
    forms: AnswerForms


class Corpus(HarnessFile, kw_only=True, tag="qverdict.programs.corpus"):
    """The file that `programs corpus` writes."""

    made_by = "qverdict programs corpus"

    task_set_sha256: str
    answers: Annotated[list[CorpusAnswer], msgspec.Meta(min_length=1)]


def write_corpus(tasks: Path | None, out: Path) -> Corpus:
    # Only writing a corpus needs the `programs` extra. Counting its tokens does not.
    from qverdict.programs.sandbox import Engine
    from qverdict.programs.task_sets import check_references, load_tasks

    task_set = load_tasks(tasks)
    check_writable(out, Corpus)
    with Engine() as engine:
        scores = check_references(task_set, engine)
    answers = [
        CorpusAnswer(task.id, _forms(task.job, score)) for task, score in zip(task_set.tasks, scores, strict=True)
    ]
    corpus = Corpus(task_set_sha256=task_set.sha256, answers=answers)
    _check_size(corpus, f"The corpus of {task_set.name}")
    write_harness_file(out, corpus)
    return corpus


def _check_size(corpus: Corpus, shown_as: str) -> None:
    """Counting takes up to two seconds and 400 MB for each megabyte of an answer."""
    sizes = {answer.id: len(msgspec.json.encode(answer)) for answer in corpus.answers}
    if len(sizes) > limits.CORPUS_ANSWERS or sum(sizes.values()) > limits.CORPUS_TEXT_BYTES:
        raise Refusal(
            f"{shown_as}: is over the limit of {limits.CORPUS_ANSWERS:,} answers or "
            f"{limits.megabytes(limits.CORPUS_TEXT_BYTES)}. Split the task set."
        )
    for name, size in sizes.items():
        if size > limits.CORPUS_ANSWER_BYTES:
            raise Refusal(
                f"{shown_as}: the answer {name[:64]} is over the limit of "
                f"{limits.megabytes(limits.CORPUS_ANSWER_BYTES)}. Give its task fewer `shots`."
            )


def _forms(job: Job, score: ProgramScore) -> AnswerForms:
    # Compact, so that the count is of the form and not of its indentation.
    as_json = msgspec.json.encode(job).decode()
    return AnswerForms(fenced_program(job.qasm), write_layer(job, score), write_request(job), as_json)


FORMS = AnswerForms.__struct_fields__


class FormCost(msgspec.Struct, frozen=True):
    """The tokens that one form of the answers takes."""

    total: int
    mean: float
    against_program: float | None  # the total over that of the program alone
    by_task: dict[str, int]


class VocabularyCosts(msgspec.Struct, frozen=True):
    """What each form costs in one vocabulary."""

    file: str  # without its folder, so that a report is the same on every machine
    size: int
    forms: dict[str, FormCost]


class TokenReport(HarnessFile, kw_only=True, tag="qverdict.programs.tokens"):
    """The file that `programs tokens` writes."""

    made_by = "qverdict programs tokens"

    command: str
    corpus_sha256: str
    answers: int
    vocabularies: dict[str, VocabularyCosts]


def count_corpus(path: Path, tokenizers: Sequence[str], out: Path) -> TokenReport:
    files = _named_files(tokenizers)
    corpus = read_harness_file(path, Corpus)
    if len({answer.id for answer in corpus.answers}) < len(corpus.answers):
        raise Refusal(f"{path}: two answers have the same `id`. Make it again with `{Corpus.made_by}`.")
    _check_size(corpus, str(path))
    check_writable(out, TokenReport)
    named = " ".join(f"--tokenizer {name}={file.name}" for name, file in files.items())
    report = TokenReport(
        command=f"{TokenReport.made_by} {path.name} {named} --out {out.name}",
        corpus_sha256=sha256_of_json(corpus),
        answers=len(corpus.answers),
        vocabularies={name: _costs(corpus, file) for name, file in files.items()},
    )
    write_harness_file(out, report)
    return report


def _named_files(tokenizers: Sequence[str]) -> dict[str, Path]:
    files = {}
    for typed in tokenizers:
        name, _, file = typed.partition("=")
        if not name or not file:
            raise Refusal(f"--tokenizer {typed}: write it as NAME=FILE, such as qwen=qwen/tokenizer.json.")
        if name in files:
            raise Refusal(f"--tokenizer: the name {name} is used twice. Give each vocabulary its own.")
        # A shell leaves a `~` after `=` as it is.
        files[name] = Path(file).expanduser() if file.startswith(("~/", "~\\")) else Path(file)
    return files


def _costs(corpus: Corpus, file: Path) -> VocabularyCosts:
    vocabulary = load_vocabulary(file)
    counts = {
        form: {answer.id: vocabulary.count(getattr(answer.forms, form)) for answer in corpus.answers} for form in FORMS
    }
    totals = {form: sum(by_task.values()) for form, by_task in counts.items()}
    forms = {
        form: FormCost(
            total,
            round(total / len(corpus.answers), 2),
            round(total / totals["program"], 3) if totals["program"] else None,
            counts[form],
        )
        for form, total in totals.items()
    }
    return VocabularyCosts(file.name, vocabulary.size, forms)
