"""Neighbours that count by the inverse of their distance."""

import numpy as np

from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints


def neighbour_distances(rows: Floats, points: Floats, neighbours: Ints) -> Floats:
    """The Euclidean distance from each row to each of its `neighbours` (rows × k) among the points."""

    def measure(start: int, stop: int) -> Floats:
        gaps = points[neighbours[start:stop]].astype(float, copy=False)
        gaps -= rows[start:stop, None]
        squares: Floats = np.einsum("ijk,ijk->ij", gaps, gaps)
        return np.sqrt(squares)

    return np.concatenate(parallel_spans(measure, len(rows), 20 * neighbours.shape[1] * points.shape[1]))


def inverse_distance_weights(distances: Floats) -> Floats:
    """Weights that sum to 1 in each row of ascending `distances`. Neighbours at distance 0 take all of it."""
    weights: Floats = np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def class_shares(codes: Ints, weights: Floats, classes: int) -> Floats:
    """Rows × classes: the total weight of each class, given the neighbours' `codes` and `weights` (rows × k)."""
    shares = np.zeros((len(codes), classes))
    np.add.at(shares, (np.arange(len(codes))[:, None], codes), weights)
    return shares
