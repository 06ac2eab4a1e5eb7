"""Small pieces of messages and notes."""

import re
import shlex
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

_PLURALS = {"class": "classes", "category": "categories"}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def option(keyword: str, value: Any) -> str:
    """An option as the command and as Python spell it.

    >>> print(option("skip_rows", 2))
    --skip-rows 2 (skip_rows=2)
    >>> print(option("header", False))
    --no-header (header=False)
    """
    flag = keyword.replace("_", "-")
    typed = f"--{'' if value else 'no-'}{flag}" if isinstance(value, bool) else f"--{flag} {argument(value)}"
    return f"{typed} ({keyword}={value!r})"


def argument(value: Any) -> str:
    """A value as it would be typed in a shell."""
    text = str(value)
    return text if re.fullmatch(r"[\w.-]*\w", text) else f"'{text}'" if text in (".", ",") else shlex.quote(text)


def count(number: int, noun: str) -> str:
    """A number of things.

    >>> count(1, "row"), count(1200, "row"), count(3, "class")
    ('1 row', '1,200 rows', '3 classes')
    """
    return f"{number:,} {noun if number == 1 else _PLURALS.get(noun, noun + 's')}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def spelled_number(value: float) -> str:
    """To four digits, or to the unit if it is in the thousands.

    >>> spelled_number(0.123456), spelled_number(123456.7)
    ('0.1235', '123457')
    """
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def figure(value: float, digits: int = 4) -> str:
    """A score in the target's units, to so many digits or else to the unit.

    >>> figure(0.123456), figure(22196.89), figure(-517.3, 2), figure(2.5)
    ('0.1235', '22,197', '-517', '2.500')
    """
    if 10 ** (digits - 1) <= abs(value) < 1e12 or not value:
        return f"{value + 0.0:,.0f}"
    return f"{value:#.{digits}g}".rstrip(".")


def spelled_date(microseconds: float) -> str:
    """The day of a moment that is counted from 1970. One that no date can hold gives the nearest that can."""
    return str(np.datetime64(int(np.clip(microseconds, -(2.0**62), 2.0**62)), "us").astype("datetime64[D]"))


def some_of(items: Sequence[str]) -> str:
    """The first few different texts of a list that was cut short after six."""
    return ", ".join(map(quoted, items[:5])) + (" and others" if len(items) > 5 else "")


def some(items: Sequence[str], total: int | None = None, *, most: int = 5) -> str:
    """The first few of `total` items.

    >>> some("abcdefg")
    'a, b, c, d, e and 2 more'
    """
    rest = (total or len(items)) - len(items[:most])
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest else "")


def quoted(text: Any) -> str:
    """Someone's text in quotes, cut short if it is long."""
    return repr(text[:57] + "..." if isinstance(text, str) and len(text) > 60 else text)


def printable(text: Any) -> str:
    r"""Someone's text, with whatever a terminal would obey spelled out instead.

    >>> print(printable("\x1b[31mred"))
    \x1b[31mred
    """
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], str(text))


def encodable(text: str) -> str:
    """Text that `print` can write, whatever the encoding of standard output. Rules and bars become ASCII."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"

    def stand_in(character: str) -> str:
        drawn = unicodedata.name(character, "").startswith("BOX DRAWINGS") or character in "–—−"
        return "-" if drawn else "#" if "▀" <= character <= "▟" else ascii(character)[1:-1]

    lacking = (character for character in set(text) if not character.encode(encoding, "ignore"))
    return text.translate({ord(character): stand_in(character) for character in lacking})
