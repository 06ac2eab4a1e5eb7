"""Self-organising maps."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from milk._core.inputs import as_floats, as_matrix, as_vector, check_values
from milk._core.options import check_count, check_number, check_pair
from milk._core.randomness import RandomSource, generator
from milk._numeric.distances.panels import as_panels, padded
from milk._numeric.distances.screening import magnitude
from milk._numeric.shuffling import permutation
from milk._runtime.memory import require_memory
from milk._runtime.progress import progress_bar
from milk._runtime.threads import checkpoint
from milk._runtime.types import Floats, Ints
from milk.unsupervised._som_loops import COLUMN, PADDING, ROW, train_map

__all__ = ["closest", "putpoints", "som"]

_BATCH = 2**14  # the most updates in one compiled call, which Ctrl-C cannot interrupt


def som(
    data: Any,
    shape: tuple[int, int],
    iterations: int = 1000,
    L: float = 0.2,
    radius: float = 4,
    R: RandomSource = None,
) -> Floats:
    """Fit a grid of nodes to the data, so that neighbours on the grid are alike.

    The nodes start at sampled rows. Training is as in `putpoints`, but `L` and `radius` shrink towards zero.

    Parameters
    ----------
    data : array-like
        One example a row.
    shape : (int, int)
        Rows and columns of the grid.
    iterations : int
        Passes over the data.
    L : float
        The share of the way to a point that its nearest node moves, at first.
    radius : float
        Nodes up to this many grid steps from the nearest one move too, at first.
    R : int or generator, optional
        The source of randomness.

    Returns
    -------
    ndarray
        Of shape `shape + (features,)`.

    Examples
    --------
    >>> grid = som([0, 0, 5, 5, 10, 10], (1, 3), R=0)
    >>> abs(np.diff(grid.ravel())).round().tolist()
    [5.0, 5.0]
    """
    points = as_matrix(data, "data")
    sizes = check_pair("shape", shape, "(8, 8)")
    height, width = (check_count(f"shape[{axis}]", size) for axis, size in enumerate(sizes))
    _check_training(L, radius, iterations)
    _require_room(height, width, points, points.dtype)
    rng = generator(R)
    grid = points[rng.choice(len(points), (height, width), replace=height * width > len(points))]
    # The neighbourhood closes early, which leaves most of the run for fitting the ordered nodes to the data.
    return _trained(grid, points, iterations, rng, lambda left: (L * np.minimum(4 * left, 1), radius * left**3))


def putpoints(
    grid: Floats,
    points: Any,
    L: float = 0.2,
    radius: float = 4,
    iterations: int = 1,
    shuffle: bool = True,
    R: RandomSource = None,
) -> None:
    """Train `grid` further, in place.

    Each point in turn finds its nearest node. A node `r <= radius` steps from that one, counting along rows
    and columns, moves `L / (1 + r)` of the way to the point. The other arguments are those of `som`.

    Parameters
    ----------
    grid : ndarray
        Floats, of shape `(rows, columns, features)`.
    points : array-like
        One point a row, or a single point.
    shuffle : bool
        Whether each pass takes the points in a new random order.

    Examples
    --------
    >>> grid = np.zeros((1, 3, 1))
    >>> putpoints(grid, [[8]], L=0.5, radius=1)
    >>> grid.ravel().tolist()
    [4.0, 2.0, 0.0]
    """
    if not isinstance(grid, np.ndarray) or grid.dtype.kind != "f":
        raise TypeError("grid is changed in place, so it must be a NumPy array of floats. Use np.array(grid, float).")
    if not grid.flags.writeable:
        raise ValueError("grid is changed in place, but is read-only. Use grid.copy().")
    nodes, rows = _as_grid(grid), as_floats(points, "points")
    single = rows.shape == nodes.shape[2:]
    rows = as_matrix(rows[None] if single else rows, "points", columns=nodes.shape[2])
    _check_training(L, radius, iterations)
    _require_room(len(nodes), nodes.shape[1], rows, np.result_type(nodes, rows))
    if magnitude(rows, "points") > float(np.finfo(grid.dtype).max):
        raise ValueError(f"points has values too large for a grid of {grid.dtype}. Use grid.astype(float).")
    rng = generator(R) if shuffle else None
    grid[...] = _trained(nodes, rows, iterations, rng, lambda left: (np.full_like(left, L), np.full_like(left, radius)))


def closest(grid: Any, point: Any) -> tuple[int, int]:
    """The row and column of the node nearest to `point`; the first, if there is a tie.

    Examples
    --------
    >>> closest([[[0, 0], [0, 1]], [[1, 0], [1, 1]]], [0.9, 0.2])
    (1, 0)
    """
    nodes, point = _as_grid(grid), as_vector(np.atleast_1d(as_floats(point, "point")), "point")
    if len(point) != nodes.shape[2]:
        raise ValueError(f"point must have {nodes.shape[2]} features, as the grid's nodes do, not {len(point)}.")
    require_memory(16 * nodes.size, "Searching grid", "Search a few of its rows at a time.")
    shift = _largest_safe_shift(np.float64, nodes, point)
    differences = np.ldexp(nodes, shift, dtype=np.float64) - np.ldexp(point, shift)
    return divmod(int(np.vecdot(differences, differences).argmin()), len(nodes[0]))


def _as_grid(grid: Any) -> Floats:
    nodes = as_floats(grid, "grid")
    if nodes.ndim != 3 or not nodes.size:
        raise ValueError(f"grid must have shape (rows, columns, features), none of them 0, not {nodes.shape}.")
    check_values(nodes, "grid")
    return nodes


def _check_training(L: float, radius: float, iterations: int) -> None:
    check_number("L", L, least=0, most=1)
    check_number("radius", radius, least=0)
    check_count("iterations", iterations)


def _require_room(height: int, width: int, points: Floats, dtype: np.dtype[Any]) -> None:
    count, row_bytes = len(points), points.shape[1] * dtype.itemsize
    size = height * width * (5 * row_bytes + 48) + count * (row_bytes + 32)
    what = f"Training a {height}×{width} map on {count} points"
    require_memory(size, what, "Choose a smaller shape, or pass some of the points at a time to putpoints.")


def _largest_safe_shift(dtype: Any, *arrays: Floats) -> int:
    """The power of two that makes these values as large as they can be while squared distances stay finite."""
    size = max(magnitude(array, "data") for array in arrays)
    return int(np.finfo(dtype).maxexp // 2 - 16 - math.frexp(size)[1])


def _trained(
    grid: Floats,
    points: Floats,
    passes: int,
    rng: np.random.Generator | None,
    schedule: Callable[[Floats], tuple[Floats, Floats]],
) -> Floats:
    """A trained copy of `grid`. `schedule` gives each update's rate and radius, from the share of the run left."""
    height, width, depth = grid.shape
    dtype, count = np.result_type(grid, points), height * width
    shift = _largest_safe_shift(dtype, grid, points)
    points, nodes = np.ldexp(points, shift, dtype=dtype), np.ldexp(grid, shift, dtype=dtype).reshape(count, depth)
    panels = as_panels(nodes)
    positions = np.full((3, padded(count, dtype)), np.inf, dtype)
    positions[ROW, :count], positions[COLUMN, :count] = np.divmod(np.arange(count), width)
    positions[PADDING, :count] = 0

    winners, done, total = np.zeros(len(points), np.intp), 0, passes * len(points)
    batch = min(_BATCH, max(2**28 // panels.size, 1))
    with progress_bar("Training the map", -(-total // batch)) as advance:
        for order in _batches(len(points), passes, batch, rng):
            checkpoint()
            rates, radii = schedule(1 - np.arange(done, done + len(order)) / total)
            train_map(panels, positions, width, points, order, rates, radii.clip(max=count), winners)
            done += len(order)
            advance()
    return np.ldexp(panels.transpose(0, 2, 1).reshape(-1, depth)[:count], -shift).reshape(grid.shape)


def _batches(count: int, passes: int, size: int, rng: np.random.Generator | None) -> Iterator[Ints]:
    """The row numbers of every pass, end to end, in pieces of `size`."""
    waiting, together = np.empty(0, np.intp), _BATCH // max(count, 1) + 1
    for done in range(0, passes, together):
        waiting = np.concatenate([waiting, *(permutation(count, rng) for _ in range(min(together, passes - done)))])
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]
    if len(waiting):
        yield waiting
