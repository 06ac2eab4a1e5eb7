"""Numbers as people write them: 1,234.5, 1.234,5, (12), −3, $4, 5 kg, 2×10³, <0.5 or 14:35."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from milk._runtime.types import Floats

COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
CURRENCIES = "$€£¥₹"
CLOCKS = ("h:m", "m:s")
"""What the two fields of a time such as 3:45 can be."""

_CURRENCY = rf"[{CURRENCIES}]|[A-Z]{{1,2}}\$|USD|EUR|GBP|CHF|JPY|INR"
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY}|) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)(?P<last_sign>-?)"
    rf" ?(?P<after>[%‰{CURRENCIES}]|°?(?!Q\d)[^\W\d_]{{1,7}}[23]?(?:/[^\W\d_]{{1,4}}[23]?)?|°)?"
)
_VALID = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{groups}' ])(\d{{2,3}}\2)*\d{{3}})([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, groups in [(".", ","), (",", ".")]
}
_LOOKALIKES = str.maketrans("−–’", "--'")
_POWER_OF_TEN = re.compile(r"(?:(?<=\d)(?P<times> ?[×x*·] ?)|(?<![\d.,' ]))10(?P<exponent>[⁺⁻]?[⁰¹²³⁴-⁹]+)")
_SQUARE_OR_CUBE = re.compile(r"(?<=[a-zA-Z])[²³]")
_LIMIT = re.compile(r"(?P<side>[<>≤≥])=? ?(?P<limit>.+)|(?P<least>\d.*)\+")
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?(?:[.,](\d+))? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)
_BARE_HOUR = re.compile(r"^(0?[1-9]|1[0-2])(?= ?[ap]\.?m)", re.IGNORECASE)
_LONGEST = 400  # characters, which is enough for any float written out in full


class Written(NamedTuple):
    """What a cell is worth under each decimal mark that it allows, and the unit beside it."""

    values: dict[str, float]
    unit: str


def read_number(text: str) -> Written | None:
    """The readings of a cell, or `None` if it is no number.

    >>> read_number("(1.234,5 €)")
    Written(values={',': -1234.5}, unit='€')
    >>> read_number("1,234").values, read_number("2.5×10³").values, read_number("12.5¹")
    ({'.': 1234.0, ',': 1.234}, {'.': 2500.0}, None)
    """
    if len(text) > _LONGEST:
        return None
    if not text.isascii():
        text = _in_plain_characters(text)
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    parts = _WRITTEN.fullmatch(text)
    if not parts or len(signs := parts["sign"] + parts["inner_sign"] + parts["last_sign"]) > 1:
        return None
    values = {
        mark: float(signs + re.sub(rf"[^\deE+\-{mark}]", "", parts["digits"]).replace(",", "."))
        for mark, valid in _VALID.items()
        if valid.fullmatch(parts["digits"])
    }
    return Written(values, parts["before"] + (parts["after"] or "")) if values else None


def _in_plain_characters(text: str) -> str:
    """Empty if a raised or circled digit is left over. It marks a footnote, and must not join the other digits."""
    text = _POWER_OF_TEN.sub(lambda power: f"{'' if power['times'] else 1}e{_normal(power['exponent'])}", text)
    text = _SQUARE_OR_CUBE.sub(lambda power: _normal(power[0]), text)
    return "" if any(unicodedata.category(character) == "No" for character in text) else _normal(text)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


def unit_key(unit: str) -> str:
    """What the spellings of a unit have in common.

    >>> unit_key("KG"), unit_key("Days"), unit_key("mW"), unit_key("ms")
    ('kg', 'day', 'mW', 'ms')
    """
    if len(unit) > 1 and (unit.isupper() or (unit.istitle() and len(unit) > 2)):
        unit = unit.lower()
    return unit.removesuffix("s") if len(unit) > 2 and unit.isalpha() else unit


def read_limit(text: str) -> Written | None:
    """A value beyond a limit of measurement is taken to lie beyond it by half the limit, as is usual in assays.

    >>> read_limit("<0.5").values, read_limit("90+").values["."], read_limit("> 3 mg")
    ({'.': 0.25}, 135.0, Written(values={'.': 4.5, ',': 4.5}, unit='mg'))
    """
    if not (parts := _LIMIT.fullmatch(text)) or not (limit := read_number(parts["limit"] or parts["least"])):
        return None
    step = -0.5 if parts["side"] in ("<", "≤") else 0.5
    return Written({mark: value + step * (abs(value) or 1) for mark, value in limit.values.items()}, limit.unit)


def read_clock(text: str, notation: str) -> float | None:
    """A time of day or a duration in seconds, or `None`. `notation` is one of `CLOCKS`.

    >>> read_clock("2:35 PM", "h:m"), read_clock("59:30.5", "m:s"), read_clock("1:02:10", "m:s")
    (52500.0, 3570.5, 3730.0)
    """
    if not (parts := _CLOCK.fullmatch(_BARE_HOUR.sub(r"\1:00", text))):
        return None
    first, second, third, fraction, half = parts.groups()
    if third is None and not half and (fraction or notation == "m:s"):
        first, second, third = "0", first, second
    hours = int(first) % 12 + 12 * (half in "pP") if half else int(first)
    return 3600 * hours + 60 * int(second) + float(f"{third or 0}.{fraction or 0}")


def shows_minutes_first(text: str) -> bool:
    """Whether a time has two fields that cannot be the hour and minute of a day, as in 59:30 or 3:45.2."""
    parts = _CLOCK.fullmatch(text)
    return parts is not None and parts[3] is None and (int(parts[1]) > 24 or parts[4] is not None)


def all_whole(values: Floats) -> bool:
    """Whether no value has a fraction. The first few usually settle it."""
    return not any((part > np.floor(part)).any() for part in (values[:100], values))
