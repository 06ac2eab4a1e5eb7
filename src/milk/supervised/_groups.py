"""Examples that are groups of rows, kept as one table."""

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from milk._core.inputs import Names, Rows, as_sequence, column_names, match_columns, take
from milk._runtime.types import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Groups:
    """A sequence of groups, whose `rows` lie end to end. None is empty."""

    rows: Rows
    sizes: Ints

    @classmethod
    def read(cls, features: Any, read_rows: Callable[[Any], Rows], names: Names = None) -> Self:
        """Have `read_rows` check the rows. Frames are matched to `names`, or else to the first group's."""
        rows, sizes = (features.rows, features.sizes) if isinstance(features, cls) else _joined(features, names)
        if not sizes.all():
            raise ValueError(
                f"features has an empty group, number {sizes.argmin()}. Every group needs at least one row."
            )
        try:
            return cls(read_rows(rows), sizes)
        except ValueError as error:
            raise ValueError(f"{error} (Rows are counted through all the groups, laid end to end.)") from error

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owners(self) -> Ints:
        """Each row's group."""
        return np.arange(len(self)).repeat(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Rows]:
        edges = itertools.pairwise([*self.starts.tolist(), len(self.rows)])
        return (self.rows[start:stop] for start, stop in edges)

    def __getitem__(self, groups: slice) -> Self:
        return self.take(np.arange(*groups.indices(len(self))))

    def take(self, groups: Ints, axis: int = 0) -> Self:
        sizes = self.sizes[groups]
        shifts = self.starts[groups] - (np.cumsum(sizes) - sizes)
        return type(self)(take(self.rows, np.arange(sizes.sum()) + shifts.repeat(sizes)), sizes)

    def means(self, function: Callable[[Rows], Array]) -> Floats:
        """Each group's mean of what `function` gives for its rows."""
        if not len(self):
            return np.empty(0)
        outputs = np.asarray(function(self.rows))
        if outputs.dtype.kind not in "biuf":
            raise TypeError(f"mean_learner cannot average outputs such as {outputs.item(0)!r}. Use voting_learner.")
        means: Floats = (np.add.reduceat(outputs, self.starts, dtype=float).T / self.sizes).T
        return means


def first_names(groups: Any) -> Names:
    """The column names of the first group, if it is a frame."""
    return column_names(next(iter(groups), None))


def _joined(features: Any, names: Names) -> tuple[Rows, Ints]:
    """All the rows, in an array if the groups are arrays of one kind and else in a list; and each group's size."""
    groups = as_sequence(features, "features")
    if isinstance(groups, np.ndarray) and groups.ndim > 2:
        return groups.reshape(len(groups) * groups.shape[1], *groups.shape[2:]), np.full(len(groups), groups.shape[1])
    if not (arrays := _all_arrays(groups)):
        names = names or first_names(groups)
        groups = [_as_group(group, names, f"Group {i} of features") for i, group in enumerate(groups)]
        arrays = _all_arrays(groups)
    sizes = np.fromiter(map(len, groups), np.intp, len(groups))
    if arrays and len({dtype.kind for dtype in set(map(operator.attrgetter("dtype"), groups))}) == 1:
        with contextlib.suppress(ValueError):  # rows of different lengths, which the learner may or may not take
            return np.concatenate(groups), sizes
    return list(itertools.chain.from_iterable(groups)), sizes


def _as_group(group: Any, names: Names, name: str) -> Rows:
    return as_sequence(match_columns(group, names, name), name)


def _all_arrays(groups: Rows) -> bool:
    return set(map(type, groups)) == {np.ndarray}
