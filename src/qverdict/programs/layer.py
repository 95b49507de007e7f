"""The answer view layer: a program, and a Markdown list of calls on it. docs/program-formats.md specifies it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from qverdict.errors import Refusal, suggestion
from qverdict.hashing import sha256
from qverdict.programs import limits
from qverdict.programs.answers import Block, answer_lines, fenced_blocks, fenced_program, only_program
from qverdict.programs.diagnostics import Code, Fault
from qverdict.programs.jobs import Intent, Job, Sampling, build_intent, build_noise
from qverdict.programs.scores import Score, Verdict
from qverdict.validation import build

_CALLS = ("noise", "circuit", "sample", "verdict", "seal")
_ITEM = re.compile(r" {0,3}[-*+][ \t]+(\w.*)")
_YIELDS = "=>"


@dataclass(frozen=True)
class Call:
    name: str
    words: list[str]
    claim: str | None  # what the writer says that the call gives
    line: int


@dataclass(frozen=True)
class Layer:
    program: Block
    job: Job
    calls: list[Call]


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


def write_layer(job: Job, score: Score) -> str:
    return f"{_sealed_text(job, score)}\n- seal {_YIELDS} {seal(job, score)}"


def seal(job: Job, score: Score) -> str:
    return f"sha256:{sha256(_sealed_text(job, score).encode())}"


def results(score: Score) -> dict[str, list[str]]:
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


def _call(text: str, line: int) -> Call:
    request, yields, claim = text.partition(_YIELDS)
    name, *words = request.lower().split()
    name = name.removesuffix(":")
    if name not in _CALLS:
        raise Fault(Code.BAD_CALL, f"`{name[:40]}` is not a call. {suggestion(name[:40], _CALLS)}", line)
    return Call(name, words, " ".join(claim.split()) if yields else None, line)


def _pairs(words: list[str]) -> dict[str, str]:
    pairs = {key: value for key, _, value in (word.removesuffix(",").partition("=") for word in words)}
    if len(pairs) < len(words) or not all(pairs.values()):
        raise Refusal("Write each argument once, as key=value with no spaces.")
    return pairs


def _intent(words: list[str], blocks: list[Block]) -> Intent:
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


def _sealed_text(job: Job, score: Score) -> str:
    given = results(score)
    calls = [f"circuit {_YIELDS} {score.circuit}"]
    for name, arguments in _requests(job):
        calls.append(f"{name} {arguments}" + (f" {_YIELDS} {given[name].pop(0)}" if name in given else ""))
    return _write(job, calls)


def _write(job: Job, calls: list[str]) -> str:
    blocks = [fenced_program(job.qasm), *(fenced_program(program, name) for program, name in _targets(job).items())]
    return "\n\n".join([*blocks, "\n".join(f"- {call}" for call in calls)])


def _verdict_text(verdict: Verdict) -> str:
    noisy = "" if verdict.fidelity_under_noise is None else f", fidelity under noise {verdict.fidelity_under_noise:.4f}"
    return f"{'holds' if verdict.holds else 'fails'}, {verdict.level}{noisy}"


def _joined(pairs: Iterable[tuple[str, object]]) -> str:
    return " ".join(f"{key}={value}" for key, value in pairs)
