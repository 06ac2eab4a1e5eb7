"""Which columns matter to a model and how: the figures, and the plots that `explanation.html` draws from them."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.record import derived
from milk._core.targets import Classes
from milk._runtime.types import Floats, Ints
from milk.tables.explain.importance import Effect, PooledScrambles
from milk.tables.explain.scrambling import ScramblePlan, Scrambles
from milk.tables.read.cells.numbers import CLOCKS
from milk.tables.read.columns import Column
from milk.tables.report.summaries import spelled
from milk.tables.wording import spelled_number

_MOST_EFFECTS = 40
_MOST_BARS = 15
_MOST_PLOTS = 6


class Explanation:
    """What scrambling found in all the folds.

    Parameters
    ----------
    columns : list of Column
        One for each column of `data`'s cells.
    units : ndarray
        Each row's group or block of time.
    positive : int or None
        The class whose probability is followed, if there are two.

    Attributes
    ----------
    importances, intervals : dict
        For each feature, the largest first: the loss that scrambling it adds, and its 95% interval. One that moves the
        answers too little to be measured has 0 and `None`.
    """

    def __init__(
        self,
        plan: ScramblePlan,
        scrambles: Sequence[Scrambles],
        data: TrainingSet,
        columns: Sequence[Column],
        units: Ints,
        positive: int | None,
    ) -> None:
        self._plan, self._data, self._columns = plan, data, columns
        self._names = [columns[first].source for first in np.unique(plan.sources, return_index=True)[1]]
        self._classes = data.classes[plan.loss.followed].tolist() if isinstance(data.target, Classes) else []
        self._shown = slice(None) if positive is None else slice(positive, positive + 1)
        self._figures = np.full((len(self._names), 3), np.nan)
        if scrambles:
            self._pooled = PooledScrambles(plan, scrambles)
            self._figures = self._pooled.importances(units)
        added = np.nan_to_num(self._figures[:, 0]) + 0.0
        ranked = np.argsort(-added, kind="stable").tolist()
        self._measured = [feature for feature in ranked if not np.isnan(self._figures[feature, 0])]
        self.importances = {self._names[feature]: float(added[feature]) for feature in ranked}
        self.intervals: dict[str, list[float] | None] = dict.fromkeys(self.importances)
        self.intervals |= {self._names[feature]: self._figures[feature, 1:].tolist() for feature in self._measured}

    @property
    def useful(self) -> list[str]:
        """The best feature of each family whose importance is beyond luck."""
        return [self._names[family[0]] for family in self._useful_families]

    @property
    def loss_name(self) -> str:
        return "log loss" if self._classes else "RMSE"

    @derived
    def effects(self) -> dict[str, dict[str, Any]]:
        """For the leading features, as plain data: some `values` of a `column`, and the mean `predictions` at each.

        Those are numbers, or probabilities of the positive class. With more than two classes, each is a list that goes
        with `classes`. The `column` is the feature or, for a date, the part of it that has most effect.
        """
        found = {}
        for feature, (column, effect) in self._effects.items():
            answers = effect.answers[:, self._shown]
            found[self._names[feature]] = {
                "column": column.name,
                "values": [_plain(column, value) for value in effect.values.tolist()],
                "predictions": (answers if answers.shape[1] > 1 else answers[:, 0]).tolist(),
                "classes": self._classes[self._shown],
            }
        return found

    def to_dict(self) -> dict[str, Any]:
        return {"importances": self.importances, "importance_intervals": self.intervals, "effects": self.effects}

    def bars(self) -> list[dict[str, Any]]:
        """One for each leading family. `zero`, `low`, `high` and `end` are places on a common axis from 0 to 1."""
        if not (families := self._families[:_MOST_BARS]):
            return []
        figures = self._figures[[family[0] for family in families]]
        least, most = min(figures.min(), 0), max(figures.max(), 0)
        digits = int(np.clip(2 - np.floor(np.log10(max(most, -least) or 1)), 0, 12))
        places = (np.column_stack([figures, np.zeros(len(figures))]) - least) / ((most - least) or 1)
        return [
            {"names": [self._names[feature] for feature in family], "is_useful": family in self._useful_families}
            | {"figures": [f"{round(each, digits) + 0.0:,.{digits}f}" for each in row]}
            | dict(zip(("end", "low", "high", "zero"), place, strict=True))
            for family, row, place in zip(families, figures.tolist(), places.tolist(), strict=True)
        ]

    def plots(self) -> dict[str, Any]:
        """The effects of the useful families and of other large ones, with the answers on one axis from 0 to 1."""
        large = 0.1 * max((self._figures[family[0], 0] for family in self._useful_families), default=np.inf)
        leading = [
            each for each in self._families if each in self._useful_families or self._figures[each[0], 0] > large
        ]
        leading = [family for family in leading if family[0] in self._effects]
        drawn = [(len(family) - 1, *self._effects[family[0]]) for family in leading[:_MOST_PLOTS]]
        if not drawn:
            return {}
        answers = np.concatenate([effect.answers[:, self._shown] for _, _, effect in drawn])
        ticks = _ticks(float(answers.min()), float(answers.max()))
        return {
            "classes": self._classes[self._shown],
            "ticks": [f"{100 * tick:.4g}%" if self._classes else _brief(tick) for tick in ticks.tolist()],
            "panels": [
                _panel(column, effect.values, (effect.answers[:, self._shown] - ticks[0]) / (ticks[-1] - ticks[0]))
                | {"others": others}
                for others, column, effect in drawn
            ],
        }

    @derived
    def _families(self) -> list[list[int]]:
        """The measured features, by family. The families, and the features in each, are in order of importance."""
        families: dict[int, list[int]] = {}
        for feature in self._measured:
            families.setdefault(int(self._plan.families[feature]), []).append(feature)
        return [sorted(family, key=lambda feature: -self._pooled.parts[feature]) for family in families.values()]

    @derived
    def _useful_families(self) -> list[list[int]]:
        """Those whose interval is above zero, once it is widened for the number of families (Bonferroni's rule)."""
        quantile = NormalDist().inv_cdf
        widening = quantile(1 - 0.05 / max(len(self._families), 2)) / quantile(0.975)
        added, low = self._figures[:, 0], self._figures[:, 1]
        return [family for family in self._families if (added - widening * (added - low))[family[0]] > 0]

    @derived
    def _effects(self) -> dict[int, tuple[Column, Effect]]:
        leaders = [family[0] for family in self._families[:_MOST_BARS]]
        found = {}
        for feature in dict.fromkeys(self._measured[:_MOST_EFFECTS] + leaders):
            options = [
                (column, self._pooled.effect(feature, self._data.features.cells[:, at], column.kind == "category"))
                for at in np.flatnonzero(self._plan.sources == feature).tolist()
                if (column := self._columns[at]).kind != "text"
            ]
            if options:
                found[feature] = max(options, key=lambda option: option[1].spread)
        return found


def _plain(column: Column, value: float) -> Any:
    if np.isnan(value):
        return None
    return value if column.kind == "number" and column.notation not in CLOCKS else spelled(column, value)


def _panel(column: Column, values: Floats, heights: Floats) -> dict[str, Any]:
    """A category's levels with their heights, or else a line for each output, from 0 to 1 across, and labels."""
    labels = ["(blank)" if np.isnan(value) else spelled(column, value) for value in values.tolist()]
    present = ~np.isnan(values)
    if column.kind == "category" or present.sum() < 3:
        return {"title": column.name, "levels": list(zip(labels, heights.tolist(), strict=True))}
    halves = values[present] / 2  # whose differences cannot overflow
    across = (halves - halves[0]) / (halves[-1] - halves[0])
    if not 0.15 < np.median(across) < 0.85:  # so skewed that most points would be in one corner
        across = np.linspace(0, 1, len(across))
    middle = int(abs(across - 0.5).argmin())
    labelled = [0, *[middle] * bool(0.38 < across[middle] < 0.62), len(across) - 1]
    return {
        "title": column.name,
        "lines": [list(zip(across.tolist(), line, strict=True)) for line in heights[present].T.tolist()],
        "labels": [(across[at], labels[at]) for at in labelled],
        "blank": heights[~present].ravel().tolist(),
    }


def _ticks(low: float, high: float) -> Floats:
    """Two to five round numbers, evenly spaced, that span a range."""
    least = max(high - low, 1e-3 * abs(high), 1e-300) / 3
    step = min(size for size in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 2.5, 5, 10]) if size >= least)
    first = np.floor(low / step)
    ticks: Floats = step * np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1)
    return ticks


def _brief(value: float) -> str:
    """A tick's label, which must fit in a narrow margin."""
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if 10 * size <= abs(value) < 1e4 * size:
            return f"{value / size:.5g}{suffix}"
    return spelled_number(value + 0.0)
