"""AdaBoost, for any number of classes (SAMME: Zhu, Zou, Rosset and Hastie, 2009)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Rows
from milk._core.learner import Wrapper
from milk._core.model import Classifier, Model
from milk._core.options import check_count
from milk._core.randomness import draw_seed
from milk._core.record import record
from milk._core.soundness import check_array
from milk._runtime.threads import checkpoint
from milk._runtime.types import Floats, Ints
from milk.supervised._trees.ensemble import TreesModel, join, scaled_weights
from milk.supervised._trees.ensemble_loops import COLUMN, MORE
from milk.supervised.tree import TreeModel, tree_learner

_LEAST_ERROR = 1e-16  # gives a perfect model a large weight, but a finite one


@record
class BoostModel(Classifier):
    """`models` that vote, each with its weight in `alphas`."""

    models: list[Model]
    alphas: Floats

    def _check(self) -> None:
        super()._check()
        check_array("alphas", self.alphas, len(self.models))
        kinds = {(type(model), getattr(model, "width", None), len(model._classes())) for model in self.models}
        if (self.alphas <= 0).any() or [count for *_, count in kinds] != [len(self.classes)]:
            raise ValueError("models, alphas and classes do not fit together")

    def _first_readers(self) -> Sequence[Model]:
        return self.models

    def _read(self, rows: Rows) -> Rows:
        return self.models[0]._read(rows)

    def _codes(self, rows: Rows) -> Ints:
        codes: Ints = self._shares(rows).argmax(axis=1)
        return codes

    def _margins(self, rows: Rows) -> Floats:
        shares = self._shares(rows)
        return shares[:, 1] - shares[:, 0]

    def _shares(self, rows: Rows) -> Floats:
        if self._trees:
            return self._trees._probabilities(rows)
        shares = np.zeros((len(rows), len(self.classes)))
        for model, share in zip(self.models, self.alphas / self.alphas.sum(), strict=True):
            shares[np.arange(len(rows)), model._codes(model._read(rows))] += share
        return shares

    @cached_property
    def _trees(self) -> TreesModel | None:
        """If the models are trees, all of them as one ensemble, whose leaves vote with their tree's alpha."""
        trees = [model for model in self.models if isinstance(model, TreeModel)]
        if len(trees) < len(self.models):
            return None
        links, values, roots = join([(tree.links, tree.values, tree.roots) for tree in trees])
        leaves = np.flatnonzero(links[:, COLUMN] < 0)
        links[leaves, MORE], values[leaves] = 0, self.alphas[np.searchsorted(roots, leaves, side="right") - 1]
        return TreesModel(self.classes, links, values, roots, width=trees[0].width)


@record
class boost_learner(Wrapper):
    """Train a weak learner again and again, each time with more weight on the rows that it got wrong.

    Boosting ends early at a model that is perfect, or no better than chance.

    Parameters
    ----------
    base : learner
        Any classifier that takes weights, such as `stump_learner()`.
    max_iters : int
        The most models to train.

    Examples
    --------
    >>> from milk.supervised.tree import stump_learner
    >>> boost_learner(stump_learner()).train([1, 2, 3, 4, 5], list("abbaa")).apply_many([1, 2.5, 5]).tolist()
    ['a', 'b', 'a']
    """

    max_iters: int = 100

    def _check(self) -> None:
        check_count("max_iters", self.max_iters)
        super()._check()

    def _fit(self, data: TrainingSet) -> BoostModel:
        fit, class_count = self._refitter(data), len(data.classes)
        given, boost = scaled_weights(self._weights(data), len(data)), scaled_weights(None, len(data))
        models, alphas, rows = [], [], None
        for iteration in range(self.max_iters):
            checkpoint()
            model = fit(boost, iteration)
            rows = model._read(data.features) if rows is None else rows
            wrong, weights = model._codes(rows) != data.codes, given * boost
            error = float((weights * wrong).sum() / weights.sum())
            odds = (class_count - 1) * (1 - error) / max(error, _LEAST_ERROR)
            if odds <= 1 + 1e-9:
                break
            models.append(model)
            alphas.append(math.log(odds))
            if not error:
                break
            boost = scaled_weights(boost * (1 + (odds - 1) * wrong), len(data))
        return BoostModel(data.classes, models or [model], np.array(alphas or [1.0]))

    def _refitter(self, data: TrainingSet) -> Callable[[Floats, int], Model]:
        """A function that trains the base with its rows' weights multiplied, and with a new seed in each round."""
        if isinstance(self.base, tree_learner):
            grow, seed, own = self.base._refitter(data), draw_seed(self.base.R), self._weights(data)
            return lambda boost, iteration: grow(boost if own is None else boost * own, seed + iteration)
        given = np.ones(len(data)) if data.weights is None else data.weights

        def fit(boost: Floats, iteration: int) -> Model:
            base = self.base._reseeded(lambda R: R + iteration)
            # Keep the total, on which a penalty such as an SVM's C depends.
            model: Model = base._fit(replace(data, weights=given * boost / np.average(boost, weights=given)))
            return model

        return fit
