"""Writing batches of rows as Parquet, or as CSV in which text stays text."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from milk.tables.formulas import defused

_PIECE = 2**21  # cells


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """A cell or a name that a spreadsheet would run as a formula gets an apostrophe."""
    for index, frame in enumerate(frames):
        if not index:
            names = pl.DataFrame([defused(pl.Series(frame.columns)).to_list()], orient="row")
            file.write(names.write_csv(include_header=False).encode())
        for piece in frame.iter_slices(_PIECE // frame.width + 1):
            file.write(_with_text_defused(piece).write_csv(include_header=False).encode())


def write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Polars cannot add to a Parquet file, so each batch waits in a file of its own."""
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        for frame in frames:
            if len(frame):
                parts.append(Path(folder, f"{len(parts)}.parquet"))
                frame.write_parquet(parts[-1], compression="lz4", statistics=False)
        (pl.scan_parquet(parts, glob=False) if parts else frame.lazy()).sink_parquet(file)


def _with_text_defused(frame: pl.DataFrame) -> pl.DataFrame:
    """All the text is searched as one column, since Polars compiles a pattern anew for each."""
    columns = {column.name: column for column in frame}
    if texts := {name: _text(column) for name, column in columns.items() if not _is_safe(column)}:
        safe = defused(pl.concat(texts.values(), rechunk=True))
        columns |= {name: safe.slice(at * len(frame), len(frame)) for at, name in enumerate(texts)}
    return pl.DataFrame(columns)


def _is_safe(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
