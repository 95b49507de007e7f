"""Task sets, the view layer, the corpus and its token counts."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256, sha256_of_json
from qverdict.programs.corpus import Corpus
from qverdict.programs.engine.worker import run_job, score_answer
from qverdict.programs.findings import Fault
from qverdict.programs.harness_files import read_harness_file
from qverdict.programs.jobs import Job, Noise, Sampling, build_intent
from qverdict.programs.layer import find_program, read_layer, write_request
from qverdict.programs.task_sets import load_tasks
from support.lab import Lab

ROOT = Path(__file__).parents[2]
COMMITTED = ROOT / "benchmarks/programs"
CORPUS = read_harness_file(COMMITTED / "corpus.json", Corpus)
SHIPPED = {task.id: task for task in load_tasks(None).tasks}
FORMATS = (ROOT / "docs/program-formats.md").read_text("utf-8")
TASK_SET = re.search(r"```yaml\n(.*?)```", FORMATS, re.DOTALL)[1]
BLOCK = "```qasm\nqubit q;\n```\n"


@pytest.fixture
def folder(tmp_path):
    return Lab(tmp_path)


def test_the_committed_corpus_is_the_shipped_task_sets(folder):
    folder.write("c.json", (COMMITTED / "corpus.json").read_text("utf-8").replace("holds", "stale"))
    folder.run("programs", "corpus", "--out", "c.json")
    assert folder.read("c.json") == (COMMITTED / "corpus.json").read_text("utf-8")


@pytest.mark.parametrize("answer", CORPUS.answers, ids=lambda answer: answer.id)
def test_every_form_carries_the_task_and_runs_to_its_intents(answer):
    job, forms = SHIPPED[answer.id].job, answer.forms
    assert msgspec.json.decode(forms.job, type=Job) == read_layer(forms.request).job == job
    assert read_layer(forms.layer).job == job
    for text, form in ((forms.program, "program"), (forms.layer, "layer"), (forms.request, "layer")):
        score = score_answer(text, form, job)
        assert (score.solved, score.level, score.diagnostics) == (True, "proof", [])
    assert forms.request.count("noise") == forms.job.count("noise") == bool(job.noise)
    sealed, _, seal = forms.layer.rpartition("\n- seal => sha256:")
    assert sha256(sealed.encode()) == seal


def test_a_layer_whose_program_was_edited_no_longer_matches_its_seal():
    edited = CORPUS.answers[0].forms.layer.replace("h q[0];", "h q;")
    [warning] = score_answer(edited, "layer", SHIPPED["plus"].job).diagnostics
    assert (warning.code, warning.line) == ("L003", edited.count("\n") + 1)


def test_the_manuals_layer_is_what_its_task_set_gives(folder):
    folder.write("t.yaml", TASK_SET)
    [answer] = folder.json("programs", "corpus", "--tasks", "t.yaml", "--out", "c.json")["answers"]
    assert answer["forms"]["layer"] in FORMATS
    assert answer["forms"]["job"] in FORMATS


@pytest.mark.parametrize(
    ("calls", "code", "line", "words"),
    [
        ("- sample\n- verdikt state 0=1", "L001", 5, "Did you mean verdict?"),
        ("- sample shots=0\n- verdict state 0=1", "L001", 4, "`shots` must be"),
        ("- sample shots 9\n- verdict state 0=1", "L001", 4, "key=value"),
        ("- sample\n- sample\n- verdict state 0=1", "L001", 5, "at most 1"),
        ("- sample\n- verdict distribution 0=1/3", "L001", 5, "add up to 1"),
        ("- sample\n- verdict equals other", "L001", 5, "exactly one block"),
        ("- noise readout=2\n- sample\n- verdict state 0=1", "L001", 4, "probability"),
        ("- sample", "L002", 4, "no `- verdict"),
    ],
)
def test_a_bad_call_has_a_code_and_a_line(calls, code, line, words):
    [found] = score_answer(BLOCK + calls, "layer", SHIPPED["plus"].job).diagnostics
    assert (found.code, found.line) == (code, line)
    assert words in found.message


@pytest.mark.parametrize(
    "answer",
    [
        "```OpenQASM3\r\n\r\nOPENQASM 3;\r\nbad;\r\n```\r\n```\r\n00: 512\r\n```",
        "1. Run this:\n   ~~~\n   OPENQASM 3;\n   bad;\n   ~~~",
        "\ufeff// A comment\n\nOPENQASM 3;\nbad;",
        "<details>\n```c\nOPENQASM 3;\nbad;",
    ],
)
def test_a_program_is_found_in_its_wrapping_and_lines_count_from_the_answers_top(answer):
    assert "OPENQASM 3;\nbad;" in find_program(answer).text
    assert score_answer(answer, "program", SHIPPED["plus"].job).diagnostics[0].line == 4


NUMBERS = st.sampled_from(["1", "-1", "i", "-.5j", "1/3", "2e-3+1i", "1 - i"])
STATES = st.dictionaries(st.sampled_from(["00", "01", "10"]), NUMBERS, min_size=1).map(lambda table: {"state": table})
PROGRAMS = st.text("q;`\n-~ ", max_size=12).map(lambda text: f"qubit q;{text};")


@given(
    qasm=PROGRAMS,
    noise=st.none() | st.builds(Noise, readout=st.floats(1e-9, 1)),
    sample=st.builds(Sampling, st.integers(1, 100_000), st.integers(0, 2**32 - 1)),
    intents=st.lists(STATES | PROGRAMS.map(lambda program: {"equals": program}), min_size=1, max_size=4),
)
def test_any_request_reads_back_as_it_was_written(qasm, noise, sample, intents):
    job = Job(qasm=qasm, noise=noise, sample=sample, intents=tuple(build_intent(one, "test") for one in intents))
    assert read_layer(write_request(job)).job == job


def edits_of(text):
    pieces = st.sampled_from(["", "\n", "- ", "```", "=>", "=", ":", " ", "{", "]", "1/0", "nan", "e", "é", "*a", "\r"])
    return st.builds(
        lambda at, cut, new: text[:at] + new + text[at + cut :], st.integers(0, len(text)), st.integers(0, 9), pieces
    )


@given(edits_of(next(answer.forms.layer for answer in CORPUS.answers if answer.id == "ramsey")))
def test_any_edit_of_a_layer_reads_or_has_a_line(text):
    try:
        line = read_layer(text).calls[0].line
    except Fault as fault:
        line = fault.diagnostic().line
    assert 1 <= line <= len(re.split("\r\n?|\n", text))


@given(text=edits_of(TASK_SET))
def test_any_edit_of_a_task_set_loads_or_is_refused_by_name(tmp_path, text):
    (tmp_path / "t.yaml").write_bytes(text.encode())
    try:
        named = load_tasks(tmp_path / "t.yaml").name
    except Refusal as refusal:
        named = str(refusal)
    assert named.startswith(str(tmp_path / "t.yaml"))


def test_a_task_set_reads_alike_however_it_was_saved(folder):
    folder.write("clean.yaml", TASK_SET)
    typed = TASK_SET.replace("ask:", "Ask:").replace("state:", "STATE:").replace("1/2", "1 / 2").replace("\n", "\r\n")
    folder.write("saved.YML", typed.encode("utf-8-sig"))
    clean, saved = (load_tasks(folder.root / name) for name in ("clean.yaml", "saved.YML"))
    assert clean.sha256 == saved.sha256
    assert run_job(saved.tasks[0].job).solved


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format: 1", "format: 2", "newer qverdict (format 2; this one reads 1)"),
        ("intents:", "intent:", "unknown key `intent`. Did you mean intents?"),
        ("01: 1/2", "01: 1/3", "task 1 (odd-pair), intent 2: the probabilities must"),
        ("01: 1,", "1: 1,", "bit strings of one length"),
        ("01: 1,", "01: 1/sqrt(2),", "must be a number"),
        ("readout", "read_out", "Did you mean readout?"),
        ("tasks:", "tasks:\n  - {id: Odd-Pair, ask: a, intents: [state: {0: 1}], reference: b}", "used twice"),
        ("x q[1];", "x q[7];", "task odd-pair: line 5 of `reference`: The index 7"),
        ("x q[1];", "x q[1]; z q[0];", "is not the one intended"),
    ],
)
def test_a_wrong_task_set_is_refused_with_its_place_and_cure(folder, old, new, cause):
    assert old in TASK_SET
    folder.write("t.yaml", TASK_SET.replace(old, new))
    message = folder.run("programs", "corpus", "--tasks", "t.yaml", "--out", "c.json", exit=2).stderr
    assert message.startswith("Error: t.yaml")
    assert cause in message
    assert not (folder.root / "c.json").exists()


def write_vocabularies(folder):
    """One token for each word, and one for each byte."""
    by_word = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    by_word.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    by_byte = Tokenizer(models.BPE({byte: at for at, byte in enumerate(pre_tokenizers.ByteLevel.alphabet())}, []))
    by_byte.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    folder.write("w.json", by_word.to_str())
    folder.write("b.json", by_byte.to_str())


def test_each_form_is_counted_against_the_program_alone(folder):
    write_vocabularies(folder)
    folder.write("c.json", (COMMITTED / "corpus.json").read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    report = folder.json(
        "programs", "tokens", "c.json", "--tokenizer", "w=w.json", "--tokenizer", "b=b.json", "-o", "t"
    )
    for name, count in {"w": lambda text: len(text.split()), "b": len}.items():
        forms = report["vocabularies"][name]["forms"]
        assert list(forms) == ["program", "layer", "request", "job"]
        for form, cost in forms.items():
            total = sum(count(getattr(answer.forms, form)) for answer in CORPUS.answers)
            assert (cost["total"], cost["mean"]) == (total, round(total / len(CORPUS.answers), 2))
            assert cost["against_program"] == round(total / forms["program"]["total"], 3)
    assert (
        "1.00×" in folder.run("programs", "tokens", "c.json", "--tokenizer", "w=w.json", "b=b.json", "-o", "t").stdout
    )
    assert json.loads(folder.read("t")) == report


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("c.json --tokenizer w.json --out t", "NAME=FILE"),
        ("c.json --tokenizer w=w.json w=b.json --out t", "used twice"),
        ("c.json --tokenizer w=c.json --out t", "neither a GGUF file nor"),
        ("w.json --tokenizer w=w.json --out t", "w.json: is not a whole corpus"),
        ("new.json --tokenizer w=w.json --out t", "newer qverdict (format 2; this one reads 1)"),
        ("c.json --tokenizer w=w.json --out c.json", "c.json exists"),
    ],
)
def test_a_bad_count_is_refused(folder, arguments, cause):
    write_vocabularies(folder)
    folder.write("c.json", (COMMITTED / "corpus.json").read_bytes())
    folder.write("new.json", '{"kind": "qverdict.programs.corpus", "format": 2}')
    assert cause in folder.run("programs", "tokens", *arguments.split(), exit=2).stderr
    assert not (folder.root / "t").exists()


def test_the_committed_token_report_is_of_the_committed_corpus():
    report = json.loads((COMMITTED / "tokens.json").read_text("utf-8"))
    assert (report["corpus_sha256"], len(report["vocabularies"])) == (sha256_of_json(CORPUS), 3)
    manual = (ROOT / "docs/programs.md").read_text("utf-8")
    for vocabulary in report["vocabularies"].values():
        assert all(f"{cost['total']:,}" in manual for cost in vocabulary["forms"].values())
