"""What a caller may say about how a table is read, and the limits on what is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from milk._core.memory import format_size
from milk._core.options import check_choice, check_count

MAX_BYTES = 2**29
MAX_COLUMNS = 25_000
MAX_CELLS = 100_000_000

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("day-first", "month-first")


@dataclass
class Reading:
    """The keywords of `read_table`, which documents them. Every function that takes a table takes these too."""

    number: Sequence[str] = ()
    category: Sequence[str] = ()
    decimal: str | None = None
    dates: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    skip_rows: Sequence[int] = ()
    keep_rows: Sequence[int] = ()
    keep_case: bool = False

    def __post_init__(self) -> None:
        self.number, self.category = listed(self.number), listed(self.category)
        self.skip_rows = [check_count("skip_rows", row, least=0) for row in listed(self.skip_rows)]
        self.keep_rows = [check_count("keep_rows", row, least=0) for row in listed(self.keep_rows)]
        if self.decimal is not None:
            check_choice("decimal", self.decimal, DECIMAL_MARKS)
        if self.dates is not None:
            check_choice("dates", self.dates, DATE_ORDERS)
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one plain character, or 'tab', not {self.separator!r}.")


def listed(values: Any) -> list[Any]:
    """None, one value or several, as a list."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def check_bytes(name: str, size: int) -> None:
    """Refuse a file that holds too much, once unpacked."""
    if size > MAX_BYTES:
        raise ValueError(f"{name} holds more than the limit of {format_size(MAX_BYTES)}. Use a sample of its rows.")


def check_shape(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is too wide, or too large."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out.")
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"{name} spans {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} cells. "
            "Use a sample of its rows."
        )
