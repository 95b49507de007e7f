"""OpenQASM's classical types, and the conversions between them."""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from qverdict.programs.findings import Code, Fault

# The specification leaves the width of a plain `int`, `uint`, `float` or `angle` to the machine.
MACHINE_WIDTH = 64
FLOAT_LAYOUTS = {16: "<e", 32: "<f", 64: "<d"}

# A `duration` is in seconds, and a `dt` in a backend's samples. A `stretch` is any time that only a backend knows.
TypeName = Literal["bool", "bit", "int", "uint", "float", "angle", "duration", "dt", "stretch"]


@dataclass(frozen=True)
class ScalarType:
    """A classical type, with its width in bits."""

    name: TypeName
    width: int = MACHINE_WIDTH

    @property
    def is_whole(self) -> bool:
        return self.name in ("bool", "bit", "int", "uint")

    @property
    def is_time(self) -> bool:
        return self.name in ("duration", "dt", "stretch")

    def __str__(self) -> str:
        if self.is_time:
            return "duration"
        plain_width = 1 if self.name in ("bool", "bit") else MACHINE_WIDTH
        return self.name if self.width == plain_width else f"{self.name}[{self.width}]"


BOOL, INT, UINT, FLOAT = ScalarType("bool", 1), ScalarType("int"), ScalarType("uint"), ScalarType("float")
DURATION, STRETCH = ScalarType("duration"), ScalarType("stretch")


@dataclass(frozen=True)
class Scalar:
    """A classical value with its type. An angle's value is its bits, and a time's is a fraction."""

    type: ScalarType
    value: Any


def wrapped(kind: ScalarType, whole: int) -> Scalar:
    """The value of a type that has the integer's lowest bits."""
    span = 1 << kind.width
    lowest = -span // 2 if kind.name == "int" else 0
    return Scalar(kind, (whole - lowest) % span + lowest)


def exact(kind: ScalarType, whole: int) -> Scalar:
    if (found := wrapped(kind, whole)).value != whole:
        raise too_large(kind)
    return found


def rounded(kind: ScalarType, real: float) -> Scalar:
    layout = FLOAT_LAYOUTS[kind.width]
    try:
        [nearest] = struct.unpack(layout, struct.pack(layout, real))
    except OverflowError as error:
        raise too_large(kind) from error
    if not math.isfinite(nearest):
        raise too_large(kind)
    return Scalar(kind, nearest)


def too_large(kind: ScalarType) -> Fault:
    return Fault(Code.MISUSE, f"This number is too large, or too far below zero, for the type `{kind}`.")


def converted(given: Scalar, kind: ScalarType) -> Scalar:
    """A cast, which is also what an assignment, an argument and a `return` do."""
    source, value = given.type, given.value
    if source == kind or (source.is_time and kind.is_time):
        return given
    match source.name, kind.name:
        case _, "bool" if not source.is_time:
            return Scalar(kind, int(value != 0))
        case "bool" | "int" | "uint", "int" | "uint":
            return wrapped(kind, value)
        case "bit", "int" | "uint" if source.width <= kind.width:
            return wrapped(kind, value)
        case "float", "int" | "uint":
            return exact(kind, math.trunc(value))
        case "int" | "uint", "bit":
            if not -(1 << kind.width - 1) <= value < 1 << kind.width:
                raise too_large(kind)
            return wrapped(kind, value)
        case ("bool" | "angle", "bit") | ("bit", "angle") if source.width == kind.width:
            return Scalar(kind, value)
        case "bool" | "int" | "uint" | "float", "float":
            return rounded(kind, float(value))
        case "bit", "float" if source.width == 1:
            return rounded(kind, float(value))
        case "angle", "float":
            return rounded(kind, math.tau * (value / (1 << source.width)))
        # Python's `round` takes a tie to the even side, as the specification asks.
        case "int" | "float", "angle":
            turn = rounded(source if source.name == "float" else FLOAT, math.tau).value
            return wrapped(kind, round(Fraction(value % turn / turn) * (1 << kind.width)))
        case "angle", "angle":
            return wrapped(kind, round(Fraction(value << kind.width, 1 << source.width)))
    raise Fault(Code.MISUSE, f"A value of type `{source}` cannot become one of type `{kind}`.")
