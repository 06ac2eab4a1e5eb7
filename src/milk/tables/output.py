"""Writing a frame as CSV in which text stays text."""

from collections.abc import Iterator

import polars as pl

_FORMULA = r"(?s)^(?:[\t\r]|\s*[=@＝＠]|\s*[-+－＋].*\w)"
_NUMBER = r"^\s*[-+][$€£]?[\d.,' \u00a0\u202f]*\d\.?(?:[eE][-+]?\d+)?\s*[%€]?\s*$"
_PIECE = 2**21  # cells


def csv_pieces(frame: pl.DataFrame) -> Iterator[str]:
    r"""CSV, some rows at a time. A cell or a name that a spreadsheet would run as a formula gets an apostrophe.

    >>> list(csv_pieces(pl.DataFrame({"=a": ["=1+1", "-1.5", "-", "-A1"]})))
    ["'=a\n", "'=1+1\n-1.5\n-\n'-A1\n"]
    """
    yield pl.DataFrame([_defused(pl.Series(frame.columns)).to_list()], orient="row").write_csv(include_header=False)
    for piece in frame.iter_slices(_PIECE // frame.width + 1):
        yield _with_text_defused(piece).write_csv(include_header=False)


def _with_text_defused(frame: pl.DataFrame) -> pl.DataFrame:
    """All the text is searched as one column, since Polars compiles a pattern anew for each."""
    columns = {column.name: column for column in frame}
    if texts := {name: _text(column) for name, column in columns.items() if not _is_safe(column)}:
        defused = _defused(pl.concat(texts.values(), rechunk=True))
        columns |= {name: defused.slice(at * len(frame), len(frame)) for at, name in enumerate(texts)}
    return pl.DataFrame(columns)


def _is_safe(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)


def _defused(cells: pl.Series) -> pl.Series:
    text = pl.first()
    live = cells.to_frame().select(text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).to_series()
    return cells.zip_with(~live.fill_null(False), "'" + cells) if live.any() else cells
