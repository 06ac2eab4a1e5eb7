"""The messages of affinity propagation (Frey and Dueck, 2007).

A row's new availabilities need only the column sums of the responsibilities, and its next responsibilities
need only that row. So one visit, while the row is in cache, does both, and memory is read once an iteration.
Rows are padded to whole vectors, with similarities too low ever to be chosen.
"""

import math

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import fma, lanes, largest, load, maximum, minimum, splat, store, total, where
from milk._runtime.types import Floats


@inline
def _update_availabilities(
    S: Floats, R: Floats, A: Floats, i: int, support: Floats, damping: float
) -> tuple[float, float]:
    """Update row `i` of `A`, and give the highest and second highest of `A + S` in it."""
    own = damping * A[i, i] + (1 - damping) * (support[i] - R[i, i])
    preference, S[i, i] = S[i, i], -math.inf
    highest = second = splat(S, -math.inf)
    for k in range(0, S.shape[1], lanes(S)):
        others = minimum(load(support, k) - maximum(load(R, (i, k)), 0), 0)
        available = fma(others, 1 - damping, load(A, (i, k)) * damping)
        store(A, (i, k), available)
        appeal = available + load(S, (i, k))
        highest, second = maximum(highest, appeal), maximum(second, minimum(highest, appeal))
    A[i, i], S[i, i] = own, preference

    best = largest(highest)
    tied = total(where(highest == best, splat(S, 1), 0)) > 1
    runner_up = best if tied else largest(where(highest == best, second, highest))
    return max(best, own + preference), max(runner_up, min(best, own + preference))


@inline
def _update_responsibilities(
    S: Floats, R: Floats, A: Floats, i: int, best: float, runner_up: float, damping: float, support: Floats
) -> None:
    """Update row `i` of `R`, and add it to `support`: its positive entries, and its diagonal one in any case."""
    for k in range(0, S.shape[1], lanes(S)):
        similar = load(S, (i, k))
        rival = where(load(A, (i, k)) + similar == best, splat(S, runner_up), best)
        responsible = fma(similar - rival, 1 - damping, load(R, (i, k)) * damping)
        store(R, (i, k), responsible)
        store(support, k, load(support, k) + maximum(responsible, 0))
    support[i] += min(R[i, i], 0)


@compiled
def pass_messages(
    S: Floats,
    R: Floats,
    A: Floats,
    start: int,
    stop: int,
    support: Floats,
    damping: float,
    evidence: Floats,
    next_support: Floats,
) -> None:
    """For these rows: finish an iteration, noting the `evidence` that each is an exemplar, and begin the next."""
    for k in range(len(next_support)):
        next_support[k] = 0
    for i in range(start, stop):
        best, runner_up = _update_availabilities(S, R, A, i, support, damping)
        evidence[i] = A[i, i] + R[i, i]
        _update_responsibilities(S, R, A, i, best, runner_up, damping, next_support)
