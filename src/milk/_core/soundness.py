"""What the `_check` methods of models are made of. Compiled loops trust their arrays, so `load` must not."""

from typing import Any

import numpy as np

from milk._runtime.types import Ints


def require(condition: Any, fault: str) -> None:
    """Refuse with `fault` unless `condition` holds."""
    if not condition:
        raise ValueError(fault)


def check_array(name: str, array: Any, *shape: int | None, dtype: type = np.float64, finite: bool = True) -> None:
    """Require an array of this type and shape, in which `None` stands for any length."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name} must be an array of {np.dtype(dtype)}")
    fits = array.ndim == len(shape) and all(n in (None, found) for n, found in zip(shape, array.shape, strict=True))
    require(fits, f"{name} must have shape {shape}, not {array.shape}")
    require(not finite or np.isfinite(array).all(), f"{name} must be finite")


def check_indices(name: str, indices: Any, count: int) -> None:
    """Require a flat array of positions among `count` things."""
    check_array(name, indices, None, dtype=np.intp)
    require(((indices >= 0) & (indices < count)).all(), f"{name} must be from 0 to {count - 1}")


def check_runs(starts: Ints, members: Ints) -> None:
    """Require that `starts` cut the whole of `members` into one or more runs, each of which ascends."""
    check_array("members", members, None, dtype=np.intp)
    check_indices("starts", starts, len(members) + 1)
    whole = len(starts) > 1 and starts[0] == 0 and starts[-1] == len(members) and (np.diff(starts) >= 0).all()
    require(whole, "starts must rise from 0 to the number of members")
    require(np.isin(np.flatnonzero(np.diff(members) <= 0) + 1, starts).all(), "members must ascend within each run")
