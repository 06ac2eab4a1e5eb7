"""Each feature's contribution to a row's prediction: Shapley values, by sampling (Štrumbelj and Kononenko, 2014).

A background row is turned into the row one feature at a time, and each step's change in the prediction goes to its
feature. The steps add up to the whole difference, so the contributions are exact in sum however few paths are taken.
The paths are the same for every row, so its contributions do not depend on the other rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milk._core.labels import rows_by_code
from milk._runtime.types import Floats, Ints
from milk.tables.explain.queries import Predict, blocks, distinct, outputs

_MOST_STEPS = 14  # in a path. With more features, a row's weakest ones take one step together
_FEW_STEPS = 7  # up to which each path is also taken in reverse
_GRID = 8  # points across the background's range, to which a number is rounded to estimate its main effect


@dataclass(eq=False)
class Explainer:
    """A model, its `background` rows, the feature that each column of cells comes from, and the columns of numbers."""

    predict: Predict
    background: Floats
    sources: Ints
    numbers: Ints

    def contributions(self, cells: Floats, chosen: Ints) -> tuple[Floats, Floats]:
        """Each row's base, and rows × features that add up from it to the `chosen` output of that row."""
        base, features = self._background_answers.mean(axis=0)[chosen], int(self.sources.max()) + 1
        if features <= _MOST_STEPS:
            return base, self._walk(cells, chosen, np.broadcast_to(self.sources, cells.shape), features)

        effects, strengths = self._main_effects(cells, chosen)
        ranks = np.argsort(np.argsort(-strengths, axis=1, kind="stable"), axis=1)
        steps = np.minimum(ranks, _MOST_STEPS - 1)
        walked = self._walk(cells, chosen, steps[:, self.sources], _MOST_STEPS)
        # The weak features get their main effects, and share what is left of their step by their strengths.
        weak = steps == _MOST_STEPS - 1
        left = walked[:, -1:] - (effects * weak).sum(axis=1, keepdims=True)
        shares = weak * (strengths + np.finfo(float).tiny)
        shared = effects + left * (shares / shares.sum(axis=1, keepdims=True))
        return base, np.where(weak, shared, np.take_along_axis(walked, steps, axis=1))

    @cached_property
    def _background_answers(self) -> Floats:
        return outputs(self.predict, self.background)

    @property
    def _width(self) -> int:
        """The numbers that one prediction takes or gives, whichever are more."""
        return int(max(self.background.shape[1], self._background_answers.shape[1]))

    def _predict_distinct(self, cells: Floats) -> Floats:
        """Paths meet wherever rows share categories or small counts, and each such point is predicted once."""
        firsts, inverse = distinct(cells)
        return self.predict(cells[firsts])[inverse]

    def _walk(self, cells: Floats, chosen: Ints, steps: Ints, count: int) -> Floats:
        """Rows × `count` steps: each one's mean change along the paths. `steps` says which step takes each cell."""
        starts, turns = _paths(len(self.background), count)
        found, stops = np.empty((len(cells), count)), np.arange(1, count)
        for rows in blocks(len(cells), turns.size * self._width):
            own, output = cells[rows], chosen[rows]
            each = np.arange(len(own))
            answers = np.empty((len(own), len(starts), count + 1))  # at each stop of each path, from start to end
            answers[:, :, 0] = self._background_answers[starts].T[output]
            answers[:, :, -1] = outputs(self.predict, own)[each, output, None]
            if len(stops):
                cell_turns = turns[:, steps[rows]].swapaxes(0, 1)  # rows × paths × columns
                taken = cell_turns[:, :, None] < stops[:, None]  # rows × paths × stops × columns
                mixed = np.where(taken, own[:, None, None], self.background[starts, None])
                answers[:, :, 1:-1] = outputs(self._predict_distinct, mixed)[each, :, :, output]
            found[rows] = np.take_along_axis(np.diff(answers), turns[None], axis=2).mean(axis=1)
        return found

    def _main_effects(self, cells: Floats, chosen: Ints) -> tuple[Floats, Floats]:
        """Rows × features: the mean and the root mean square change when the background gets that feature alone."""
        rounded, shape = self._rounded(cells), (len(cells), self.sources.max() + 1)
        effects, strengths = np.empty(shape), np.empty(shape)
        for feature, columns in enumerate(rows_by_code(self.sources)):
            firsts, inverse = distinct(rounded[:, columns])
            means, sizes = self._changes(columns, rounded[np.ix_(firsts, columns)])
            effects[:, feature], strengths[:, feature] = means[inverse, chosen], sizes[inverse, chosen]
        return effects, strengths

    def _changes(self, columns: Ints, values: Floats) -> tuple[Floats, Floats]:
        """Values × outputs: the mean and the root mean square change when the background's `columns` get each value."""
        means, sizes = np.empty((2, len(values), self._background_answers.shape[1]))
        for some in blocks(len(values), len(self.background) * self._width):
            mixed = np.tile(self.background, (len(values[some]), 1, 1))
            mixed[:, :, columns] = values[some, None]
            changes = outputs(self.predict, mixed) - self._background_answers
            means[some] = changes.mean(axis=1)
            sizes[some] = np.hypot.reduce(changes, axis=1) / np.sqrt(len(self.background))
        return means, sizes

    def _rounded(self, cells: Floats) -> Floats:
        """With numbers on a coarse grid through the background's median, so that many rows share each value."""
        rounded = cells.astype(np.float64)
        for column in self.numbers:
            known = np.sort(self.background[:, column][~np.isnan(self.background[:, column])])
            if len(known) and (step := known[-1] / _GRID - known[0] / _GRID):
                median = known[len(known) // 2]
                with np.errstate(over="ignore"):
                    moved = median + step * np.round((cells[:, column] - median) / step)
                rounded[:, column] = np.where(np.isfinite(moved), moved, cells[:, column])
        return rounded


def _paths(backgrounds: int, steps: int) -> tuple[Ints, Ints]:
    """Each path's background row, and paths × steps: each step's turn. Every order comes with its reverse."""
    starts = np.arange(backgrounds).repeat(2 if steps <= _FEW_STEPS else 1)
    # RandomState's numbers are frozen, so a saved model gives the same contributions with any release of NumPy.
    turns = np.argsort(np.random.RandomState(0).random_sample((len(starts), steps)), axis=1)
    turns[1::2] = steps - 1 - turns[:-1:2]
    return starts, turns
