"""The two forms of an answer: a program in a code block, and the view layer of docs/program-formats.md."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from markdown_it import MarkdownIt

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.hashing import sha256
from qverdict.core.validation import build
from qverdict.core.wording import suggestion
from qverdict.programs.findings import Code, Fault, IntentCheck, ProgramScore
from qverdict.programs.jobs import Intent, Job, Sampling, build_intent, build_noise, tidy_program
from qverdict.views.markdown import fenced

_MARKDOWN = MarkdownIt("commonmark").disable(["html_block", "inline"])
_HEADER = re.compile(r"(?:\s|//[^\n]*)*+OPENQASM\b")
_CALLS = ("noise", "circuit", "sample", "verdict", "seal")
_ITEM = re.compile(r" {0,3}[-*+][ \t]+(\w.*)")
_YIELDS = "=>"


@dataclass(frozen=True)
class CodeBlock:
    """A fenced block of an answer."""

    text: str
    lines: range  # of the answer, from 0, with the fences
    lines_before: int  # those above the first line of `text`
    language: str = ""
    name: str = ""

    @property
    def is_qasm(self) -> bool:
        return "qasm" in self.language or bool(_HEADER.match(self.text))


def answer_lines(answer: str) -> list[str]:
    """An answer's lines, split as Markdown and OpenQASM do, which `str.splitlines` does not."""
    return re.split(r"\r\n?|\n", answer.removeprefix("\ufeff"))


def fenced_blocks(answer: str) -> list[CodeBlock]:
    if len(answer) > limits.ANSWER_CHARACTERS:
        raise Fault(Code.TOO_LONG, f"The answer is over the limit of {limits.ANSWER_CHARACTERS:,} characters.")
    blocks = []
    for token in _MARKDOWN.parse("\n".join(answer_lines(answer))):
        if token.type == "fence" and token.map:
            language, name, *_ = [*token.info.lower().split(), "", ""]
            lines_before = token.map[0] + 1 + len(token.content) - len(token.content.lstrip("\n"))
            blocks.append(CodeBlock(tidy_program(token.content), range(*token.map), lines_before, language, name))
    return blocks


def only_program(blocks: list[CodeBlock]) -> CodeBlock:
    """A block with no language counts only where none is plainly OpenQASM."""
    found = [block for block in blocks if block.is_qasm] or [block for block in blocks if not block.language]
    if not found:
        raise Fault(Code.NO_PROGRAM, "The answer holds no OpenQASM program. Put one in a ```qasm block.")
    for other in found[1:]:
        if other.text != found[0].text:
            raise Fault(Code.SEVERAL_PROGRAMS, "The answer holds a second program. Give only one.", other.lines[0] + 1)
    return found[0]


def find_program(answer: str) -> CodeBlock:
    blocks = fenced_blocks(answer)
    lines = answer_lines(answer)
    if not blocks and _HEADER.match(bare := "\n".join(lines)):
        return CodeBlock(bare, range(len(lines)), 0)
    return only_program(blocks)


def fenced_program(program: str, name: str = "") -> str:
    return fenced(program, f"qasm {name}" if name else "qasm")


@dataclass(frozen=True)
class LayerCall:
    """One list item of the view layer."""

    name: str
    words: list[str]
    claim: str | None  # what the writer says that the call gives
    line: int


@dataclass(frozen=True)
class Layer:
    """An answer in the view layer: its program, its calls, and the job that they request."""

    program: CodeBlock
    job: Job
    calls: list[LayerCall]


def read_layer(answer: str) -> Layer:
    blocks = fenced_blocks(answer)
    program = only_program([block for block in blocks if not block.name])
    fenced_lines = {number for block in blocks for number in block.lines}
    lines = answer_lines(answer)
    calls = [
        _call(item[1], number + 1)
        for number, line in enumerate(lines)
        if number not in fenced_lines and (item := _ITEM.match(line))
    ]
    for name in _CALLS:
        made = [call for call in calls if call.name == name]
        most = limits.INTENTS if name == "verdict" else 1
        if len(made) > most:
            raise Fault(Code.BAD_CALL, f"A layer has at most {most} of `{name}`. Remove this one.", made[most].line)
        if not made and name in ("sample", "verdict"):
            raise Fault(Code.MISSING_CALL, f"The layer has no `- {name} …` call. Add one.", len(lines))

    noise, sampling, intents = None, Sampling(), []
    for call in calls:
        try:
            if call.name == "noise":
                noise = build_noise(_pairs(call.words), "`noise`")
            elif call.name == "sample":
                sampling = build(Sampling, _pairs(call.words), "`sample`")
            elif call.name == "verdict":
                intents.append(_intent(call.words, blocks))
            elif call.words:
                raise Refusal(f"`{call.name}` takes no arguments.")
        except Refusal as refusal:
            raise Fault(Code.BAD_CALL, " ".join(str(refusal).split()), call.line) from refusal
    return Layer(program, Job(qasm=program.text, noise=noise, sample=sampling, intents=tuple(intents)), calls)


def write_request(job: Job) -> str:
    return _write(job, [f"{name} {arguments}" for name, arguments in _requests(job)])


def write_layer(job: Job, score: ProgramScore) -> str:
    return f"{_sealed_text(job, score)}\n- seal {_YIELDS} {seal(job, score)}"


def seal(job: Job, score: ProgramScore) -> str:
    return f"sha256:{sha256(_sealed_text(job, score).encode())}"


def call_results(score: ProgramScore) -> dict[str, list[str]]:
    """What each call gives, as the layer writes it."""
    return {
        "circuit": [str(score.circuit)],
        "sample": [_joined((score.sample or {}).items())],
        "verdict": list(map(_verdict_text, score.verdicts)),
        "seal": [str(score.seal)],
    }


def request_lines(job: Job) -> list[str]:
    """The calls that set up the run, which give no intent away."""
    return [f"- {name} {arguments}" for name, arguments in _requests(job) if name != "verdict"]


def _call(text: str, line: int) -> LayerCall:
    request, yields, claim = text.partition(_YIELDS)
    name, *words = request.lower().split()
    name = name.removesuffix(":")
    if name not in _CALLS:
        raise Fault(Code.BAD_CALL, f"`{name[:40]}` is not a call. {suggestion(name[:40], _CALLS)}", line)
    return LayerCall(name, words, " ".join(claim.split()) if yields else None, line)


def _pairs(words: list[str]) -> dict[str, str]:
    pairs = {key: value for key, _, value in (word.removesuffix(",").partition("=") for word in words)}
    if len(pairs) < len(words) or not all(pairs.values()):
        raise Refusal("Write each argument once, as key=value with no spaces.")
    return pairs


def _intent(words: list[str], blocks: list[CodeBlock]) -> Intent:
    if len(words) < 2:
        raise Refusal("`verdict` needs an intent: `distribution 0=1/2 1=1/2`, `state 0=1 1=-1` or `equals NAME`.")
    kind, *arguments = words
    if kind != "equals":
        return build_intent({kind: _pairs(arguments)}, "`verdict`")
    named = [block.text for block in blocks if [block.name] == arguments]
    if len(named) != 1:
        raise Refusal("`equals` must name exactly one block, which opens with ```qasm NAME.")
    return build_intent({kind: named[0]}, "`verdict`")


def _targets(job: Job) -> dict[str, str]:
    programs = dict.fromkeys(intent.equals for intent in job.intents if intent.equals)
    return {program: f"target{number if number > 1 else ''}" for number, program in enumerate(programs, 1)}


def _requests(job: Job) -> list[tuple[str, str]]:
    calls = [("noise", _joined(msgspec.to_builtins(job.noise).items()))] if job.noise else []
    calls.append(("sample", _joined(msgspec.to_builtins(job.sample).items())))
    for intent in job.intents:
        arguments = _targets(job)[intent.equals] if intent.equals else _joined(intent.table.items())
        calls.append(("verdict", f"{intent.kind} {arguments}"))
    return calls


def _sealed_text(job: Job, score: ProgramScore) -> str:
    given = call_results(score)
    calls = [f"circuit {_YIELDS} {score.circuit}"]
    for name, arguments in _requests(job):
        calls.append(f"{name} {arguments}" + (f" {_YIELDS} {given[name].pop(0)}" if name in given else ""))
    return _write(job, calls)


def _write(job: Job, calls: list[str]) -> str:
    blocks = [fenced_program(job.qasm), *(fenced_program(program, name) for program, name in _targets(job).items())]
    return "\n\n".join([*blocks, "\n".join(f"- {call}" for call in calls)])


def _verdict_text(verdict: IntentCheck) -> str:
    noisy = "" if verdict.fidelity_under_noise is None else f", fidelity under noise {verdict.fidelity_under_noise:.4f}"
    return f"{'holds' if verdict.holds else 'fails'}, {verdict.level}{noisy}"


def _joined(pairs: Iterable[tuple[str, object]]) -> str:
    return " ".join(f"{key}={value}" for key, value in pairs)
