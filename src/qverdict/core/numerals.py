"""Numbers as text: reading one with its error and unit, and showing one with all its digits."""

import re
import unicodedata
from decimal import Decimal

from qverdict.core import units

_SUPERSCRIPTS = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")
_POWER_OF_TEN = re.compile(
    r"(?:(?<=[0-9.)]) ?[×xX*·⋅] ?|(?<![\w.,]))10(?:\^|\*\*)[({]?([+-]?[0-9]{1,2})[)}]?(?![0-9.])"
)
_LATEX = {r"\pm": "±", r"\times": "×", r"\mu": "μ", r"\pi": "π", r"\,": " ", r"\%": "%", "$": ""}
_LONGEST = 100
_DIGITS = r"(?>[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})"
_SIZE = rf"{_DIGITS}{_EXPONENT}?"
_MEASURED = re.compile(
    rf"""(?:[~≈]\ ?)? (?P<bracket>\(\ ?)? (?P<digits>[+-]?{_DIGITS})
        (?:\({_DIGITS}\))?                           # 61.4(9)
        (?P<exponent>{_EXPONENT})?
        (?: \ ?(?P<own_unit>[^\s±()+]+?)?\ ?
            (?: \(±\ ?{_SIZE}[^()]*\)                # 61.4 (± 0.9)
              | ±\ ?(?P<error>{_SIZE})               # 61.4 ± 0.9
              | \+{_SIZE}\ ?/?\ ?-{_SIZE} ) )?       # 61.4 +0.9/-0.8
        (?(bracket)\ ?\)(?P<shared>{_EXPONENT})?)    # (6.14 ± 0.09)e4
        \ ?(?P<unit>.*)""",
    re.VERBOSE,
)


def plain_text(text: str) -> str:
    """Text with full-width and other special forms made plain. `10⁵` becomes `10^5`, where NFKC alone gives 105."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub(r"^\g<0>", text)).replace("−", "-")


def with_exponent(text: str) -> str:
    """Plain text with `1.5×10^-3` as `1.5e-3`, and `10^5` as `1e5`."""
    return _POWER_OF_TEN.sub(lambda power: f"{'1' if power[0].startswith('10') else ''}e{power[1]}", text)


def read_measured(text: str) -> tuple[float, str] | None:
    """The value and unit of text such as `61.4 ± 0.9 μs`, or None if it is not one number. Its error is left out."""
    if len(text) > _LONGEST:
        return None
    for command, sign in _LATEX.items():
        text = text.replace(command, sign)
    text = re.sub(r"\+/?-", "±", with_exponent(" ".join(plain_text(text).split())))
    if not (parts := _MEASURED.fullmatch(text)):
        return None
    unit = parts["own_unit"] or parts["unit"]
    if not all(units.is_unit_like(given) for given in (parts["own_unit"], parts["unit"]) if given):
        return None
    value = float(Decimal(parts["digits"] + (parts["exponent"] or "")) * Decimal(f"1{parts['shared'] or ''}"))
    # In `6.1 ± 0.2 × 10^4`, the power may be of both.
    if not parts["exponent"] and "e" in (error := (parts["error"] or "").lower()) and float(error) > max(1, abs(value)):
        return None
    return (value, unit) if units.is_number(value) else None


def all_digits(value: float) -> str:
    """A number with every digit that it was given. A float's sixteenth and seventeenth are only binary noise."""
    return f"{value:.15g}"


def percent(share: float) -> str:
    """A share in whole percent, with more digits where those would pass for none or all."""
    for decimals in range(6):
        if round(100 * share, decimals) not in (0, 100) or share in (0, 1):
            break
    return f"{share:.{decimals}%}"
