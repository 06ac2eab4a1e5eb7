"""Small training runs, by which other processes compile the members' loops while this one trains."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.raw import RawTable
from milk._core.targets import Classes, Numbers
from milk._runtime.precompile import Example
from milk.supervised._auto.candidate import Family
from milk.supervised._auto.shared_data import SharedData

_ROWS = 90


def examples_of(families: Sequence[Family], data: TrainingSet) -> list[Example]:
    """A run of each family on random rows, with the same kind of target as `data`."""
    classes = 0 if isinstance(data.target, Numbers) else min(len(data.classes), 3)
    return [partial(_run, family, classes) for family in families]


def _run(family: Family, classes: int) -> None:
    random, codes = np.random.default_rng(0), np.arange(_ROWS) % (classes or _ROWS)
    cells = np.column_stack([codes + random.normal(size=_ROWS), random.integers(3, size=_ROWS)])
    table = RawTable.read(cells, categorical=[1])
    target = Classes(codes, np.arange(classes)) if classes else Numbers(codes.astype(float))
    for candidate in family(SharedData.of(TrainingSet(table, target), 0, blended=True)):
        columns: Any = candidate.encoding.apply(table)
        candidate.refit().scores(columns)
