"""Rosenblatt's perceptron."""

import numpy as np

from milk._core.data import TrainingSet
from milk._core.learner import Learner
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.threads import checkpoint
from milk.supervised._linear.linear_model import LinearClassifier, Standardised
from milk.supervised._linear.linear_model_loops import perceptron_pass

__all__ = ["perceptron_learner"]


@record
class perceptron_learner(Learner):
    """A plane between two classes, moved towards each row on its wrong side until there is none.

    If no such plane is found, there is a `ConvergenceWarning`, and the model is the average of all the planes
    tried (Freund and Schapire, 1999), which predicts far better than the last. Training works on z-scores, and
    takes the rows in a fixed, shuffled order.

    Parameters
    ----------
    eta : float
        The size of a move. Since the plane starts from nothing, this scales the margins, and changes no label.
    max_iters : int
        The most passes over the rows.

    Examples
    --------
    >>> model = perceptron_learner().train([[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "no", "no", "yes"])
    >>> model.apply([1, 1]), model.apply([1, 0])
    ('yes', 'no')
    """

    eta: float = 0.1
    max_iters: int = 128

    def _check(self) -> None:
        check_number("eta", self.eta, above=0)
        check_count("max_iters", self.max_iters)

    def _fit(self, data: TrainingSet) -> LinearClassifier:
        data.require_two_classes(self)
        problem = Standardised(data.take(np.random.default_rng(0).permutation(len(data))))
        signed_weights = problem.signed_weights * len(data)
        theta, delayed = np.zeros((2, problem.rows.shape[1] + 1))
        for passes in range(self.max_iters):
            checkpoint()
            if not perceptron_pass(problem.rows, signed_weights, theta, delayed, passes * len(data)):
                break
        else:
            theta -= delayed / (self.max_iters * len(data))
            warn(
                f"perceptron_learner found no plane that parts the classes in {self.max_iters} passes, and gives "
                "the average of those it tried. Raise max_iters or, if the classes overlap, use logistic_learner().",
                ConvergenceWarning,
            )
        coefficients, intercept = problem.in_callers_units(self.eta * theta)
        return LinearClassifier(data.classes, coefficients, intercept, width=len(coefficients))
