"""What one cell of a column of numbers or dates means. Whole columns and single rows are both read by this rule."""

import re
import unicodedata

from milk.tables.read.cells.dates import FIRST_SPELLINGS, microseconds, read_date
from milk.tables.read.cells.numbers import CLOCKS, read_clock, read_limit, read_number, unit_key
from milk.tables.read.cells.spelling import MISSING, TRUTHS
from milk.tables.read.feature import TableFeature
from milk.tables.read.reading_options import DATE_ORDERS, DECIMAL_MARKS

NO_QUANTITY = frozenset(["-", "--", "–", "—", ".", "none", "missing", "unknown", "nil", *map(str.lower, MISSING)])
"""In lower case, the cells that say, among numbers or dates, only that there is none."""


def notations(feature: TableFeature) -> tuple[str, ...]:
    """The ways in which a feature's cells may be written."""
    if feature.kind == "date":
        return DATE_ORDERS[:2] if feature.notation is None else DATE_ORDERS
    return (feature.notation,) if feature.notation in CLOCKS else DECIMAL_MARKS


def cell_readings(text: str, feature: TableFeature) -> dict[str, float]:
    """A cell's value under each notation that it allows. It is empty if the cell is unreadable.

    >>> cell_readings("8.500 kg", TableFeature("mass", "number", [], "kg"))
    {'.': 8.5, ',': 8500.0}
    """
    if feature.notation is None:
        return _readings_in_milk_1_0(text, feature)
    if feature.kind == "date":
        return {order: microseconds(moment) for order, moment in read_date(text).items()}
    if feature.notation in CLOCKS:
        seconds = read_clock(text, feature.notation)
        return {} if seconds is None else {feature.notation: seconds}
    if feature.binary and text.lower() in TRUTHS:
        return dict.fromkeys(DECIMAL_MARKS, TRUTHS[text.lower()])
    number = read_number(text) or read_limit(text)
    return number.values if number and unit_key(number.unit) in ("", unit_key(feature.unit)) else {}


def _readings_in_milk_1_0(text: str, feature: TableFeature) -> dict[str, float]:
    """For the models that it trained. It knew fewer spellings, and took raised digits for digits."""
    if feature.kind == "number":
        number = None if text[:1].isalpha() else read_number(unicodedata.normalize("NFKC", text))
        return number.values if number and number.unit in ("", feature.unit) else {}
    if re.fullmatch(r"\d+:\d\d:[\d.]+", text):
        text = f"1899-12-31 {text}"  # which is what it made of a workbook's time of day
    moments = read_date(text, FIRST_SPELLINGS)
    return {order: microseconds(moments[order]) for order in notations(feature) if order in moments}
