"""From Weka's ARFF format to a sheet."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.io import arff

from milk.tables.read.formats.dataframes import polars_sheet
from milk.tables.read.sheet import Sheet


def arff_sheet(name: str, content: bytes) -> Sheet:
    """Nominal attributes are categories, whatever they look like."""
    try:
        rows, attributes = arff.loadarff(io.StringIO(content.decode("utf-8-sig"), newline=None))
    except (arff.ArffError, NotImplementedError, ValueError, IndexError, StopIteration) as error:
        raise ValueError(
            f"{name} is an ARFF file that cannot be read ({str(error) or 'it is cut short'}). "
            "milk reads dense ARFF with numeric, nominal and date attributes, so convert this one to CSV."
        ) from error
    if "relational" in attributes.types():
        raise ValueError(f"{name} is an ARFF file with a relational attribute, which is no column of a table.")
    sheet = polars_sheet(name, pl.DataFrame([_column(each.strip("'\""), rows[each]) for each in attributes.names()]))
    return replace(sheet, categorical=[column.name for column in sheet.cells if column.dtype == pl.String])


def _column(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind == "S":
        return pl.Series(name, values.astype(str)).replace("?", None)
    return pl.Series(name, values.astype("datetime64[us]") if values.dtype.kind == "M" else values, nan_to_null=True)
