"""The matrix of distances between two sets of rows, accurate at any offset and scale."""

import math

import numpy as np

from milk._numeric.distances.pairwise_loops import fill_direct_distances, fill_distances, products_to_distances
from milk._numeric.distances.panels import Points, exact_centre
from milk._numeric.distances.screening import magnitude, shifted
from milk._numeric.linalg.products import cross
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats

_FEW = 4  # points on one side, up to which differences are quicker than products
_WIDE = 128  # from this many columns on, BLAS is quicker in spite of a second pass over the result
_TINY, _HUGE = 1e-130, 1e140  # between which the largest value must lie, for squares to be safe
_TOP_EXPONENT = 450  # a little below that of _HUGE
_FAR_FROM_ORIGIN = 2.0**-6  # if distances are below this share of the norms, centre the points first
_TASK_ROWS = 48  # whole tiles, and enough of them to be worth a pass over the panels
ENTRY_WORK = 30  # the cost of writing one distance to fresh memory


def distance_matrix(X: Floats, Y: Floats, root: bool) -> Floats:
    """The float64 squared distances, or with `root` the distances, from each row of `X` to each row of `Y`."""
    distances = distances_in_range(X, Y, root)
    return _extreme_distances(X, Y, root) if distances is None else distances


def distances_in_range(X: Floats, Y: Floats, root: bool) -> Floats | None:
    """`distance_matrix`, or `None` if the values are so large or small that their squares could overflow or vanish."""
    method = _by_differences if min(len(X), len(Y)) <= _FEW else _by_blas if X.shape[1] >= _WIDE else _by_panels
    return method(X, Y, root)


def _by_differences(X: Floats, Y: Floats, root: bool) -> Floats | None:
    """For a few points on one side: subtract them from the other side, which is read only once."""
    many, few = (X, Y) if len(X) >= len(Y) else (Y, X)
    out = _direct_distances(many, few)
    if not (out.max() < _HUGE**2 and (out.max() > _TINY**2 or abs(few).max() > np.float64(_TINY))):
        return None
    out = np.sqrt(out, out=out) if root else out
    return out if many is X else np.ascontiguousarray(out.T)


def _by_blas(X: Floats, Y: Floats, root: bool) -> Floats | None:
    """For long rows: one matrix product, which needs no copy, and only half of the work if `Y` is `X`."""
    left = _with_norms(X)
    right = left if Y is X else _with_norms(Y)
    if not _TINY**2 < np.maximum(left.norms.max(), right.norms.max()) < _HUGE**2:
        return None
    step = -(-len(X) // _FEW)
    if np.median(_direct_distances(X[::step].copy(), Y[-1:])) < left.norms[::step].mean() * _FAR_FROM_ORIGIN:
        centre = exact_centre(_column_ranges(X, Y))
        left = Points.around(centre, X, float)
        right = left if Y is X else Points.around(centre, Y, float)
    out = cross(left.rows, right.rows)

    def convert(start: int, stop: int) -> None:
        products_to_distances(
            out[start:stop], left.rows[start:stop], left.norms[start:stop], right.rows, right.norms, root
        )

    parallel_spans(convert, len(X), len(Y) * ENTRY_WORK)
    return out


def _by_panels(X: Floats, Y: Floats, root: bool) -> Floats | None:
    """For short rows: tiles of distances, each entry of which is written only once."""
    ranges = _column_ranges(X, Y)
    if not _TINY < abs(ranges).max() < _HUGE:
        return None
    if len(X) < min(len(Y), 2 * X.shape[1]):  # the result is then cheaper to transpose than Y is to lay out
        return _panel_distances(Y, X, exact_centre(ranges), root).T.copy()
    return _panel_distances(X, Y, exact_centre(ranges), root)


def _panel_distances(X: Floats, Y: Floats, centre: Floats, root: bool) -> Floats:
    out, targets = np.empty((len(X), len(Y))), Points.around(centre, Y, float)
    panels = targets.panels

    def run(start: int, stop: int) -> None:
        points = Points.around(centre, X[start:stop], float)
        fill_distances(points.rows, points.norms, panels, targets.norms, root, out[start:stop])

    parallel_spans(run, len(X), len(targets.norms) * (X.shape[1] + ENTRY_WORK), multiple=_TASK_ROWS)
    return out


def _direct_distances(many: Floats, few: Floats) -> Floats:
    out, few = np.empty((len(many), len(few))), few.astype(float, copy=False)
    parallel_spans(
        lambda start, stop: fill_direct_distances(many[start:stop], few, out[start:stop]),
        len(many),
        (many.shape[1] + 8) * (4 + 2 * len(few)),
    )
    return out


def _with_norms(X: Floats) -> Points:
    origin = np.zeros(X.shape[1])
    if X.dtype != np.float64:
        return Points.around(origin, X, float)
    return Points(X, _direct_distances(X, origin[None]).ravel())


def _column_ranges(X: Floats, Y: Floats) -> Floats:
    """Two rows, with each column's least and greatest value."""
    statistics = ColumnStatistics.of(X, "X", allow="finite", moments=False)
    if Y is not X:
        statistics = statistics.merged(ColumnStatistics.of(Y, "Y", allow="finite", moments=False))
    return np.array([statistics.low, statistics.high])


def _extreme_distances(X: Floats, Y: Floats, root: bool) -> Floats:
    """`distance_matrix` for values whose squares might overflow or vanish. They are first scaled by a power of two."""
    if not (largest := max(magnitude(X, "X"), magnitude(Y, "Y"))):
        return np.zeros((len(X), len(Y)))
    shift, power = largest_safe_shift(largest), 1 if root else 2
    scaled = shifted(X, shift)
    out = distance_matrix(scaled, scaled if Y is X else shifted(Y, shift), root)
    with np.errstate(over="ignore", under="ignore"):
        for i, row in enumerate(out):
            vanished = np.flatnonzero(row < _TINY**power)  # even in that unit
            np.ldexp(row, -power * shift, out=row)
            row[vanished] = np.hypot.reduce(Y[vanished] - X[i].astype(float), axis=1, initial=0.0) ** power
            if row.max() == math.inf:
                cure = "Scale the data down" if root else "Scale the data down, or use distance='euclidean'"
                raise ValueError(f"X has a point, in row {i}, whose distances are too large for float64. {cure}.")
    return out


def largest_safe_shift(largest: float) -> int:
    """The power of two that makes values up to `largest` as large as is safe."""
    return _TOP_EXPONENT - math.frexp(largest)[1]
