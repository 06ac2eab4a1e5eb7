"""Compiled loops that assign rows, or whole groups of rows, to the training and test sets.

counts: (groups, m). For each group, its number of rows, and then of rows in each class.
taken: (m,), the sum of `counts` over the chosen groups.
targets: (4, m), what `taken` should be.
"""

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Bools, Floats, Ints

WANTED, SIZE, COST_IF_NONE, COST_IF_ALL = range(4)
"""The rows of `targets`: how many to take, how many there are, and the penalties for taking none and all."""


@inline
def _column_imbalance(targets: Floats, c: int, taken: int) -> float:
    penalty = targets[COST_IF_NONE, c] * (taken == 0) + targets[COST_IF_ALL, c] * (taken == targets[SIZE, c])
    return float((taken - targets[WANTED, c]) ** 2 / targets[SIZE, c] + penalty)


@compiled
def imbalance(targets: Floats, taken: Ints) -> float:
    """How far `taken` is from `targets`: a chi-squared distance, plus the penalties."""
    distance = 0.0
    for c in range(len(taken)):
        if targets[SIZE, c]:
            distance += _column_imbalance(targets, c, taken[c])
    return distance


@compiled
def flip_groups(counts: Ints, groups: Ints, targets: Floats, chosen: Bools, taken: Ints) -> int:
    """Add each of `groups` to the mask `chosen`, or remove it, if that lowers the imbalance. Count the changes."""
    flips = 0
    for g in groups:
        sign, gain = -1 if chosen[g] else 1, 0.0
        for c in range(len(taken)):
            if counts[g, c]:
                gain += _column_imbalance(targets, c, taken[c]) - _column_imbalance(
                    targets, c, taken[c] + sign * counts[g, c]
                )
        if gain > 1e-12:
            chosen[g], flips = not chosen[g], flips + 1
            for c in range(len(taken)):
                taken[c] += sign * counts[g, c]
    return flips


@compiled
def assign_rows(rows: Ints, codes: Ints, tests_left: Ints, trains_left: Ints, train: Ints, test: Ints) -> None:
    """Append each of `rows` to `test` while its class has places left there, and after that to `train`.

    codes: (all rows,), each row's class.
    tests_left, trains_left: (classes,), the places that are left, which are counted down.
    train, test: row numbers, filled over one or more calls.
    """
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
