"""The lasso in Gram form: minimise ½·βᵀGβ - βᵀxy + penalty·‖β‖₁, where G = XXᵀ and xy = Xy.

Coordinate descent finds which coefficients are not zero, but is slow when features are correlated. So between
sweeps, Newton's method solves for those coefficients exactly (Osborne, Presnell and Turlach, 2000), with a
Cholesky factor that is updated as features enter and leave, and that is kept from one penalty to the next.

For p features, the arguments are:

gram : (p, p)
norms : (p,), the roots of its diagonal
betas, xy : (p,)
correlations : (p,), of each feature with the residuals: xy - Gβ
factor : (p, p), of which `[:size, :size]` is the upper triangular Cholesky factor
order : (p,), the feature of each column of `factor`
state : (2,), the factor's size, and a budget of columns that it may gain
scratch : (2, p)
"""

import math

from milk._runtime.jit import compiled, compiled_fastmath, inline
from milk._runtime.types import Floats, Ints

RIDGE = 1e-12  # added to G's diagonal, in proportion, so that dependent features still have a factor
ROUNDING = 4e-15  # of a correlation, relative to the terms that cancel in it
SIZE, BUDGET = range(2)  # the entries of `state`
FREE_COLUMNS = 24  # that the factor may always gain
WORK = 2e8  # operations between two returns to Python


@compiled_fastmath
def subtract(target: Floats, multiple: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] -= multiple * source[i]


@compiled_fastmath
def solve_upper(factor: Floats, size: int, vector: Floats) -> None:
    """Divide `vector` by the factor."""
    for i in range(size - 1, -1, -1):
        row, known, total = factor[i, i + 1 : size], vector[i + 1 : size], 0.0
        for j in range(len(row)):
            total += row[j] * known[j]
        vector[i] = (vector[i] - total) / factor[i, i]


@compiled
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


@compiled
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


@compiled
def drop_zeros(betas: Floats, factor: Floats, order: Ints, size: int) -> int:
    """Take the features whose coefficient is zero out of the factor, and give its new size."""
    for place in range(size - 1, -1, -1):
        if betas[order[place]] == 0:
            delete_column(factor, order, size, place)
            size -= 1
    return size


@inline
def update_factor(gram: Floats, betas: Floats, factor: Floats, order: Ints, state: Ints, scratch: Floats) -> bool:
    """Give the factor a column for each coefficient that is not zero, if that is worth its cost.

    A sweep costs about as much as two columns. Where sweeps alone converge fast, the factor is not updated.
    """
    missing, size = scratch[0], state[SIZE]
    for j in range(len(betas)):
        missing[j] = betas[j] != 0
    for i in range(size):
        missing[order[i]] = 0
    count = 0.0
    for j in range(len(betas)):
        count += missing[j]
    if count > state[BUDGET] + FREE_COLUMNS:
        return False
    size, work = drop_zeros(betas, factor, order, size), 0
    for j in range(len(betas)):
        if missing[j] and work < WORK:
            append_column(gram, factor, order, size, j, scratch[1])
            size, work = size + 1, work + size * size
            state[BUDGET] = max(state[BUDGET] - 1, 0)
    state[SIZE] = size
    return True


@inline
def newton(
    betas: Floats, correlations: Floats, penalty: float, factor: Floats, order: Ints, size: int, scratch: Floats
) -> int:
    """Move the factored coefficients to their optimum. One that would change sign stops at zero and leaves."""
    excess, step, work = scratch[0], scratch[1], 0
    for i in range(size):
        excess[order[i]] = correlations[order[i]] - math.copysign(penalty, betas[order[i]])
    while work < WORK:
        for i in range(size):
            step[i] = excess[order[i]]
        solve_lower(factor, size, step)
        solve_upper(factor, size, step)
        share, first_to_zero = 1.0, -1
        for i in range(size):
            if 0 < -betas[order[i]] / step[i] < share:
                share, first_to_zero = -betas[order[i]] / step[i], i
        for i in range(size):
            moved = betas[order[i]] + share * step[i]
            betas[order[i]] = moved if i != first_to_zero and moved / betas[order[i]] > 0 else 0.0
            excess[order[i]] *= 1 - share
        size, work = drop_zeros(betas, factor, order, size), work + 3 * size * size
        if first_to_zero < 0:
            break
    return size


@compiled
def rounding_error(norms: Floats, betas: Floats, output_norm: float) -> float:
    """How far rounding may move the correlation of a feature of norm one."""
    for j in range(len(betas)):
        output_norm += norms[j] * abs(betas[j])
    return ROUNDING * output_norm


@inline
def sweep(
    gram: Floats, norms: Floats, betas: Floats, correlations: Floats, penalty: float, slack: float, rounding: float
) -> bool:
    """Minimise over each coefficient that breaks the optimality conditions. Say whether any did."""
    moved = False
    for j in range(len(betas)):
        violation = (
            abs(correlations[j] - math.copysign(penalty, betas[j])) if betas[j] else abs(correlations[j]) - penalty
        )
        if violation > slack + rounding * norms[j] and gram[j, j] > 0:
            free = correlations[j] + gram[j, j] * betas[j]
            best = math.copysign(max(abs(free) - penalty, 0.0), free) / gram[j, j] + 0.0
            subtract(correlations, best - betas[j], gram[j])
            betas[j], moved = best, True
    return moved


@compiled
def descend(
    gram: Floats,
    xy: Floats,
    norms: Floats,
    betas: Floats,
    correlations: Floats,
    factor: Floats,
    order: Ints,
    state: Ints,
    scratch: Floats,
    penalty: float,
    slack: float,
    output_norm: float,
    sweeps: int,
) -> tuple[int, bool]:
    """Sweep until no violation exceeds `slack`, at most `sweeps` times. Give the sweeps made, and whether it did."""
    for made in range(1, sweeps + 1):
        if update_factor(gram, betas, factor, order, state, scratch):
            state[SIZE] = newton(betas, correlations, penalty, factor, order, state[SIZE], scratch)
            for j in range(len(betas)):
                correlations[j] = xy[j]
            for j in range(len(betas)):
                if betas[j]:
                    subtract(correlations, betas[j], gram[j])
        if not sweep(gram, norms, betas, correlations, penalty, slack, rounding_error(norms, betas, output_norm)):
            return made, True
        state[BUDGET] += 2
    return sweeps, False
