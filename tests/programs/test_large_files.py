"""The harness's own files, at their limits."""

import json
import os

from qverdict.core import limits
from support.gguf_files import small_gguf

COUNT = ("programs", "tokens", "corpus.json", "--tokenizer", "small=small.gguf", "--out", "tokens.json")
WRITE = ("programs", "corpus", "--tasks", "tasks.yaml", "--out", "corpus.json")


def write_corpus(lab, texts):
    answers = [
        {"id": str(number), "forms": {"program": text, "layer": "", "request": "", "job": ""}}
        for number, text in enumerate(texts)
    ]
    corpus = {"kind": "qverdict.programs.corpus", "format": 1, "task_set_sha256": "", "answers": answers}
    lab.write("corpus.json", json.dumps(corpus))
    lab.write("small.gguf", small_gguf())


def test_a_corpus_too_large_to_count_is_refused(lab):
    for texts, words in (
        ([""] * 5_001, "limit of 5,000 answers"),
        (["a" * limits.MB] * 10, "or 10 MB"),
        (["a" * 2 * limits.MB], "the answer 0 is over the limit of 2 MB"),
    ):
        write_corpus(lab, texts)
        assert words in lab.refused(*COUNT)


def test_no_corpus_is_written_that_could_not_be_counted_and_fewer_shots_cure_it(lab, monkeypatch):
    monkeypatch.setattr(limits, "CORPUS_ANSWER_BYTES", 2_000)
    program = 'include "stdgates.inc"; qubit[8] q; h q;'
    task = {"id": "wide", "ask": "Spread.", "intents": [{"equals": program}], "reference": program}
    lab.write("tasks.yaml", json.dumps({"tasks": [task]}))
    assert "fewer `shots`" in lab.refused(*WRITE)
    lab.write("tasks.yaml", json.dumps({"tasks": [task | {"run": {"shots": 10}}]}))
    lab.run(*WRITE)


def test_a_huge_file_at_the_output_is_kept_until_it_is_removed(lab):
    write_corpus(lab, ["ab"])
    lab.write("tokens.json", "{")
    os.truncate(lab.root / "tokens.json", limits.HARNESS_FILE_BYTES + 1)
    assert "limit of 50 MB for a file that is replaced. Remove it" in lab.refused(*COUNT)
    (lab.root / "tokens.json").unlink()
    lab.run(*COUNT)


def test_a_format_of_thousands_of_digits_is_refused(lab):
    lab.write("tasks.yaml", f"format: {'9' * 5_000}")
    assert "`format` must be the number 1" in lab.refused(*WRITE)
