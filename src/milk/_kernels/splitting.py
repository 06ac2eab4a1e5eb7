"""Dealing rows, and groups of rows, to the sides of a split."""

import numpy as np

from milk._kernels.jit import inline, kernel
from milk._kernels.types import Bools, Floats, Ints

WANTED, SIZE, IF_NONE, IF_ALL = range(4)
"""For each column of counts: how many to take, of how many, and what it costs to take none of them or all."""

_PASSES = 20  # two or three are usual


@kernel
def shuffle_into(uniforms: Floats, first: int, order: Ints) -> None:
    """Grow a random permutation, `order[:first]`, by an entry for each uniform: Fisher-Yates, inside out."""
    for i in range(first, first + len(uniforms)):
        j = min(int(uniforms[i - first] * (i + 1)), i)
        order[i] = order[j]
        order[j] = i


@inline
def _misfit(goals: Floats, c: int, taken: int) -> float:
    penalty = goals[IF_NONE, c] * (taken == 0) + goals[IF_ALL, c] * (taken == goals[SIZE, c])
    return float((taken - goals[WANTED, c]) ** 2 / goals[SIZE, c] + penalty)


@kernel
def choose_groups(counts: Ints, order: Ints, goals: Floats, chosen: Bools) -> float:
    """Flip groups in and out of `chosen`, in `order`, while that brings their summed `counts` nearer the goals.

    Return the misfit that is left: a chi-squared distance, plus penalties.
    """
    taken = np.zeros(counts.shape[1], np.int64)
    for _ in range(_PASSES):
        improved = False
        for g in order:
            sign, gain = -1 if chosen[g] else 1, 0.0
            for c in range(len(taken)):
                if counts[g, c]:
                    gain += _misfit(goals, c, taken[c]) - _misfit(goals, c, taken[c] + sign * counts[g, c])
            if gain > 1e-12:
                chosen[g], improved = not chosen[g], True
                for c in range(len(taken)):
                    taken[c] += sign * counts[g, c]
        if not improved:
            break
    misfit = 0.0
    for c in range(len(taken)):
        if goals[SIZE, c]:
            misfit += _misfit(goals, c, taken[c])
    return misfit


@kernel
def deal_rows(order: Ints, codes: Ints, tests_left: Ints, trains_left: Ints, train: Ints, test: Ints) -> None:
    """Fill `test` and then `train` with as many rows of each class as are left to give, taking them in `order`."""
    trained = tested = 0
    for row in order:
        code = codes[row]
        if tests_left[code]:
            tests_left[code] -= 1
            test[tested] = row
            tested += 1
        elif trains_left[code]:
            trains_left[code] -= 1
            train[trained] = row
            trained += 1
