"""Which columns matter to a model and how, from what scrambling them found."""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.targets import Classes
from milk._runtime.types import Ints
from milk.tables.explain.importance import Effect, PooledScrambles
from milk.tables.explain.scrambling import ScramblePlan, Scrambles
from milk.tables.read.cells.numbers import CLOCKS
from milk.tables.read.columns import Column
from milk.tables.report.explanation_plots import Bar, Curve, Plots, effect_plots, importance_bars
from milk.tables.report.summaries import spelled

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
        """The features whose importance is beyond luck: the best of each family, and then its other leading ones."""
        best = [family[0] for family in self._useful_families]
        others = [
            feature for family in self._useful_families for feature in family[1:] if self._figures[feature, 1] > 0
        ]
        return [self._names[feature] for feature in best + others]

    @property
    def loss_name(self) -> str:
        return "log loss" if self._classes else "RMSE"

    @cached_property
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

    def bars(self) -> list[Bar]:
        """One for each leading family."""
        families = self._families[:_MOST_BARS]
        return importance_bars(
            [[self._names[feature] for feature in family] for family in families],
            [family in self._useful_families for family in families],
            self._figures[[family[0] for family in families]],
        )

    def plots(self) -> Plots | None:
        """The effects of the useful families, and of others that are a tenth as important as the first of those."""
        if not self._useful_families:
            return None
        large, curves = self._figures[self._useful_families[0][0], 0] / 10, []
        for family in self._families:
            if family[0] in self._effects and (family in self._useful_families or self._figures[family[0], 0] > large):
                column, effect = self._effects[family[0]]
                curves.append(Curve(column, effect.values, effect.answers[:, self._shown], len(family) - 1))
        return effect_plots(curves[:_MOST_PLOTS], self._classes[self._shown]) if curves else None

    @cached_property
    def _families(self) -> list[list[int]]:
        """The measured features, by family. The families, and the features in each, are in order of importance."""
        families: dict[int, list[int]] = {}
        for feature in self._measured:
            families.setdefault(int(self._plan.families[feature]), []).append(feature)
        return [sorted(family, key=lambda feature: -self._pooled.parts[feature]) for family in families.values()]

    @cached_property
    def _useful_families(self) -> list[list[int]]:
        """Those whose interval is above zero, once it is widened for the number of families (Bonferroni's rule)."""
        quantile = NormalDist().inv_cdf
        widening = quantile(1 - 0.05 / max(len(self._families), 2)) / quantile(0.975)
        added, low = self._figures[:, 0], self._figures[:, 1]
        return [family for family in self._families if (added - widening * (added - low))[family[0]] > 0]

    @cached_property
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
