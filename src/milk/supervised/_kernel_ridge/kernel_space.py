"""The kernels among which training chooses, each given by a flat vector of parameters that starts at 0."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from milk._runtime.types import Floats, Ints
from milk.supervised._kernel_ridge.covariance import Covariance
from milk.supervised._kernel_ridge.leave_out import KernelGradient

_MOST_MIXED = 64  # columns
_ROWS_TO_MIX = 20  # for each column
_SAMPLE = 20_000  # rows, from which the spread is taken
_TYPICAL_DISTANCE = 0.6  # between two rows, at the start
_FIRST_CONSTANTS = np.array([0.5, 0.5, 1.0, 0.2])  # rough, smooth, falloff and noise


@dataclass(frozen=True, eq=False)
class KernelSpace:
    """The parameters come in five parts.

    columns : the log of a scale for each of the matrix's columns
    sources : the log of a scale for each of the table's columns, which all its indicators and target means share
    overall : the log of one scale for all
    constants : the logs of the kernel's four constants
    mixing : if `mixed`, the matrix that mixes the columns
    """

    sources: Ints
    """For each of the matrix's columns, the number of the table's column from which it comes."""
    unit: float
    mixed: bool

    @classmethod
    def of(cls, rows: Floats, sources: Ints) -> Self:
        mean_square_distance = 2 * rows[:_SAMPLE].var(axis=0, dtype=float).sum()
        mixed = 1 < rows.shape[1] <= min(_MOST_MIXED, len(rows) / _ROWS_TO_MIX)
        numbers = np.unique(sources, return_inverse=True)[1]
        return cls(numbers, _TYPICAL_DISTANCE / np.sqrt(mean_square_distance + 1e-3), mixed)

    @cached_property
    def _parts(self) -> list[slice]:
        width = len(self.sources)
        ends = np.cumsum([width, self.sources.max() + 1, 1, len(_FIRST_CONSTANTS), self.mixed * width**2]).tolist()
        return list(map(slice, [0, *ends[:-1]], ends, strict=True))

    @property
    def mixing_part(self) -> slice:
        return self._parts[-1]

    def vector(
        self, columns: ArrayLike, sources: ArrayLike, overall: float, constants: ArrayLike, mixing: ArrayLike
    ) -> Floats:
        """From the value, or the values, of each part."""
        vector = np.empty(self.mixing_part.stop)
        for part, values in zip(self._parts, (columns, sources, overall, constants, mixing), strict=True):
            vector[part] = values
        return vector

    def kernel(self, parameters: Floats) -> Covariance:
        columns, sources, overall, constants, mixing = (parameters[part] for part in self._parts)
        scales = self.unit * np.exp(columns + sources[self.sources] + overall)
        matrix = mixing.reshape(len(scales), -1) if self.mixed else None
        return Covariance(scales, matrix, *(_FIRST_CONSTANTS * np.exp(constants)).tolist())

    def gradient(self, by: KernelGradient) -> Floats:
        """With respect to the parameters."""
        by_source = np.bincount(self.sources, by.scales)
        return self.vector(by.scales, by_source, float(by.scales.sum()), by.constants, by.mixing.ravel())
