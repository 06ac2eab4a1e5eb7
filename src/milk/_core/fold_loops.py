"""Dealing rows, or whole origins, into folds.

With origins, the aim is the least sum, over folds and classes, of the squared share of the class that the
fold holds. Shares, not counts, so that a rare class is spread as carefully as a common one.
"""

import math

from milk._runtime.jit import compiled
from milk._runtime.types import Floats, Ints

SIZE_WEIGHT = 0.1  # a fold's share of all the rows counts as one more class, which settles near ties


@compiled
def deal_round_robin(codes: Ints, sizes: Ints, next_folds: Ints, folds: Ints, nfolds: int) -> None:
    """Fill `folds` (rows,) by dealing the rows of each class to the folds in turn.

    Each class starts at the fold where the class before it ends, so that the folds get equally many rows.

    sizes: (classes,), how many rows each has.
    next_folds: (classes,), scratch that starts at -1.
    """
    dealt = 0
    for i in range(len(codes)):
        code = codes[i]
        if next_folds[code] < 0:
            next_folds[code] = dealt % nfolds
            dealt += sizes[code]
        folds[i] = next_folds[code]
        next_folds[code] = folds[i] + 1 if folds[i] + 1 < nfolds else 0


@compiled
def number_by_appearance(codes: Ints, numbers: Ints, renumbered: Ints) -> int:
    """Renumber `codes` in order of first appearance, and count them. `numbers` starts at -1."""
    count = 0
    for i in range(len(codes)):
        if numbers[codes[i]] < 0:
            numbers[codes[i]] = count
            count += 1
        renumbered[i] = numbers[codes[i]]
    return count


@compiled
def gather_by_origin(codes: Ints, origins: Ints, places: Ints, gathered: Ints) -> None:
    """Copy the codes of each origin's rows into `gathered`, from its entry of `places` on."""
    for i in range(len(origins)):
        gathered[places[origins[i]]] = codes[i]
        places[origins[i]] += 1


@compiled
def place_greedily(
    sizes: Ints, codes: Ints, units: Floats, fold_shares: Floats, costs: Floats, origin_folds: Ints
) -> None:
    """Fill `origin_folds` (origins,) by putting each origin in turn into the fold where it adds the least.

    sizes: (origins,), how many rows each has.
    codes: (rows,), the rows' classes, one origin after another.
    units: (classes,), the share of its class that one row is.
    fold_shares: (classes + 1, folds), each fold's share of each class, and then its weighted share of all rows.
    costs: (folds,), scratch.
    """
    size_unit, start = SIZE_WEIGHT / len(codes), 0
    for origin in range(len(sizes)):
        own, start = codes[start : start + sizes[origin]], start + sizes[origin]
        for fold in range(len(costs)):
            costs[fold] = 0
        for code in own:
            for fold in range(len(costs)):
                costs[fold] += units[code] * fold_shares[code, fold] + size_unit * fold_shares[-1, fold]
        best, least = 0, math.inf
        for fold in range(len(costs)):
            if costs[fold] < least:
                best, least = fold, costs[fold]
        origin_folds[origin] = best
        for code in own:
            fold_shares[code, best] += units[code]
            fold_shares[-1, best] += size_unit


@compiled
def swap_origins(shares: Floats, fold_shares: Floats, origin_folds: Ints) -> bool:
    """Swap each pair of origins between their folds if that lowers the sum of squares. Return whether any did.

    shares: (origins, classes + 1), what each origin adds to a column of `fold_shares`.
    """
    improved = False
    for g in range(len(shares)):
        for h in range(g):
            a, b = origin_folds[g], origin_folds[h]
            if a == b:
                continue
            change = 0.0
            for c in range(shares.shape[1]):
                moved = shares[h, c] - shares[g, c]
                change += moved * (fold_shares[c, a] - fold_shares[c, b] + moved)
            if change < -1e-15:
                for c in range(shares.shape[1]):
                    fold_shares[c, a] += shares[h, c] - shares[g, c]
                    fold_shares[c, b] -= shares[h, c] - shares[g, c]
                origin_folds[g], origin_folds[h], improved = b, a, True
    return improved
