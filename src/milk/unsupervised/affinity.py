"""Affinity propagation: clusters around exemplars, from any similarities."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from milk._core.inputs import as_floats, as_matrix, as_vector
from milk._core.labels import rows_by_code
from milk._core.options import check_count, check_number
from milk._core.randomness import RandomSource, generator
from milk._numeric.distances.panels import padded
from milk._numeric.distances.screening import magnitude
from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.memory import aligned_empty, require_memory
from milk._runtime.progress import progress_bar
from milk._runtime.threads import parallel_map, parallel_spans, spans
from milk._runtime.types import Floats, Ints
from milk.unsupervised._affinity_loops import pass_messages

__all__ = ["affinity_propagation"]

_JITTER = 1e-12  # the relative change in similarities that breaks their ties
_EXPONENT = 900  # the largest similarity is scaled to 2^900: sums stay finite, and tiny entries keep their digits


def affinity_propagation(
    S: Any, p: Any = None, convit: int = 30, maxit: int = 200, damping: float = 0.5, R: RandomSource = 0
) -> tuple[Ints, Ints]:
    """Choose some points as exemplars, and give every point to one of them (Frey and Dueck, 2007).

    Parameters
    ----------
    S : array-like
        A square matrix: `S[i, k]` is how well point k would stand for point i, such as `-pdist(X)`.
    p : float or array-like, optional
        Each point's preference for being an exemplar: higher gives more clusters. By default, the median of `S`.
    convit : int
        Stop once the exemplars have been the same for this many iterations.
    maxit : int
        The most iterations.
    damping : float
        The share of each message that is kept at each iteration, below 1. Raise it if the exemplars oscillate.
    R : int or generator, optional
        The source of the tiny noise that breaks ties.

    Returns
    -------
    exemplars : ndarray
        Row numbers, in rising order.
    labels : ndarray
        For each point, its exemplar's position in `exemplars`.

    Examples
    --------
    >>> from milk import pdist
    >>> affinity_propagation(-pdist([0, 1, 2, 10, 11, 12]))
    (array([1, 4]), array([0, 0, 0, 1, 1, 1]))
    """
    matrix = as_matrix(S, "S", allow="anything")
    if len(matrix) != matrix.shape[1]:
        raise ValueError(f"S must be square, but has shape {matrix.shape}. For features X, pass -pdist(X).")
    convit, maxit = check_count("convit", convit), check_count("maxit", maxit)
    if (damping := check_number("damping", damping, least=0)) >= 1:
        raise ValueError(f"damping must be less than 1, not {damping}.")
    require_memory(24 * matrix.size, f"Affinity propagation on {len(matrix)} points", "Use a sample, or kmeans.")
    similarities = _similarities(matrix, p, generator(R))
    if len(matrix) == 1:
        return np.zeros(1, np.intp), np.zeros(1, np.intp)

    labels = _assign(similarities, _exemplars(similarities, convit, maxit, damping))
    exemplars = np.sort([_medoid(similarities, members) for members in rows_by_code(labels)])
    return exemplars, _assign(similarities, exemplars)


def _exemplars(similarities: Floats, convit: int, maxit: int, damping: float) -> Ints:
    """Pass messages until the exemplars stop changing. There is always at least one."""
    exemplars, steady = np.empty(0, np.intp), 0
    with progress_bar("Affinity propagation", None):
        for evidence in islice(_iterations(similarities, damping), maxit):
            previous, exemplars = exemplars, np.flatnonzero(evidence > 0)
            steady = steady + 1 if exemplars.tobytes() == previous.tobytes() else 1
            if steady >= convit and len(exemplars):
                return exemplars
    cure = "Raise damping (to 0.9, say) or maxit."
    warn(f"affinity_propagation did not converge in {maxit} iterations. {cure}", ConvergenceWarning)
    return exemplars if len(exemplars) else np.array([evidence.argmax()])


def _similarities(matrix: Floats, p: Any, rng: np.random.Generator) -> Floats:
    """`matrix` in a safe unit, with the preferences on its diagonal, and tiny noise to break ties."""
    size = len(matrix)
    given = None if p is None else _preferences(p, size)
    largest = max(magnitude(matrix, "S"), 0 if given is None else abs(given).max())
    shift = _EXPONENT - math.frexp(largest)[1]
    similarities = aligned_empty((size, padded(size, np.float64)), np.float64)
    similarities[:, size:] = -1e300
    if given is None:
        preferences = np.full(size, np.median(np.ldexp(matrix, shift, dtype=np.float64), overwrite_input=True))
    else:
        preferences = np.ldexp(given, shift)
    jitter = _JITTER * rng.random(size)

    def fill(start: int, stop: int) -> None:
        rows = np.ldexp(matrix[start:stop], shift, dtype=np.float64)
        np.fill_diagonal(rows[:, start:], preferences[start:stop])
        np.subtract(rows, (abs(rows) + 1e-200) * jitter, out=similarities[start:stop, :size])

    parallel_spans(fill, size, 64 * size)
    return similarities


def _preferences(p: Any, size: int) -> Floats:
    given = as_floats(p, "p")
    return as_vector(given if given.ndim else np.full(size, given), "p", length=size)


def _iterations(similarities: Floats, damping: float) -> Iterator[Floats]:
    """After each iteration, the evidence that each point is an exemplar: positive if it is."""
    size, width = similarities.shape
    messages = aligned_empty((2, size, width), np.float64)
    parallel_spans(lambda start, stop: messages[:, start:stop].fill(0), size, 64 * width)
    (R, A), tasks = messages, spans(size, 16 * width)
    column_sums, evidence, parts = np.zeros(width), np.empty(size), aligned_empty((len(tasks), width), np.float64)

    def update_rows(task: int) -> None:
        pass_messages(similarities, R, A, *tasks[task], column_sums, damping, evidence, parts[task])

    parallel_map(update_rows, range(len(tasks)))  # this only finds the first responsibilities
    while True:
        parts.sum(axis=0, out=column_sums)
        parallel_map(update_rows, range(len(tasks)))
        yield evidence


def _assign(similarities: Floats, exemplars: Ints) -> Ints:
    def choose(start: int, stop: int) -> Ints:
        choices: Ints = similarities[start:stop].take(exemplars, axis=1).argmax(axis=1)
        return choices

    labels = np.concatenate(parallel_spans(choose, len(similarities), 64 * len(exemplars)))
    labels[exemplars] = np.arange(len(exemplars))
    return labels


def _medoid(similarities: Floats, members: Ints) -> int:
    """The member of a cluster to which all its members are most similar in total."""

    def total_similarities(start: int, stop: int) -> Floats:
        sums: Floats = similarities[members[start:stop, None], members].sum(axis=0)
        return sums

    return int(members[np.argmax(sum(parallel_spans(total_similarities, len(members), 64 * len(members))))])
