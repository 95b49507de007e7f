"""What each form of a corpus costs in tokens, by models' own vocabularies."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from qverdict.errors import Refusal
from qverdict.hashing import sha256_of_json
from qverdict.models.tokens.vocabularies import load_vocabulary
from qverdict.programs.corpus import Corpus, Forms
from qverdict.programs.documents import Document, check_writable, read_document, write_document

FORMS = Forms.__struct_fields__


class FormCost(msgspec.Struct, frozen=True):
    total: int
    mean: float
    against_program: float | None  # the total over that of the program alone
    by_task: dict[str, int]


class VocabularyCosts(msgspec.Struct, frozen=True):
    file: str  # without its folder, so that a report is the same on every machine
    size: int
    forms: dict[str, FormCost]


class TokenReport(Document, kw_only=True, tag="qverdict.programs.tokens"):
    made_by = "qverdict programs tokens"

    command: str
    corpus_sha256: str
    answers: int
    vocabularies: dict[str, VocabularyCosts]


def count_corpus(path: Path, tokenizers: Sequence[str], out: Path) -> TokenReport:
    files = _named_files(tokenizers)
    corpus = read_document(path, Corpus)
    if len({answer.id for answer in corpus.answers}) < len(corpus.answers):
        raise Refusal(f"{path}: two answers have the same `id`. Make it again with `{Corpus.made_by}`.")
    check_writable(out, TokenReport)
    named = " ".join(f"--tokenizer {name}={file.name}" for name, file in files.items())
    report = TokenReport(
        command=f"{TokenReport.made_by} {path.name} {named} --out {out.name}",
        corpus_sha256=sha256_of_json(corpus),
        answers=len(corpus.answers),
        vocabularies={name: _costs(corpus, file) for name, file in files.items()},
    )
    write_document(out, report)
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
