"""Dealing rows, or whole origins, into folds.

With origins, the aim is the least sum, over folds and classes, of the squared share of the class that the
fold holds. Shares, not counts, so that a rare class is spread as carefully as a common one.
"""

import math

from milk._runtime.jit import compiled
from milk._runtime.types import Floats, Ints

SIZE_WEIGHT = 0.1  # a fold's share of all the rows counts as one more class, which settles near ties


@compiled
def take_turns(codes: Ints, sizes: Ints, turns: Ints, folds: Ints, nfolds: int) -> None:
    """Deal each class round the folds, from where the class seen before it will stop. `turns` starts at -1."""
    dealt = 0
    for i in range(len(codes)):
        code = codes[i]
        if turns[code] < 0:
            turns[code] = dealt % nfolds
            dealt += sizes[code]
        folds[i] = turns[code]
        turns[code] = folds[i] + 1 if folds[i] + 1 < nfolds else 0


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
def place_greedily(sizes: Ints, codes: Ints, units: Floats, held: Floats, costs: Floats, homes: Ints) -> None:
    """Put each origin in turn where it adds least. It has the next so many `codes`, each `units[code]` of its class.

    `held[c, f]` is the share of class c in fold f, and its last row the weighted share of all rows.
    """
    size_unit, start = SIZE_WEIGHT / len(codes), 0
    for origin in range(len(sizes)):
        own, start = codes[start : start + sizes[origin]], start + sizes[origin]
        for fold in range(len(costs)):
            costs[fold] = 0
        for code in own:
            for fold in range(len(costs)):
                costs[fold] += units[code] * held[code, fold] + size_unit * held[-1, fold]
        home, least = 0, math.inf
        for fold in range(len(costs)):
            if costs[fold] < least:
                home, least = fold, costs[fold]
        homes[origin] = home
        for code in own:
            held[code, home] += units[code]
            held[-1, home] += size_unit


@compiled
def swap_origins(shares: Floats, held: Floats, homes: Ints) -> bool:
    """Swap each pair of origins between their folds if that lowers the sum of squares. Say whether any did."""
    improved = False
    for g in range(len(shares)):
        for h in range(g):
            a, b = homes[g], homes[h]
            if a == b:
                continue
            change = 0.0
            for c in range(shares.shape[1]):
                moved = shares[h, c] - shares[g, c]
                change += moved * (held[c, a] - held[c, b] + moved)
            if change < -1e-15:
                for c in range(shares.shape[1]):
                    held[c, a] += shares[h, c] - shares[g, c]
                    held[c, b] -= shares[h, c] - shares[g, c]
                homes[g], homes[h], improved = b, a, True
    return improved
