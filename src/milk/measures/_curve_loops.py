"""Ranking two classes by their scores."""

import math

import numpy as np

from milk._runtime.jit import compiled
from milk._runtime.types import Floats, Ints


@compiled
def count_above(negatives: Floats, positives: Floats, counts: Ints) -> int:
    """Merge two sorted lists of scores from the top, and give the number of distinct scores.

    Column k of `counts` gets how many of each list reach the kth highest.
    """
    i, j, distinct, last = len(negatives), len(positives), 0, math.inf
    counts[0, 0] = counts[1, 0] = 0
    while i or j:
        negative = negatives[np.uint64(i - 1)] if i else -math.inf
        positive = positives[np.uint64(j - 1)] if j else -math.inf
        score = max(negative, positive)
        i, j = i - (negative == score), j - (positive == score)
        distinct, last = distinct + (score != last), score
        counts[0, np.uint64(distinct)], counts[1, np.uint64(distinct)] = len(negatives) - i, len(positives) - j
    return distinct
