"""The learners that a table can ask for by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from milk import supervised
from milk._core.learner import Learner, as_learner
from milk._core.options import check_choice


class Recipe(NamedTuple):
    make: Callable[[], Learner]
    description: str


RECIPES = {
    "auto": Recipe(
        lambda: supervised.blend.autolearner(),
        "a tuned RBF support vector machine, averaged with a random forest",
    ),
    "svm": Recipe(
        lambda: supervised.defaultclassifier(),
        "an RBF support vector machine, with features selected and its width and cost tuned",
    ),
    "forest": Recipe(lambda: supervised.randomforest.rf_learner(), "a random forest"),
    "knn": Recipe(
        lambda: supervised.gridsearch(supervised.knn.kNN(), params={"k": [5, 9, 15, 25, 3, 1]}),
        "nearest neighbours, with their number tuned",
    ),
    "tree": Recipe(
        lambda: supervised.gridsearch(supervised.tree_learner(), nfolds=5, params={"min_split": [256, 64, 16, 4]}),
        "a decision tree, with its size tuned",
    ),
}


def seeded_learner(learner: Any, seed: int) -> Learner:
    """Our own copy of a learner, or a named one, in which every part without a seed has `seed`."""
    if isinstance(learner, str):
        learner = RECIPES[check_choice("learner", learner, RECIPES)].make()
    copy: Learner = as_learner(learner)._copy()
    for part in copy._walk():
        if getattr(part, "R", 0) is None:
            part.set_option("R", seed)
    return copy


def describe(learner: Any) -> str:
    if isinstance(learner, str):
        return RECIPES[learner].description
    return repr(learner) if isinstance(learner, Learner) else type(learner).__name__
