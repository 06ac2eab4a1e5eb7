"""The lasso in Gram form: minimise ½·βᵀGβ - cᵀβ + penalty·‖β‖₁. A feature's `pull` is its entry of c - Gβ.

Coordinate descent finds which coefficients are not zero, but crawls when features are correlated. So between
sweeps, Newton's method solves for those coefficients exactly (Osborne, Presnell and Turlach, 2000), with a
Cholesky factor that is updated as features come and go, and that lasts from one penalty to the next.

`factor[:size, :size]` is upper triangular, and its column i belongs to feature `order[i]`.
"""

import math

from milk._runtime.jit import inline, kernel, reordering_kernel
from milk._runtime.types import Floats, Ints

RIDGE = 1e-12  # added to G's diagonal, in proportion, so that dependent features still have a factor
ROUNDING = 4e-15  # of a pull, relative to the terms that cancel in it
SIZE, CREDIT = range(2)  # the entries of `state`: the factor's size, and how many columns it may afford to gain
FREE_COLUMNS = 24
WORK = 2e8  # operations between two returns to Python


@reordering_kernel
def subtract(target: Floats, multiple: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] -= multiple * source[i]


@reordering_kernel
def solve_upper(factor: Floats, size: int, vector: Floats) -> None:
    """Divide `vector` by the factor."""
    for i in range(size - 1, -1, -1):
        row, known, total = factor[i, i + 1 : size], vector[i + 1 : size], 0.0
        for j in range(len(row)):
            total += row[j] * known[j]
        vector[i] = (vector[i] - total) / factor[i, i]


@kernel
def solve_lower(factor: Floats, size: int, vector: Floats) -> None:
    """Divide `vector` by the factor's transpose."""
    for i in range(size):
        vector[i] /= factor[i, i]
        subtract(vector[i + 1 : size], vector[i], factor[i, i + 1 : size])


@inline
def append_column(gram: Floats, factor: Floats, order: Ints, size: int, feature: int, column: Floats) -> None:
    for i in range(size):
        column[i] = gram[feature, order[i]]
    solve_lower(factor, size, column)
    pivot = gram[feature, feature]
    for i in range(size):
        factor[i, size] = column[i]
        pivot -= column[i] * column[i]
    factor[size, size] = math.sqrt(max(pivot, 0.0) + RIDGE * gram[feature, feature])
    order[size] = feature


@kernel
def delete_column(factor: Floats, order: Ints, size: int, place: int) -> None:
    """Close the gap, and make the factor triangular again by Givens rotations."""
    for i in range(size):
        row = factor[i, max(place, i - 1) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(place, size - 1):
        upper, lower = factor[i, i : size - 1], factor[i + 1, i : size - 1]
        length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cosine, sine = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cosine * upper[j] + sine * lower[j], cosine * lower[j] - sine * upper[j]
        order[i] = order[i + 1]


@kernel
def forget_zeros(betas: Floats, factor: Floats, order: Ints, size: int) -> int:
    """Take the features whose coefficient is zero out of the factor, and give its new size."""
    for place in range(size - 1, -1, -1):
        if betas[order[place]] == 0:
            delete_column(factor, order, size, place)
            size -= 1
    return size


@inline
def catch_up(gram: Floats, betas: Floats, factor: Floats, order: Ints, state: Ints, scratch: Floats) -> bool:
    """Give the factor a column for each coefficient that is not zero, if that is worth its cost.

    A sweep costs about as much as two columns. Where sweeps alone converge fast, the factor is left behind.
    """
    missing, size = scratch[0], state[SIZE]
    for j in range(len(betas)):
        missing[j] = betas[j] != 0
    for i in range(size):
        missing[order[i]] = 0
    count = 0.0
    for j in range(len(betas)):
        count += missing[j]
    if count > state[CREDIT] + FREE_COLUMNS:
        return False
    size, work = forget_zeros(betas, factor, order, size), 0
    for j in range(len(betas)):
        if missing[j] and work < WORK:
            append_column(gram, factor, order, size, j, scratch[1])
            size, work = size + 1, work + size * size
            state[CREDIT] = max(state[CREDIT] - 1, 0)
    state[SIZE] = size
    return True


@inline
def newton(
    betas: Floats, pulls: Floats, penalty: float, factor: Floats, order: Ints, size: int, scratch: Floats
) -> int:
    """Move the factored coefficients to their optimum. One that would change sign stops at zero and leaves."""
    excess, step, work = scratch[0], scratch[1], 0
    for i in range(size):
        excess[order[i]] = pulls[order[i]] - math.copysign(penalty, betas[order[i]])
    while work < WORK:
        for i in range(size):
            step[i] = excess[order[i]]
        solve_lower(factor, size, step)
        solve_upper(factor, size, step)
        share, blocker = 1.0, -1
        for i in range(size):
            if 0 < -betas[order[i]] / step[i] < share:
                share, blocker = -betas[order[i]] / step[i], i
        for i in range(size):
            moved = betas[order[i]] + share * step[i]
            betas[order[i]] = moved if i != blocker and moved / betas[order[i]] > 0 else 0.0
            excess[order[i]] *= 1 - share
        size, work = forget_zeros(betas, factor, order, size), work + 3 * size * size
        if blocker < 0:
            break
    return size


@kernel
def pull_noise(norms: Floats, betas: Floats, output_norm: float) -> float:
    """How far rounding may move the pull of a feature of norm one."""
    for j in range(len(betas)):
        output_norm += norms[j] * abs(betas[j])
    return ROUNDING * output_norm


@inline
def sweep(
    gram: Floats, norms: Floats, betas: Floats, pulls: Floats, penalty: float, slack: float, noise: float
) -> bool:
    """Minimise over each coefficient that breaks the optimality conditions. Say whether any did."""
    moved = False
    for j in range(len(betas)):
        breach = abs(pulls[j] - math.copysign(penalty, betas[j])) if betas[j] else abs(pulls[j]) - penalty
        if breach > slack + noise * norms[j] and gram[j, j] > 0:
            free = pulls[j] + gram[j, j] * betas[j]
            best = math.copysign(max(abs(free) - penalty, 0.0), free) / gram[j, j] + 0.0
            subtract(pulls, best - betas[j], gram[j])
            betas[j], moved = best, True
    return moved


@kernel
def descend(
    gram: Floats, vectors: Floats, factor: Floats, order: Ints, state: Ints, limits: tuple[float, ...], sweeps: int
) -> tuple[int, bool]:
    """Sweep, at most so many times, until nothing moves. Give the sweeps made, and whether that is the optimum.

    The rows of `vectors` are c, the features' norms, β, the pulls, and two of scratch. `limits` are the
    penalty, the breach that is tolerated, and the norm of the outputs.
    """
    correlations, norms, betas, pulls, scratch = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4:]
    penalty, slack, output_norm = limits
    for made in range(1, sweeps + 1):
        if catch_up(gram, betas, factor, order, state, scratch):
            state[SIZE] = newton(betas, pulls, penalty, factor, order, state[SIZE], scratch)
            for j in range(len(betas)):
                pulls[j] = correlations[j]
            for j in range(len(betas)):
                if betas[j]:
                    subtract(pulls, betas[j], gram[j])
        if not sweep(gram, norms, betas, pulls, penalty, slack, pull_noise(norms, betas, output_norm)):
            return made, True
        state[CREDIT] += 2
    return sweeps, False
