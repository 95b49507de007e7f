"""OpenQASM's values, and the arithmetic on them."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qverdict.programs.engine.circuit import RuntimeValue
from qverdict.programs.findings import Code, Fault

_LARGEST = 2**64


@dataclass(frozen=True)
class Qubits:
    """A qubit or a register of them, by their places in the circuit."""

    places: tuple[int, ...]


@dataclass(frozen=True)
class Bits:
    """A bit or a register of them, by their places in the circuit."""

    places: tuple[int, ...]


Value = float | RuntimeValue | Qubits | Bits | tuple[float, ...] | None


def _divide(left: float, right: float) -> float:
    return math.trunc(left / right) if isinstance(left, int) and isinstance(right, int) else left / right


def _power(base: float, exponent: float) -> float:
    # In floating point first, where 9**9**9 overflows at once instead of filling the memory.
    estimate = math.pow(base, exponent)
    is_whole = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return base**exponent if is_whole else estimate


CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e, "ℇ": math.e}
UNARY: dict[str, Callable[..., Any]] = {"-": operator.neg, "!": operator.not_, "~": operator.invert}
BINARY: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": operator.mod,
    "**": _power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda value, places: value << min(places, 65),
    ">>": operator.rshift,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "floor")},
    "arcsin": math.asin,
    "arccos": math.acos,
    "arctan": math.atan,
    "ceiling": math.ceil,
    "ln": math.log,
    "mod": operator.mod,
    "popcount": int.bit_count,
}


def apply(function: Callable[..., Any], *operands: Value) -> float | RuntimeValue:
    """Applies a function: now, if every operand is known, and otherwise when the program runs."""
    if not any(isinstance(operand, Bits | RuntimeValue) for operand in operands):
        return _checked(function, [number(operand) for operand in operands])
    late = [as_measured(operand) for operand in operands]
    return RuntimeValue(
        lambda bits: _checked(function, [operand.compute(bits) for operand in late]),
        frozenset().union(*(operand.reads for operand in late)),
    )


def as_measured(value: Value) -> RuntimeValue:
    if isinstance(value, RuntimeValue):
        return value
    if isinstance(value, Bits):
        return RuntimeValue(lambda bits: gather(bits, value.places), frozenset(value.places))
    constant = number(value)
    return RuntimeValue(lambda _: constant, frozenset())


def gather(bits: int, places: tuple[int, ...]) -> int:
    return sum((bits >> place & 1) << at for at, place in enumerate(places))


def number(value: Value) -> float:
    if isinstance(value, Bits | RuntimeValue):
        raise Fault(Code.UNSUPPORTED, "This value depends on bits, which only an `if` or another bit may do.")
    if not isinstance(value, int | float):
        raise Fault(Code.MISUSE, "A number is needed here.")
    return value


def whole_number(value: Value) -> int:
    found = number(value)
    if not isinstance(found, int):
        raise Fault(Code.MISUSE, "A whole number is needed here.")
    return found


def _checked(function: Callable[..., Any], operands: list[float]) -> float:
    try:
        result: float = function(*operands)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise Fault(Code.MISUSE, f"This expression has no value ({error}).") from error
    if not abs(result) <= _LARGEST:
        raise Fault(Code.MISUSE, "This number is too large.")
    return result
