"""What one cell of a column of numbers or dates means. Whole columns and single rows are both read by this rule."""

import unicodedata

from milk.tables.read.cells.dates import microseconds, read_date
from milk.tables.read.cells.numbers import CLOCKS, read_clock, read_limit, read_number
from milk.tables.read.cells.spelling import MISSING, TRUTHS
from milk.tables.read.feature import TableFeature
from milk.tables.read.settings import DATE_ORDERS, DECIMAL_MARKS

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
    if feature.kind == "date":  # in milk 1.0, a workbook's times of day were moments of the last day of 1899
        moments = read_date(text) or (read_date(f"1899-12-31 {text}") if feature.notation is None else {})
        return {order: microseconds(moments[order]) for order in notations(feature) if order in moments}
    if feature.notation in CLOCKS:
        seconds = read_clock(text, feature.notation)
        return {} if seconds is None else {feature.notation: seconds}
    if feature.binary and text.lower() in TRUTHS:
        return dict.fromkeys(DECIMAL_MARKS, TRUTHS[text.lower()])
    if feature.notation is None:  # milk 1.0 knew no limits, and took raised digits for digits
        number = read_number(unicodedata.normalize("NFKC", text))
    else:
        number = read_number(text) or read_limit(text)
    return number.values if number and number.unit in ("", feature.unit) else {}
