"""Dealing rows, and groups of rows, to the sides of a split."""

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Bools, Floats, Ints

WANTED, SIZE, IF_NONE, IF_ALL = range(4)
"""For each column of counts: how many to take, of how many, and what it costs to take none of them or all."""


@compiled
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


@compiled
def misfit(goals: Floats, taken: Ints) -> float:
    """How far the counts that were `taken` are from the goals: a chi-squared distance, plus penalties."""
    distance = 0.0
    for c in range(len(taken)):
        if goals[SIZE, c]:
            distance += _misfit(goals, c, taken[c])
    return distance


@compiled
def flip_groups(counts: Ints, groups: Ints, goals: Floats, chosen: Bools, taken: Ints) -> int:
    """Flip each of `groups` in or out of `chosen` if that lowers the misfit of `taken`, their summed `counts`."""
    flips = 0
    for g in groups:
        sign, gain = -1 if chosen[g] else 1, 0.0
        for c in range(len(taken)):
            if counts[g, c]:
                gain += _misfit(goals, c, taken[c]) - _misfit(goals, c, taken[c] + sign * counts[g, c])
        if gain > 1e-12:
            chosen[g], flips = not chosen[g], flips + 1
            for c in range(len(taken)):
                taken[c] += sign * counts[g, c]
    return flips


@compiled
def deal_rows(rows: Ints, codes: Ints, tests_left: Ints, trains_left: Ints, train: Ints, test: Ints) -> None:
    """Deal `rows` to the free ends of `test` and then `train`, for as long as their classes have places left."""
    trained, tested = len(train), len(test)
    for code in range(len(tests_left)):
        trained, tested = trained - trains_left[code], tested - tests_left[code]
    for row in rows:
        code = codes[row]
        if tests_left[code]:
            tests_left[code] -= 1
            test[tested] = row
            tested += 1
        elif trains_left[code]:
            trains_left[code] -= 1
            train[trained] = row
            trained += 1
