"""Returning results in the kind of container that the input had. Rows are always taken by position."""

from typing import Any

import numpy as np

from milk._core.inputs import as_sequence, take
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Array, Floats, Ints

_ROW_WORK = 100  # the cost of a read from a random place in memory


def frame_library(table: Any) -> str | None:
    """The name of the library, such as 'polars', if `table` is a data frame."""
    if isinstance(table, np.ndarray | list):
        return None
    import narwhals

    frame = narwhals.dependencies.is_into_dataframe(table) and hasattr(table, "columns")
    return str(narwhals.get_native_namespace(table).__name__) if frame else None


def as_frame(matrix: Floats, library: str, names: Any, source: Any) -> Any:
    """`matrix` as a frame. A pandas frame takes the index of `source`, if that has one."""
    if library == "pandas":
        import pandas

        return pandas.DataFrame(matrix, source.index if hasattr(source, "iloc") else None, names, copy=False)
    import narwhals

    columns = dict(zip(map(str, names), matrix.T, strict=True))
    return narwhals.from_dict(columns, backend=library).to_native()  # type: ignore[arg-type]


def as_container(values: Any, name: str) -> Any:
    """Something that `take_rows` can index."""
    if getattr(values, "ndim", None) == 0:
        raise TypeError(f"{name} must be a sequence with one entry a row, not a single value.")
    if isinstance(values, list) or hasattr(values, "iloc") or isinstance(values, np.ndarray):
        return values
    import narwhals

    frame = narwhals.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    return as_sequence(values, name) if frame is values else frame


def take_rows(container: Any, rows: Ints) -> Any:
    """Some rows, in a new container of the caller's kind."""
    if isinstance(container, list):
        return take(container, rows)
    if isinstance(container, np.ndarray):
        return gather(container, rows)
    return container.take(rows) if hasattr(container, "iloc") else container[rows].to_native()


def gather(array: Array, rows: Ints) -> Array:
    """`array[rows]`, by all threads."""
    # On any other array `take` would lose a subclass's state, or begin by copying everything.
    if type(array) is not np.ndarray or not array.flags.forc:
        return array[rows]
    out = np.empty_like(array, shape=(len(rows), *array.shape[1:]))

    # mode='clip' only stops `take` from writing through a buffer.
    def by_row(start: int, stop: int) -> None:
        array.take(rows[start:stop], 0, out[start:stop], "clip")

    def by_column(start: int, stop: int) -> None:
        array.T[start:stop].take(rows, -1, out.T[start:stop], "clip")

    if array.flags.c_contiguous:
        parallel_spans(by_row, len(rows), _ROW_WORK + 4 * out[0:1].nbytes)
    else:
        parallel_spans(by_column, array.shape[-1], _ROW_WORK * len(rows))
    return out
