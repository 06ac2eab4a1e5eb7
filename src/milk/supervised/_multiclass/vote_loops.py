"""Decoding the margins of binary problems into classes.

In problem p, the classes `members[starts[p]:starts[p + 1]]` take the `sides` −1 or +1.
"""

import math

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.types import Bools, Floats, Ints


@compiled
def class_scores(margins: Floats, starts: Ints, members: Ints, sides: Floats, classes: int, shift: float) -> Floats:
    """(classes, rows): minus the number of problems that the class loses, plus its summed margins squashed below ½.

    margins: (problems, rows).
    shift: is added to each margin. It stands for independent errors, so a sum of n margins gets √n times as much.
    """
    count = margins.shape[1]
    scores, totals, counts = np.zeros((classes, count)), np.zeros((classes, count)), np.zeros(classes)
    for p in range(len(margins)):
        for m in range(starts[p], starts[p + 1]):
            own_scores, own_totals, side = scores[members[m]], totals[members[m]], sides[m]
            counts[members[m]] += 1
            for i in range(count):
                own_scores[i] -= 1.0 if side * margins[p, i] + shift < 0 else 0.0
                own_totals[i] += side * margins[p, i]
    for member in range(classes):
        total_shift = shift * math.sqrt(counts[member])
        for i in range(count):
            total = totals[member, i] + total_shift
            scores[member, i] += total / (2 + 2 * abs(total))
    return scores


@compiled
def decode_held_out(
    margins: Floats,
    starts: Ints,
    members: Ints,
    sides: Floats,
    truth: Ints,
    unseen: Bools,
    tolerance: float,
    variants: Ints,
    rows: Ints,
    codes: Ints,
) -> None:
    """Fill `codes[variants, rows]` from margins of problems × (variant, row).

    `truth` has each row's class, and `unseen` (rows × classes) those that it cannot get. A row gets −1 if margins that
    are off by `tolerance` could make it either right or wrong.
    """
    classes = unseen.shape[1]
    low = class_scores(margins, starts, members, sides, classes, -tolerance)
    high = class_scores(margins, starts, members, sides, classes, tolerance) if tolerance else low
    for v in range(len(variants)):
        for r in range(len(rows)):
            i, row, own = v * len(rows) + r, rows[r], truth[rows[r]]
            best, best_low, rival_high = 0, -math.inf, -math.inf
            for member in range(classes):
                if not unseen[row, member]:
                    best, best_low = (member, low[member, i]) if low[member, i] > best_low else (best, best_low)
                    rival_high = rival_high if member == own else max(rival_high, high[member, i])
            unsure = tolerance and not unseen[row, own] and low[own, i] <= rival_high and high[own, i] >= best_low
            codes[variants[v], row] = -1 if unsure else best


@compiled
def class_strengths(margins: Floats, starts: Ints, members: Ints, sides: Floats, classes: int) -> Floats:
    """(classes, rows): each class's worst margin or, if every class is in every problem, its mean margin.

    margins: (problems, rows).
    """
    dense = len(members) == classes * len(margins)
    strengths = np.empty((classes, margins.shape[1]))
    for member in range(classes):
        for i in range(margins.shape[1]):
            strengths[member, i] = 0.0 if dense else np.inf
    for p in range(len(margins)):
        for m in range(starts[p], starts[p + 1]):
            member, side = members[m], sides[m]
            for i in range(margins.shape[1]):
                so_far, margin = strengths[member, i], side * margins[p, i]
                strengths[member, i] = so_far + margin / len(margins) if dense else min(so_far, margin)
    return strengths
