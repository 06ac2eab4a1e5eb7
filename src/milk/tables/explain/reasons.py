"""Rows' contributions, as columns of a frame."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from milk._runtime.types import Floats
from milk.tables.read.sheet import unused_name

_REASONS = 3
_ROUNDING = 1e-12  # of a row's largest contribution, below which another is no reason


def all_contributions(names: Sequence[str], base: Floats, contributions: Floats) -> pl.DataFrame:
    """`base`, and a column for each feature. A feature that is itself called 'base' becomes 'input_base'."""
    names = [unused_name("input_base", names) if name == "base" else name for name in names]
    return pl.DataFrame({"base": base, **dict(zip(names, contributions.T, strict=True))})


def leading_reasons(names: Sequence[str], contributions: Floats) -> dict[str, pl.Series]:
    """Each row's largest contributions, up or down, with their features. They are blank where there are no more."""
    ranked = np.argsort(-abs(contributions), axis=1, kind="stable")[:, :_REASONS]
    sizes, columns = np.take_along_axis(contributions, ranked, axis=1), {}
    for place, (features, size) in enumerate(zip(ranked.T, sizes.T, strict=True), 1):
        blank = np.flatnonzero(abs(size) <= _ROUNDING * abs(sizes[:, 0]))
        columns[f"reason_{place}"] = pl.Series(names).gather(features).scatter(blank, None)
        columns[f"contribution_{place}"] = pl.Series(size).round_sig_figs(4).scatter(blank, None)
    return columns
