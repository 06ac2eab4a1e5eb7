"""Small training runs, by which other processes compile the members' loops while this one trains."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.raw import RawTable
from milk._core.targets import Classes, Numbers
from milk._runtime.precompile import Example
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.problem import Problem

_ROWS = 90


def examples_of(families: Sequence[Callable[[Problem], list[Candidate]]], data: TrainingSet) -> list[Example]:
    """A run of each family on random rows, with the same kind of target as `data`."""
    classes = 0 if isinstance(data.target, Numbers) else min(len(data.classes), 3)
    return [partial(_run, family, classes) for family in families]


def _run(family: Callable[[Problem], list[Candidate]], classes: int) -> None:
    rng, codes = np.random.default_rng(0), np.arange(_ROWS) % (classes or _ROWS)
    table = RawTable.read(
        np.column_stack([codes + rng.normal(size=_ROWS), rng.integers(3, size=_ROWS)]), categorical=[1]
    )
    target = Classes(codes, np.arange(classes)) if classes else Numbers(codes.astype(float))
    for candidate in family(Problem.of(TrainingSet(table, target), 0, numbers=not classes, blended=True)):
        columns: Any = candidate.encoding.apply(table)
        candidate.refit().scores(columns)
