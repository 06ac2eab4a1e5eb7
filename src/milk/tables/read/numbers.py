"""Numbers as people write them: 1,234.5, 1.234,5, (12), −3, $4 or 5 kg."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import polars as pl

from milk._runtime.types import Floats

COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"

_CURRENCIES = "$€£¥₹"
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>[{_CURRENCIES}]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)(?P<last_sign>-?)"
    rf" ?(?P<after>[%‰{_CURRENCIES}]|°?[^\W\d_]{{1,7}}[23]?(?:/[^\W\d_]{{1,4}}[23]?)?|°)?"
)
_VALID = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{groups}' ])(\d{{2,3}}\2)*\d{{3}})([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, groups in [(".", ","), (",", ".")]
}
_LOOKALIKES = str.maketrans("−–’", "--'")


class Written(NamedTuple):
    """What a cell is worth under each decimal mark that it allows, and the unit beside it."""

    values: dict[str, float]
    unit: str


def read_number(text: str) -> Written | None:
    """The readings of a cell, or `None` if it is no number.

    >>> read_number("(1.234,5 €)")
    Written(values={',': -1234.5}, unit='€')
    >>> read_number("1,234").values, read_number("<0.5")
    ({'.': 1234.0, ',': 1.234}, None)
    """
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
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


def unambiguous_numbers(cells: pl.Series, unit: str) -> Floats:
    """What `read_number` makes of the commonest spellings that have one reading, far faster. NaN for all others.

    >>> unambiguous_numbers(pl.Series(["$1,234.5", "1.234,5 $", "0,5", "1,234", "5 kg"]), "$").tolist()
    [1234.5, 1234.5, 0.5, nan, nan]
    """
    text = cells.str.strip_chars()
    if unit:
        bare = text.str.strip_suffix(unit)
        if unit in _CURRENCIES:
            bare = bare.zip_with(bare != text, text.str.strip_prefix(unit))
        text = bare.str.strip_chars(" ")
    for groups, mark in ",.", ".,":
        grouped = text.str.contains(rf"^-?[1-9]\d{{0,2}}([{groups}]\d{{3}})+[{mark}]\d+$").fill_null(False)
        if grouped.any():
            text = text.zip_with(~grouped, text.str.replace_all(groups, "", literal=True))
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    return np.where(text.str.contains(COULD_BE_THOUSANDS).fill_null(False).to_numpy(), np.nan, numbers)


def all_whole(values: Floats) -> bool:
    """Whether no value has a fraction. The first few usually settle it."""
    return not any((part > np.floor(part)).any() for part in (values[:100], values))
