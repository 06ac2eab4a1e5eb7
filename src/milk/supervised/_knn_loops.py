"""Combining the targets of each query's nearest rows. `neighbours` is queries × ranks, the nearest first."""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Floats, Ints


@compiled
def average(neighbours: Ints, k: int, values: Floats, weights: Floats, means: Floats) -> None:
    """Fill `means` with the weighted mean of the `values` of each query's first `k` neighbours."""
    for i in range(len(neighbours)):
        total, nearest, offset = 0.0, values[neighbours[i, 0]], 0.0
        for j in neighbours[i, :k]:
            total += weights[j]
        for j in neighbours[i, :k]:
            offset += weights[j] / total * (values[j] / 2 - nearest / 2)  # exact for equal values, and never overflows
        means[i] = nearest + offset + offset


@compiled
def vote(neighbours: Ints, k: int, codes: Ints, weights: Floats, shares: Floats, winners: Ints) -> None:
    """Count the first `k` of each row of `neighbours`. A tie goes to the class with the nearest member.

    `shares` starts at zero. If it has a row for each vote, it gets the classes' shares, with a tied winner's
    raised by the least amount. If not, its one row is scratch.
    """
    for i in range(len(neighbours)):
        tally, cast, winner = shares[min(i, len(shares) - 1)], 0.0, codes[neighbours[i, 0]]
        for j in neighbours[i, :k]:
            tally[codes[j]] += weights[j]
            cast += weights[j]
        for j in neighbours[i, :k]:
            winner = codes[j] if tally[codes[j]] > tally[winner] else winner
        winners[i] = winner
        if len(shares) < len(neighbours):
            for j in neighbours[i, :k]:
                tally[codes[j]] = 0
        else:
            _to_shares(tally, cast, winner)


@inline
def _to_shares(tally: Floats, cast: float, winner: int) -> None:
    tied = 0
    for code in range(len(tally)):
        tally[code] /= cast
    for code in range(len(tally)):
        tied += tally[code] == tally[winner]
    if tied > 1:
        tally[winner] = np.nextafter(tally[winner], 1.0)
