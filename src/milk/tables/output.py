"""Writing a frame as CSV in which text stays text."""

import polars as pl

_FORMULA = r"^(?:[\t\r]|\s*[=@＝＠]|\s*[-+－＋].*\w)"
_NUMBER = r"^\s*[-+][$€£]?[\d.,' \u00a0\u202f]*\d\.?(?:[eE][-+]?\d+)?\s*[%€]?\s*$"


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """UTF-8 CSV. A cell or a name that a spreadsheet would run as a formula gets an apostrophe before it.

    >>> csv_bytes(pl.DataFrame({"=a": ["=1+1", "-1.5", "-", "-A1"]})).decode().split()
    ["'=a", "'=1+1", '-1.5', '-', "'-A1"]
    """
    header = pl.DataFrame([_defused(pl.Series(frame.columns)).to_list()], orient="row")
    body = pl.DataFrame([column if _is_safe(column) else _defused(_text(column)) for column in frame])
    return (header.write_csv(include_header=False) + body.write_csv(include_header=False)).encode()


def _is_safe(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)


def _defused(column: pl.Series) -> pl.Series:
    text = pl.first()
    live = text.str.contains(f"(?s){_FORMULA}") & ~text.str.contains(_NUMBER)
    return column.to_frame().select(pl.when(live).then("'" + text).otherwise(text)).to_series().alias(column.name)
