"""What a caller may say about how a table is read, and the limits on what is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from milk._core.options import check_choice, check_count, check_keywords
from milk._runtime.memory import format_size
from milk.tables.wording import option

MAX_BYTES = 2**29
MAX_ROW_BYTES = 2**26
MAX_COLUMNS = 25_000
MAX_CELLS = 100_000_000

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("day-first", "month-first", "year-first")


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
    header: bool | None = None
    missing: list[str] | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        check_keywords(keywords, [each.name for each in fields(cls)])
        return cls(**keywords)

    def __post_init__(self) -> None:
        self.number, self.category = listed(self.number), listed(self.category)
        self.skip_rows = [check_count("skip_rows", row, least=0) for row in listed(self.skip_rows)]
        self.keep_rows = [check_count("keep_rows", row, least=0) for row in listed(self.keep_rows)]
        if both := set(self.skip_rows) & set(self.keep_rows):
            raise ValueError(f"{option('skip_rows', min(both))} contradicts --keep-rows. Choose one.")
        if self.missing is not None:
            self.missing = [str(marker).strip() for marker in listed(self.missing)]
        if not isinstance(self.header, bool | None):
            raise TypeError(f"header must be True or False, not {self.header!r}. To pass over lines, use skip_rows.")
        for keyword in "encoding", "separator":
            if not isinstance(value := getattr(self, keyword), str | None):
                raise TypeError(f"{keyword} must be a string, not {value!r}.")
        if self.decimal is not None:
            check_choice("decimal", self.decimal, DECIMAL_MARKS)
        if self.dates is not None:
            check_choice("dates", self.dates, DATE_ORDERS)
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one plain character, or 'tab', not {self.separator!r}.")

    def refuse(self, *keywords: str, because: str) -> None:
        """Raise an error if any of these options was given."""
        for keyword in keywords:
            if (value := getattr(self, keyword)) is not None:
                raise ValueError(f"{option(keyword, value)} cannot apply: {because}. Leave it out.")

    def check_rows(self, name: str, unit: str, places: range) -> None:
        """Refuse a row's number that is not among the source's `places`."""
        for keyword in "skip_rows", "keep_rows":
            if absent := [row for row in getattr(self, keyword) if row not in places]:
                extent = f"the {unit}s of {name} run from {places[0]} to {places[-1]}" if places else f"{name} is empty"
                raise ValueError(f"{option(keyword, absent[0])} cannot apply: {extent}.")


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
