"""A program's text as a tree, or the line at which it is not OpenQASM."""

import re

from openqasm3 import ast, parser

from qverdict.core import limits
from qverdict.programs.engine.unsupported import not_run
from qverdict.programs.findings import Code, Fault

_STRING_OR_COMMENT = re.compile(r"(\"[^\"\n]*\"|'[^'\n]*')|//[^\n]*|/\*.*?\*/", re.DOTALL)
# An opening bracket, a closing one, or a run of signs, each of which nests the next.
_NESTING = re.compile(r"([(\[{])|([)\]}])|((?:[-~!]\s*)+)")
TOO_DEEP = f"The program nests more than {limits.NESTING} levels deep. Flatten it."


def parse(text: str) -> tuple[ast.Program, int]:
    """The tree and the language's major version. Version 3's grammar takes in version 2."""
    if len(text) > limits.PROGRAM_CHARACTERS:
        raise Fault(Code.TOO_LONG, f"The program is over the limit of {limits.PROGRAM_CHARACTERS:,} characters.")
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    if not code.strip():
        raise Fault(Code.NO_PROGRAM, "The program is empty.")
    _check_nesting(code)
    try:
        version = (parser.parse_version(code) or (3,))[0]
        if version not in (2, 3):
            raise Fault(Code.UNSUPPORTED, "Only OpenQASM 3 and 2 are read. Start with `OPENQASM 3.0;`.")
        if version == 2:
            # There `^` raises to a power, and binds as tightly as `**` does.
            code = code.replace("^", "**")
        # The specification spells microseconds with the Greek letter, and the parser with the micro sign.
        code = re.sub(r"([0-9.][ \t]*)\u03bc(?=s\b)", "\\1\u00b5", code)
        return parser.parse(code, ignore_version=True), version
    except parser.QASM3ParsingError as error:
        raise _syntax_fault(error, code) from error
    except ValueError as error:
        raise Fault(Code.SYNTAX, "The program holds a number that cannot be read.") from error


def _check_nesting(code: str) -> None:
    """Refuses deep nests before parsing, which takes seconds on them."""
    depth = 0
    for found in _NESTING.finditer(code):
        depth = max(0, depth + bool(found[1]) - bool(found[2]))
        if max(depth, len(re.findall(r"\S", found[3] or ""))) > limits.NESTING:
            raise Fault(Code.TOO_DEEP, TOO_DEEP, code.count("\n", 0, found.start()) + 1)


def _syntax_fault(error: parser.QASM3ParsingError, code: str) -> Fault:
    # For a grammar error the parser says only "parse failed". The place is in the exception that it wraps.
    wrapped = error.__cause__.args[0] if error.__cause__ and error.__cause__.args else None
    token = getattr(wrapped, "offendingToken", None)
    if token is None:
        return Fault(Code.SYNTAX, f"This is not OpenQASM: {re.sub(r'^L[0-9:C]+ ', '', str(error))}.", error.line)
    before = code[: token.start].rstrip()
    statement = re.split("[;{}]", before)[-1] + token.text
    if token.text in ("pow", ",") and re.search(r"\bpow(\s*\([^@]*,)?$", statement):
        return not_run("`pow` as a function", "Write `a ** b`.", token.line)
    if token.text == "in" and not re.search(r"\bfor\b", statement):
        return not_run("`in` as a test", "Write `i == 0 || i == 3`.", token.line)
    line_before, is_end = before.count("\n") + 1, token.text == "<EOF>"
    if before and before[-1] not in ";{}" and (is_end or line_before < token.line):
        return Fault(Code.SYNTAX, "This is not OpenQASM: the statement is unfinished, or lacks its `;`.", line_before)
    found = "the end of the program" if is_end else f"`{token.text[:40]}`"
    return Fault(Code.SYNTAX, f"This is not OpenQASM: {found} was not expected.", token.line)
