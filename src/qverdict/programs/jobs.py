"""A job: a program, and what is requested of it. Task sets and the view layer both build theirs here."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Literal

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.validation import build, expects

Form = Literal["program", "layer"]

_Chance = Annotated[float, expects("a probability from 0 to 1, such as 0.01", ge=0, le=1)]
_DECIMAL = r"([0-9]{1,20}(\.[0-9]{0,20})?|\.[0-9]{1,20})(e[+-]?[0-9]{1,2})?"
_REAL = re.compile(rf"[+-]?({_DECIMAL}|[0-9]{{1,20}}/[1-9][0-9]{{0,19}})")
_COMPLEX = re.compile(rf"([+-]?{_DECIMAL}[+-]|[+-]?)({_DECIMAL})?[ij]")


class Noise(msgspec.Struct, frozen=True, omit_defaults=True):
    """The chance of each kind of error in a noisy run."""

    depolarizing_1q: _Chance = 0.0
    depolarizing_2q: _Chance = 0.0
    amplitude_damping: _Chance = 0.0
    dephasing: _Chance = 0.0
    readout: _Chance = 0.0


class Sampling(msgspec.Struct, frozen=True):
    """How many shots are drawn, and from which seed."""

    shots: Annotated[int, expects(f"a whole number from 1 to {limits.SHOTS}", ge=1, le=limits.SHOTS)] = 1024
    seed: Annotated[int, expects("a whole number from 0 to 4294967295", ge=0, lt=2**32)] = 1


class Intent(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a program must do. Exactly one field is set, and numbers stay as typed, so that 1/3 stays exact."""

    distribution: Annotated[dict[str, Any] | None, expects("probabilities by outcome, as in {00: 1/2, 11: 1/2}")] = None
    state: Annotated[dict[str, Any] | None, expects("amplitudes by basis state, as in {00: 1, 11: -1}")] = None
    equals: Annotated[str | None, expects("an OpenQASM program")] = None

    @property
    def kind(self) -> str:
        return "distribution" if self.distribution else "state" if self.state else "equals"

    @property
    def table(self) -> dict[str, str]:
        return self.distribution or self.state or {}

    @property
    def width(self) -> int:
        return len(next(iter(self.table)))

    def numbers(self) -> dict[str, complex]:
        return {bits: _number(text) for bits, text in self.table.items()}


class Job(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A program, with the run and the intents that it is checked by."""

    qasm: str
    noise: Noise | None = None
    sample: Sampling
    intents: tuple[Intent, ...]


def tidy_program(text: str) -> str:
    return text.strip("\n").rstrip()


def build_noise(table: object, where: str) -> Noise | None:
    noise = build(Noise, table, where)
    return None if noise == Noise() else noise


def build_intent(table: object, where: str) -> Intent:
    typed = build(Intent, table, where)
    if sum(map(bool, (typed.distribution, typed.state, typed.equals))) != 1:
        raise Refusal(f"{where}: give exactly one of `distribution`, `state` and `equals`.")
    if typed.equals:
        return Intent(equals=tidy_program(typed.equals))
    checked = _checked_table(typed.table, f"{where}, `{typed.kind}`")
    intent = Intent(distribution=checked) if typed.distribution else Intent(state=checked)
    numbers = intent.numbers().values()
    if intent.distribution and (any(n.imag or n.real < 0 for n in numbers) or abs(sum(numbers) - 1) > 1e-6):
        raise Refusal(f"{where}: the probabilities must be 0 or more and add up to 1. Write a third as 1/3.")
    if not any(numbers):
        raise Refusal(f"{where}: every amplitude is 0. Give at least one that is not.")
    return intent


def _checked_table(table: Mapping[str, Any], where: str) -> dict[str, str]:
    if len({len(bits) for bits in table}) > 1 or not all(re.fullmatch("[01]+", bits) for bits in table):
        raise Refusal(f"{where}: the keys must be bit strings of one length, such as 01 and 10.")
    # Only the spaces round a sign go: `1 2` is a slip, not twelve.
    texts = {bits: re.sub(r"\s*([-+/])\s*", r"\1", str(value).strip().lower()) for bits, value in table.items()}
    for bits, text in texts.items():
        if not (_REAL.fullmatch(text) or _COMPLEX.fullmatch(text)):
            raise Refusal(f"{where}: the value of {bits} must be a number, such as 0.5, 1/3, -1 or 1+2i.")
    return texts


def _number(text: str) -> complex:
    return complex(Fraction(text)) if "/" in text else complex(text.replace("i", "j"))
