"""The message passing of affinity propagation (Frey and Dueck, 2007).

A row's new availabilities need only the column sums of the responsibilities, and its next responsibilities need only
that row. So both are updated while the row is in the cache, and memory is read once an iteration.

The names are the paper's, and `width` is n, padded to whole vectors:

S: (n, width), the similarities, with the preferences on the diagonal. The padding is too low ever to be chosen.
R, A: (n, width), the responsibilities and the availabilities.
column_sums: (width,), the sums of R's positive entries, and of its diagonal whatever the sign.
"""

import math

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import fma, lanes, largest, load, maximum, minimum, splat, store, total, where
from milk._runtime.types import Floats


@inline
def _update_availabilities(
    S: Floats, R: Floats, A: Floats, i: int, column_sums: Floats, damping: float
) -> tuple[float, float]:
    """Update row `i` of `A`, and return the highest and second highest of `A + S` in it."""
    own = damping * A[i, i] + (1 - damping) * (column_sums[i] - R[i, i])
    preference, S[i, i] = S[i, i], -math.inf
    highest = second = splat(S, -math.inf)
    for k in range(0, S.shape[1], lanes(S)):
        others = minimum(load(column_sums, k) - maximum(load(R, (i, k)), 0), 0)
        available = fma(others, 1 - damping, load(A, (i, k)) * damping)
        store(A, (i, k), available)
        combined = available + load(S, (i, k))
        highest, second = maximum(highest, combined), maximum(second, minimum(highest, combined))
    A[i, i], S[i, i] = own, preference

    best = largest(highest)
    tied = total(where(highest == best, splat(S, 1), 0)) > 1
    runner_up = best if tied else largest(where(highest == best, second, highest))
    return max(best, own + preference), max(runner_up, min(best, own + preference))


@inline
def _update_responsibilities(
    S: Floats, R: Floats, A: Floats, i: int, best: float, runner_up: float, damping: float, column_sums: Floats
) -> None:
    """Update row `i` of `R`, and add it to `column_sums`."""
    for k in range(0, S.shape[1], lanes(S)):
        similar = load(S, (i, k))
        best_other = where(load(A, (i, k)) + similar == best, splat(S, runner_up), best)
        responsible = fma(similar - best_other, 1 - damping, load(R, (i, k)) * damping)
        store(R, (i, k), responsible)
        store(column_sums, k, load(column_sums, k) + maximum(responsible, 0))
    column_sums[i] += min(R[i, i], 0)


@compiled
def pass_messages(
    S: Floats,
    R: Floats,
    A: Floats,
    start: int,
    stop: int,
    column_sums: Floats,
    damping: float,
    evidence: Floats,
    next_column_sums: Floats,
) -> None:
    """For rows `start` to `stop`, finish one iteration and begin the next.

    evidence: (n,), filled with the diagonal of A + R, which is positive for an exemplar.
    next_column_sums: (width,), filled with these rows' part of the next `column_sums`.
    """
    for k in range(len(next_column_sums)):
        next_column_sums[k] = 0
    for i in range(start, stop):
        best, runner_up = _update_availabilities(S, R, A, i, column_sums, damping)
        evidence[i] = A[i, i] + R[i, i]
        _update_responsibilities(S, R, A, i, best, runner_up, damping, next_column_sums)
