"""OpenQASM's operators and built-in functions, on known values. Where the specification points to C99, so do these."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from qverdict.programs.engine.scalars import (
    BOOL,
    FLOAT,
    INT,
    MACHINE_WIDTH,
    STRETCH,
    UINT,
    Scalar,
    ScalarType,
    converted,
    exact,
    rounded,
    too_large,
    wrapped,
)
from qverdict.programs.findings import Code, Fault

_Operators = dict[str, Callable[[Any, Any], Any]]


def _quotient(left: int, right: int) -> int:
    """Towards zero, where Python rounds down."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: int, right: int) -> int:
    return left - right * _quotient(left, right)


_SUMS: _Operators = {"+": operator.add, "-": operator.sub}
_BITWISE: _Operators = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_ORDERINGS: _Operators = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS: _Operators = {**_ORDERINGS, "==": operator.eq, "!=": operator.ne}
_ON_INTEGERS: _Operators = {**_SUMS, **_BITWISE, "*": operator.mul, "/": _quotient, "%": _remainder}
_ON_FLOATS: _Operators = {**_SUMS, "*": operator.mul, "/": operator.truediv, "%": math.fmod, "**": math.pow}


def unary(sign: str, operand: Scalar) -> Scalar:
    kind, value = operand.type, operand.value
    match sign, kind.name:
        case "!", _:
            return Scalar(BOOL, 1 - converted(operand, BOOL).value)
        case "-", "angle":
            return wrapped(kind, -value)
        case "-", _:
            return _integer(_promoted(kind), -value) if kind.is_whole else Scalar(kind, -value)
        case "~", "bit" | "int" | "uint" | "angle":
            return wrapped(kind, ~value)
    raise _undefined(sign, operand)


def binary(sign: str, left: Scalar, right: Scalar) -> Scalar:
    names = {left.type.name, right.type.name}
    if left.type.is_time or right.type.is_time:
        return _on_times(sign, left, right)
    if sign in ("<<", ">>"):
        return _shifted(sign, left, right)
    if "angle" in names:
        return _on_angles(sign, left, right)
    if "float" in names:
        return _on_floats(sign, left, right)
    if sign == "**":
        return _power(left, right)
    if sign in _BITWISE and "bit" in names:
        kind = left.type if left.type.name == "bit" else right.type
        return Scalar(kind, _BITWISE[sign](converted(left, kind).value, converted(right, kind).value))
    if sign in _BITWISE and names == {"uint"}:
        kind = max(left.type, right.type, key=_rank)
    else:
        kind = max(_promoted(left.type), _promoted(right.type), key=_rank)
    operands = (wrapped(kind, left.value).value, wrapped(kind, right.value).value)
    if sign in _COMPARISONS:
        return _compared(sign, *operands)
    return _integer(kind, _ON_INTEGERS[sign](*operands))


def _promoted(kind: ScalarType) -> ScalarType:
    """The type in which integers are worked out: `int`, for anything narrower."""
    if kind.width < MACHINE_WIDTH:
        return INT
    return ScalarType("int", kind.width + 1) if kind.name == "bit" else kind


def _rank(kind: ScalarType) -> tuple[int, bool]:
    return kind.width, kind.name == "uint"


def _integer(kind: ScalarType, whole: int) -> Scalar:
    """Unsigned arithmetic wraps round. Signed arithmetic that overflows has no defined result."""
    return exact(kind, whole) if kind.name == "int" else wrapped(kind, whole)


def _compared(sign: str, left: Any, right: Any) -> Scalar:
    return Scalar(BOOL, int(_COMPARISONS[sign](left, right)))


def _shifted(sign: str, left: Scalar, right: Scalar) -> Scalar:
    if left.type.name == "float" or not right.type.is_whole:
        raise _undefined(sign, left, right)
    kind = _promoted(left.type) if left.type.name in ("bool", "int") else left.type
    places = min(right.value, kind.width)
    return _integer(kind, left.value << places if sign == "<<" else left.value >> places)


def _power(base: Scalar, exponent: Scalar) -> Scalar:
    if exponent.value < 0:
        return rounded(FLOAT, math.pow(base.value, exponent.value))
    kind = ScalarType("int", max(base.type.width, MACHINE_WIDTH))
    # Checked first, since 9**9**9 would fill the memory.
    if abs(base.value) > 1 and exponent.value > kind.width:
        raise OverflowError("it is too large")
    return exact(kind, base.value**exponent.value)


def _on_floats(sign: str, left: Scalar, right: Scalar) -> Scalar:
    kind = max((side.type for side in (left, right) if side.type.name == "float"), key=_rank)
    operands = [rounded(kind, float(side.value)).value for side in (left, right)]
    if sign in _COMPARISONS:
        return _compared(sign, *operands)
    if sign not in _ON_FLOATS:
        raise _undefined(sign, left, right)
    return rounded(kind, _ON_FLOATS[sign](*operands))


def _on_angles(sign: str, left: Scalar, right: Scalar) -> Scalar:
    """An angle is worked out as the unsigned integer that has its bits."""
    angles = [side for side in (left, right) if side.type.name == "angle"]
    kind = max((angle.type for angle in angles), key=_rank)
    if sign == "*" and (left.type.is_whole or right.type.is_whole):
        return wrapped(kind, left.value * right.value)
    if sign == "/" and right.type.is_whole:
        if right.value < 0:
            raise Fault(Code.MISUSE, "An angle cannot be divided by a negative integer.")
        return Scalar(kind, left.value // right.value)
    if sign in ("*", "%", "**") or (sign == "/" and len(angles) == 1):
        return _on_floats(sign, *(converted(side, FLOAT) if side in angles else side for side in (left, right)))
    if sign in _BITWISE and len(angles) == 1:
        raise _undefined(sign, left, right)
    if sign in _ORDERINGS and not all(side in angles or 0 <= side.value < math.tau for side in (left, right)):
        raise Fault(Code.MISUSE, "An angle lies from 0 up to 2π, and has no order with a number outside that.")
    operands = (converted(left, kind).value, converted(right, kind).value)
    if sign in _COMPARISONS:
        return _compared(sign, *operands)
    return wrapped(ScalarType("uint", kind.width) if sign == "/" else kind, _ON_INTEGERS[sign](*operands))


def _on_times(sign: str, left: Scalar, right: Scalar) -> Scalar:
    time, factor = (left, right) if left.type.is_time else (right, left)
    if not factor.type.is_time:
        if factor.type.name == "angle" or not (sign == "*" or (sign == "/" and factor is right)):
            raise _undefined(sign, left, right)
        return Scalar(time.type, _ON_FLOATS[sign](time.value, as_written(factor.value)))
    # A time of zero is the same in any unit.
    units = {side.type for side in (left, right) if side.value or side.type == STRETCH} or {left.type}
    kind = units.pop() if len(units) == 1 else STRETCH
    if sign in _SUMS:
        return Scalar(kind, _SUMS[sign](left.value, right.value))
    if sign != "/" and sign not in _COMPARISONS:
        raise _undefined(sign, left, right)
    if kind == STRETCH:
        raise Fault(
            Code.UNSUPPORTED,
            "Only a backend knows how long a `stretch` or a `durationof` is, or a `dt` in seconds. "
            "Give these times in one unit, such as ns.",
        )
    return rounded(FLOAT, float(left.value / right.value)) if sign == "/" else _compared(sign, left.value, right.value)


def as_written(number: float) -> Fraction:
    """The decimal that a float was typed as, so that 0.1us + 0.2us is exactly 300ns."""
    if not math.isfinite(number):
        raise too_large(FLOAT)
    return Fraction(repr(number))


def _undefined(sign: str, *operands: Scalar) -> Fault:
    types = " and ".join(f"`{operand.type}`" for operand in operands)
    return Fault(Code.MISUSE, f"`{sign}` does not work on {types}.")


def _of_a_float(function: Callable[[float], float]) -> Callable[[Scalar], Scalar]:
    return lambda operand: rounded(FLOAT, float(function(converted(operand, FLOAT).value)))


def _popcount(operand: Scalar) -> Scalar:
    if operand.type.name not in ("bit", "int", "uint", "angle") or operand.value < 0:
        raise _undefined("popcount", operand)
    return Scalar(UINT, operand.value.bit_count())


def _rotation(name: str, direction: int) -> Callable[[Scalar, Scalar], Scalar]:
    def rotated(operand: Scalar, distance: Scalar) -> Scalar:
        if operand.type.name not in ("bit", "uint", "angle") or not distance.type.is_whole:
            raise _undefined(name, operand, distance)
        places = direction * distance.value % operand.type.width
        return wrapped(operand.type, operand.value << places | operand.value >> operand.type.width - places)

    return rotated


_REAL_FUNCTIONS: dict[str, Callable[[float], float]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "floor")},
    "arcsin": math.asin,
    "arccos": math.acos,
    "arctan": math.atan,
    "ceiling": math.ceil,
    "ln": math.log,
}
# Each with its number of arguments.
FUNCTIONS: dict[str, tuple[int, Callable[..., Scalar]]] = {
    **{name: (1, _of_a_float(function)) for name, function in _REAL_FUNCTIONS.items()},
    "mod": (2, lambda left, right: binary("%", left, right)),
    "popcount": (1, _popcount),
    "rotl": (2, _rotation("rotl", 1)),
    "rotr": (2, _rotation("rotr", -1)),
}
