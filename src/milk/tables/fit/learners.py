"""The learners that a table can ask for by name, for classes and for numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from milk import supervised
from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.learner import Learner, as_learner
from milk._core.model import Model
from milk._core.options import check_choice
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record
from milk._core.targets import Classes, Numbers
from milk.supervised import boosting, knn, linear, randomforest, ridge, tree
from milk.tables.fit.encoded import fit_table, with_true_rates
from milk.tables.wording import option, quoted


class Recipe(NamedTuple):
    make: Callable[[TrainingSet], Learner]
    description: str


def _tuned_neighbours(kind: Callable[..., Learner]) -> Recipe:
    def make(data: TrainingSet) -> Learner:
        if not (folds := data.folds(10)).can_hold_out:
            return kind(5 if len(data) >= 10 else 1)
        fewest_rows = min(len(folds.train(fold)) for fold in range(len(folds)))
        counts = [k for k in (5, 9, 15, 25, 3) if 2 * k <= fewest_rows]
        return supervised.gridsearch(kind(), nfolds=10, params={"k": [*counts, 1]})

    return Recipe(make, "nearest neighbours, with their number tuned")


def _tuned_tree(kind: Callable[[], Learner]) -> Recipe:
    def make(data: TrainingSet) -> Learner:
        nfolds = 5 if len(data) < 20_000 else 2  # half of so many rows tell the sizes apart
        if not data.folds(nfolds).can_hold_out:
            return kind()
        return supervised.gridsearch(kind(), nfolds=nfolds, params={"min_split": [256, 64, 16, 4]})

    return Recipe(make, "a decision tree, with its size tuned")


def _plain(kind: Callable[[], Learner], description: str) -> Recipe:
    return Recipe(lambda _: kind(), description)


_BLEND = "a blend of boosted trees, a kernel model and an additive model"

RECIPES = {
    Classes: {
        "auto": _plain(supervised.autolearner, _BLEND),
        "boost": _plain(boosting.gb_learner, "gradient-boosted trees"),
        "linear": _plain(linear.linear_learner, "a linear model, with its penalty tuned"),
        "svm": _plain(supervised.defaultclassifier, "an RBF support vector machine, with its width and cost tuned"),
        "forest": _plain(randomforest.rf_learner, "a random forest"),
        "knn": _tuned_neighbours(knn.kNN),
        "tree": _tuned_tree(tree.tree_learner),
    },
    Numbers: {
        "auto": _plain(supervised.defaultregressor, _BLEND),
        "boost": _plain(boosting.gb_regressor, "gradient-boosted trees"),
        "linear": _plain(linear.linear_regressor, "ridge regression, with its penalty tuned"),
        "svm": _plain(ridge.kernel_regressor, "kernel ridge regression, the least-squares form of an SVM"),
        "forest": _plain(randomforest.rf_regressor, "a random forest"),
        "knn": _tuned_neighbours(knn.knn_regressor),
        "tree": _tuned_tree(tree.tree_regressor),
    },
}


@record
class NamedLearner(Learner):
    """One of `RECIPES`. It is made anew for each training set, since a fold may leave few rows or groups to tune on."""

    name: str
    R: RandomSource = None
    for_threshold: bool = False
    """An SVM is then trained with equal class weights. Tuned for accuracy, it may rank a rare class at random."""

    _target = None
    _wants = "raw"

    def _check(self) -> None:
        check_choice("learner", self.name, RECIPES[Classes])

    def _read(self, features: Any) -> Any:
        return features

    def _fit(self, data: TrainingSet) -> Model:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[Model, Answers | None]:
        learner, seed = RECIPES[type(data.target)][self.name].make(data), draw_seed(self.R)
        weighted = self.for_threshold and self.name == "svm"
        learner = supervised.defaultclassifier(class_weight="balanced") if weighted else learner
        model, held_out = fit_table(learner._reseeded(lambda _: seed)._prepared(), data)
        return with_true_rates(model, held_out, data) if weighted else (model, held_out)


def read_learner(learner: Any, for_threshold: bool = False) -> Learner:
    """The learner that the caller gave or named."""
    if learner is None or isinstance(learner, str):
        return NamedLearner("auto" if learner is None else learner, for_threshold=for_threshold)
    return as_learner(learner)


def name_of(learner: Any) -> str:
    """A word for what the caller gave."""
    return "auto" if learner is None else learner if isinstance(learner, str) else type(learner).__name__


def describe(learner: Any, data: TrainingSet, target: str) -> str:
    """What the caller gave, in words. It is refused if it cannot learn the `target` of `data`."""
    kind, read = type(data.target), read_learner(learner)
    if read._target not in (None, kind):
        have, need, other = (
            ("numbers", "a regressor", "category") if kind is Numbers else ("classes", "a classifier", "number")
        )
        raise TypeError(
            f"The target {quoted(target)} was read as {have}, which {name_of(learner)} cannot predict. "
            f"Give {need}, or {option(other, target)}."
        )
    if isinstance(read, NamedLearner):
        return RECIPES[kind][read.name].description
    return repr(learner) if isinstance(learner, Learner) else name_of(learner)
