"""Decoding the margins of binary problems into classes."""

import numpy as np

from milk._kernels.jit import kernel
from milk._kernels.types import Floats, Ints


@kernel
def class_scores(margins: Floats, starts: Ints, members: Ints, sides: Floats, classes: int, bonus: float) -> Floats:
    """For each row and class: minus the problems that it loses, plus its summed margins squashed below ½."""
    count = margins.shape[1]
    losses, totals, scores = np.zeros((classes, count)), np.zeros((classes, count)), np.empty((count, classes))
    for p in range(len(margins)):
        for m in range(starts[p], starts[p + 1]):
            member, side = members[m], sides[m]
            for i in range(count):
                margin = side * margins[p, i] + bonus
                losses[member, i] += margin < 0
                totals[member, i] += margin
    for i in range(count):
        for member in range(classes):
            scores[i, member] = totals[member, i] / (2 + 2 * abs(totals[member, i])) - losses[member, i]
    return scores


@kernel
def class_strengths(margins: Floats, starts: Ints, members: Ints, sides: Floats, classes: int) -> Floats:
    """For each class and row: its worst margin or, if every class is in every problem, its mean margin."""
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
