"""The learners that a table can ask for by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from milk import supervised
from milk._core.learner import Learner, as_learner
from milk._core.options import check_choice


class Recipe(NamedTuple):
    make: Callable[[int], Learner]
    """From the number of rows."""
    description: str


RECIPES = {
    "auto": Recipe(
        lambda rows: supervised.blend.autolearner(),
        "a tuned RBF support vector machine, averaged with a random forest",
    ),
    "svm": Recipe(
        lambda rows: supervised.defaultclassifier(),
        "an RBF support vector machine, with features selected and its width and cost tuned",
    ),
    "forest": Recipe(lambda rows: supervised.randomforest.rf_learner(), "a random forest"),
    "knn": Recipe(
        lambda rows: supervised.gridsearch(supervised.knn.kNN(), params={"k": _neighbour_counts(rows)}),
        "nearest neighbours, with their number tuned",
    ),
    "tree": Recipe(
        lambda rows: supervised.gridsearch(supervised.tree_learner(), nfolds=5, params={"min_split": [256, 64, 16, 4]}),
        "a decision tree, with its size tuned",
    ),
}


def _neighbour_counts(rows: int) -> list[int]:
    """Tuning inside two folds may be left with a quarter of the rows."""
    return [k for k in (5, 9, 15, 25, 3) if 4 * k <= rows] + [1]


def make_learner(learner: Any, rows: int) -> Learner:
    """The caller's learner, or a named one for a table of so many rows."""
    if isinstance(learner, str):
        return RECIPES[check_choice("learner", learner, RECIPES)].make(rows)
    return as_learner(learner)


def describe(learner: Any) -> str:
    if isinstance(learner, str):
        return RECIPES[learner].description
    return repr(learner) if isinstance(learner, Learner) else type(learner).__name__
