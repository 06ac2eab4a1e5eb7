"""From a Parquet file to sheets, with the columns that the frame which was saved had."""

import json
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import polars as pl

from milk.tables.read.formats.dataframes import polars_sheet
from milk.tables.read.reading_options import Reading, check_shape
from milk.tables.read.sheet import Sheet

_BATCH_CELLS = 2**21
_BATCH_ROWS = 2**16
_PERIOD_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}


def parquet_sheets(
    name: str, file: IO[bytes], reading: Reading, wanted: Collection[str], limited: bool
) -> Iterator[Sheet]:
    """In batches if the rows are for a model, which needs the columns `wanted`."""
    file.seek(0, os.SEEK_END)  # or a seek within Python's buffer would not move the descriptor, which Polars reads
    try:
        file.seek(0)
        pandas = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        file.seek(0)
        scan = pl.scan_parquet(file)
        height, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        check_shape(name, height if limited else 0, width)
        reading.check_rows(name, "row", range(height))
        step = min(_BATCH_CELLS // (width or 1), _BATCH_ROWS) if wanted else height or 1
        categorical = [each["field_name"] for each in pandas.get("columns", ()) if each["pandas_type"] == "categorical"]
        for start in range(0, height or 1, step):
            frame = _as_in_pandas(scan.slice(start, step).collect(), pandas, wanted)
            sheet = polars_sheet(name, frame)
            yield replace(sheet, places=start + np.arange(len(frame)), categorical=[*sheet.categorical, *categorical])
    except (pl.exceptions.PolarsError, json.JSONDecodeError) as error:
        raise ValueError(f"{name} is a truncated or damaged Parquet file: {str(error).splitlines()[0]}") from error


def _as_in_pandas(frame: pl.DataFrame, metadata: dict[str, Any], wanted: Collection[str]) -> pl.DataFrame:
    """pandas stores its index as a column, and a period as a count."""
    index = [name for name in metadata.get("index_columns", ()) if isinstance(name, str) and name not in wanted]
    types = {column.get("field_name"): str(column.get("numpy_type")) for column in metadata.get("columns", ())}
    columns = []
    for column in frame:
        if (kind := types.get(column.name, "")).startswith("period["):
            column = _periods(column, kind[len("period[") : -1])
        numbers_rows = column.name in index and not wanted and column.dtype.is_integer() and column.is_unique().all()
        if not (numbers_rows or (column.name in index and column.name.startswith("__index_level_"))):
            columns.append(column)
    return pl.DataFrame(columns)


def _periods(column: pl.Series, frequency: str) -> pl.Series:
    """Periods as pandas spells them. They are counted from 1970."""
    column = column.to_physical()
    counts = column.fill_null(0).to_numpy()
    if frequency in _PERIOD_UNITS:
        unit = _PERIOD_UNITS[frequency]
        texts = np.datetime_as_string(counts.astype(f"datetime64[{unit}]"), "m" if unit == "h" else None).tolist()
    elif frequency == "Q-DEC":
        texts = [f"{1970 + count // 4}Q{count % 4 + 1}" for count in counts.tolist()]
    elif frequency == "W-SUN":
        mondays, sundays = ((7 * counts + day).astype("datetime64[D]") for day in (-10, -4))
        texts = [f"{monday}/{sunday}" for monday, sunday in zip(mondays, sundays, strict=True)]
    else:
        return column
    spelled = pl.Series(column.name, texts, pl.String).str.replace("T", " ", literal=True)
    return spelled.scatter(column.is_null().arg_true(), None)
