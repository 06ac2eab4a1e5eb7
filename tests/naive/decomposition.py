"""The decompositions, straight from their definitions."""

import numpy as np


def pca(X):
    """Scores and axes from the singular value decomposition of the centred data."""
    left, lengths, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    signs = np.sign([axis[abs(axis).argmax()] for axis in axes])
    return left * lengths * signs, axes * signs[:, None]


def mds(squares, ndims):
    centring = np.eye(len(squares)) - 1 / len(squares)
    values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
    return vectors[:, ::-1][:, :ndims] * np.sqrt(values[::-1][:ndims])


def putpoints(grid, points, L, radius):
    for point in points:
        y, x = np.unravel_index(((grid - point) ** 2).sum(axis=2).argmin(), grid.shape[:2])
        for i, j in np.ndindex(grid.shape[:2]):
            if (steps := abs(i - y) + abs(j - x)) <= radius:
                grid[i, j] += L / (1 + steps) * (point - grid[i, j])


def lee_seung_step(V, W, H, cost):
    if cost == "norm2":
        W = W * (V @ H.T) / (W @ H @ H.T)
        return W, H * (W.T @ V) / (W.T @ W @ H)
    W = W * (V / (W @ H) @ H.T) / H.sum(axis=1)
    return W, H * (W.T @ (V / (W @ H))) / W.sum(axis=0)[:, None]


def sparseness(vector):
    root = np.sqrt(len(vector))
    return (root - abs(vector).sum() / np.linalg.norm(vector)) / (root - 1)


def exemplar_evidence(S, damping, iterations):
    """The diagonal of availability plus responsibility, after each iteration of Frey and Dueck's equations."""
    n = len(S)
    A, R = np.zeros((n, n)), np.zeros((n, n))
    for _ in range(iterations):
        for i, k in np.ndindex(n, n):
            R[i, k] += (1 - damping) * (S[i, k] - np.delete(A[i] + S[i], k).max() - R[i, k])
        for i, k in np.ndindex(n, n):
            others = np.delete(R[:, k], [i, k]).clip(0).sum()
            A[i, k] += (1 - damping) * ((others if i == k else min(0, R[k, k] + others)) - A[i, k])
        yield np.diag(A + R)
