"""Checking what callers pass, and converting it to the arrays that the rest of the package assumes."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from milk._core.input_loops import has_nonfinite
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Array, Floats, Ints

type Rows = Any
"""Examples as a learner reads them: a float matrix for most, an array or a list of any objects for some."""

type Names = tuple[str, ...] | None
"""Of the columns of a frame."""

type Allowed = Literal["finite", "nan", "anything"]

_FEW_CELLS = 2**18  # are not worth sharing among threads
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def as_floats(values: Any, name: str, *, keep_order: bool = False) -> Floats:
    """A C-contiguous float32 or float64 array of any shape, unchecked. It may share the caller's memory.

    With `keep_order`, an array in Fortran order stays so.
    """
    array = values if type(values) is np.ndarray else _as_array(values, name)
    if keep_order and array.flags.fnc and array.dtype.kind in "biuf":
        return as_floats(array.T, name).T
    if array.dtype not in _FLOATS:
        array = _converted(array, name)
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned):
        return own_copy(array, name)
    return flagged_writeable(array)


def as_matrix(
    values: Any, name: str, *, allow: Allowed = "finite", columns: int | None = None, keep_order: bool = False
) -> Floats:
    """A checked float matrix, with a row for each example. A flat list is one column.

    Without `columns` it must not be empty. With it, it must be that wide, and may have no rows.
    """
    matrix = as_floats(values, name, keep_order=keep_order)
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1 if len(matrix) or not columns else columns)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a table of rows and columns, but has shape {matrix.shape}.")
    if columns is None and not matrix.size:
        raise ValueError(f"{name} is empty: it has no {'columns' if len(matrix) else 'rows'}.")
    if columns is not None and matrix.shape[1] != columns:
        raise ValueError(f"{name} must have {columns} columns (features) per row, not {matrix.shape[1]}.")
    check_values(matrix, name, allow)
    return matrix


def as_vector(values: Any, name: str, *, allow: Allowed = "finite", length: int | None = None) -> Floats:
    """A checked, flat float64 array."""
    vector = as_floats(values, name).astype(np.float64, copy=False)
    if vector.ndim != 1:
        raise ValueError(f"{name} must be a flat list of numbers, but has shape {vector.shape}.")
    if length is not None:
        check_length(name, vector, length)
    check_values(vector, name, allow)
    return vector


def as_weights(weights: Any, length: int, name: str = "weights") -> Floats:
    """One non-negative weight a row, not all of them zero."""
    vector = as_vector(weights, name, length=length)
    if (vector < 0).any():
        row = int(np.argmax(vector < 0))
        raise ValueError(f"{name} must not be negative, but row {row} has {vector[row]}.")
    if not vector.any():
        raise ValueError(f"{name} are all zero, so no row would count.")
    return vector


def either_weights(weights: Any, sample_weight: Any) -> Any:
    """The one that is given, of an argument that also goes by scikit-learn's name."""
    if weights is not None and sample_weight is not None:
        raise ValueError("Give weights or sample_weight, not both: they are two names for one argument.")
    return sample_weight if weights is None else weights


def as_sequence(values: Any, name: str) -> Rows:
    """Examples of any kind, left as they are, in an array or a list that is indexed by position."""
    _refuse_sparse(values, name)
    if isinstance(values, str | bytes | Mapping | set | frozenset) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence with one entry a row, not {type(values).__name__}.")
    return np.asarray(values) if hasattr(values, "__array__") else list(values)


def as_examples(features: Any) -> Rows:
    """As `as_sequence`, but a frame or a `RawTable` stays one, for a learner that will read it later."""
    has_typed_columns = hasattr(features, "columns") or hasattr(features, "schema")
    return features if has_typed_columns else as_sequence(features, "features")


def own_copy(array: Array, name: str, dtype: DTypeLike | None = None) -> Array:
    """`array` in C order, and perhaps as another type. A large one is copied by all the threads."""
    dtype = array.dtype if dtype is None else np.dtype(dtype)
    if array.size < _FEW_CELLS:
        return array.astype(dtype, order="C")
    require_memory(array.size * dtype.itemsize, f"A copy of {name} as {dtype} in C order", "Use fewer rows.")
    copy = np.empty(array.shape, dtype)
    parallel_spans(
        lambda start, stop: np.copyto(copy[start:stop], array[start:stop], "unsafe"), len(copy), 16 * copy[0].size
    )
    return copy


def is_own_copy(array: Floats, values: Any) -> bool:
    """Whether `array`, which was read from `values`, is sure to be a copy that we may overwrite."""
    return isinstance(values, np.ndarray) and not np.may_share_memory(array, values)


def take(rows: Rows, indices: Ints) -> Rows:
    """The examples at `indices`, in a new array, frame or list."""
    if hasattr(rows, "columns") and not hasattr(rows, "iloc"):
        import narwhals

        return narwhals.from_native(rows, eager_only=True)[indices].to_native()
    return rows.take(indices, axis=0) if hasattr(rows, "take") else [rows[i] for i in indices.tolist()]


def in_chunks(numbers: Ints, length: int) -> list[Ints]:
    """`numbers`, so many at a time."""
    return [numbers[start : start + length] for start in range(0, len(numbers), length)]


def check_length(name: str, values: Any, rows: int) -> None:
    """Refuse `values` unless it has one entry for each of `rows` rows."""
    if len(values) != rows:
        raise ValueError(f"{name} has length {len(values)}, but there are {rows} rows: give one for each row.")


def check_values(array: Floats, name: str, allow: Allowed = "finite") -> None:
    """Refuse infinity, and NaN unless it is allowed, naming the first such cell."""
    if allow == "anything" or not _has_nonfinite(array.ravel("A"), allow == "finite"):
        return
    bad = ~np.isfinite(array) if allow == "finite" else np.isinf(array)
    cell = np.unravel_index(np.argmax(bad), array.shape)
    fault = "NaN" if np.isnan(array[cell]) else "infinity"
    raise ValueError(f"{name} has {fault} in {_place(cell)}. Fill it first, for instance with chkfinite().")


def column_names(table: Any) -> Names:
    """A data frame's column names, if they are distinct strings. Anything else has none."""
    names = tuple(getattr(table, "column_names", None) or getattr(table, "columns", ()))
    usable = names and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if usable else None


def match_columns(table: Any, names: Sequence[str] | None, name: str) -> Any:
    """`table` with the columns `names`, in that order. Without names on both sides, position decides."""
    found = column_names(table) if names else None
    if not names or not found or found == tuple(names):
        return table
    if missing := [column for column in names if column not in found]:
        raise ValueError(f"{name} lacks columns that were there in training: {', '.join(map(repr, missing))}.")
    import narwhals

    return narwhals.from_native(table, eager_only=True).select(list(names)).to_native()


def flagged_writeable(array: Array) -> Array:
    """The same memory without the read-only flag, for which Numba would compile every loop again."""
    if array.flags.writeable:
        return array
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _has_nonfinite(cells: Floats, nan_counts: bool) -> bool:
    if len(cells) < _FEW_CELLS:
        return has_nonfinite(cells, nan_counts)
    return any(parallel_spans(lambda start, stop: has_nonfinite(cells[start:stop], nan_counts), len(cells), 4))


def _place(cell: Sequence[Any]) -> str:
    return f"row {cell[0]}, column {cell[1]}" if len(cell) == 2 else f"row {', '.join(map(str, cell)) or 0}"


def _refuse_sparse(values: Any, name: str) -> None:
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(values):
        raise TypeError(f"{name} is a sparse matrix. Make it dense first, with .toarray().")


def _as_array(values: Any, name: str) -> Array:
    if not isinstance(values, list):
        _refuse_sparse(values, name)
        if isinstance(values, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(values), np.nan, as_floats(values.data, name))
        if isinstance(values, Iterable) and not hasattr(values, "__len__"):
            values = list(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        lengths = [np.size(row) for row in values]
        row = next((i for i, length in enumerate(lengths) if length != lengths[0]), None)
        detail = f": row 0 has length {lengths[0]}, and row {row} has length {lengths[row]}" if row else ""
        raise ValueError(f"{name} has rows of different lengths{detail}.") from error
    # One text cell makes NumPy turn every number into text; keep them apart so as to name the culprit.
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def _converted(array: Array, name: str) -> Floats:
    if array.dtype.kind in "biuf" or not array.size:
        return own_copy(array, name, np.float32 if array.dtype.str[1:] == "f4" else np.float64)
    if array.dtype.kind not in "OUST":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.")
    cells = array.ravel().tolist()
    blank = {kind for kind in set(map(type, cells)) if kind.__name__ in ("NoneType", "NAType")}
    for kind in dict.fromkeys(map(type, cells)):
        if kind not in blank and (not issubclass(kind, Number | np.bool_) or issubclass(kind, complex)):
            first = list(map(type, cells)).index(kind)
            what = "text" if issubclass(kind, str | bytes) else f"a {kind.__name__}"
            place = _place(np.unravel_index(first, array.shape))
            raise ValueError(f"{name} must hold numbers, but has {what} in {place}: {cells[first]!r:.60}.")
    try:
        return np.array([np.nan if type(cell) in blank else cell for cell in cells], float).reshape(array.shape)
    except OverflowError:
        first = next(i for i, cell in enumerate(cells) if type(cell) not in blank and abs(cell) > sys.float_info.max)
        place = _place(np.unravel_index(first, array.shape))
        raise ValueError(f"{name} has a number beyond the range of a float in {place}.") from None
