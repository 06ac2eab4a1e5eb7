"""The learners that a table can ask for by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from milk import supervised
from milk._core.data import TrainingSet
from milk._core.folds import assign_folds
from milk._core.learner import Learner, as_learner
from milk._core.model import Model
from milk._core.options import check_choice
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record


class Recipe(NamedTuple):
    make: Callable[[TrainingSet], Learner]
    description: str


def _neighbours(data: TrainingSet) -> Learner:
    folds = np.bincount(assign_folds(data.codes, 10, data.origins))
    if len(folds) == 1:  # one group, so nothing can be held out to tune on
        return supervised.knn.kNN(5 if len(data) >= 10 else 1)
    fewest_rows = len(data) - folds.max()
    counts = [k for k in (5, 9, 15, 25, 3) if 2 * k <= fewest_rows]
    return supervised.gridsearch(supervised.knn.kNN(), nfolds=10, params={"k": [*counts, 1]})


def _tree(data: TrainingSet) -> Learner:
    nfolds = 5 if len(data) < 20_000 else 2  # half of so many rows tell the sizes apart
    if not assign_folds(data.codes, nfolds, data.origins).any():
        return supervised.tree_learner()
    return supervised.gridsearch(supervised.tree_learner(), nfolds=nfolds, params={"min_split": [256, 64, 16, 4]})


RECIPES = {
    "auto": Recipe(
        lambda _: supervised.autolearner(R=None), "a tuned RBF support vector machine, averaged with a random forest"
    ),
    "svm": Recipe(
        lambda _: supervised.defaultclassifier(),
        "an RBF support vector machine, with features selected and its width and cost tuned",
    ),
    "forest": Recipe(lambda _: supervised.randomforest.rf_learner(), "a random forest"),
    "knn": Recipe(_neighbours, "nearest neighbours, with their number tuned"),
    "tree": Recipe(_tree, "a decision tree, with its size tuned"),
}


@record
class NamedLearner(Learner):
    """One of `RECIPES`. It is made anew for each training set, since a fold may leave few rows or groups to tune on."""

    name: str
    R: RandomSource = None

    def _check(self) -> None:
        check_choice("learner", self.name, RECIPES)

    def _fit(self, data: TrainingSet) -> Model:
        return RECIPES[self.name].make(data)._seeded(draw_seed(self.R))._prepared()._fit(data)


def read_learner(learner: Any) -> tuple[Learner, str]:
    """The learner that the caller gave or named, and its description."""
    if learner is None or isinstance(learner, str):
        named = NamedLearner("auto" if learner is None else learner)
        return named, RECIPES[named.name].description
    return as_learner(learner), repr(learner) if isinstance(learner, Learner) else type(learner).__name__
