"""Choosing a learner's options by cross-validation."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import assign_folds, fold_rounds
from milk._core.inputs import Rows
from milk._core.learner import Learner, Trial, Wrapper, as_learner, trial_of
from milk._core.model import Model
from milk._core.options import check_count
from milk._core.progress import progress_bar
from milk._core.record import record
from milk._kernels.types import Array, Floats, Ints
from milk.supervised.classifier import PipelineModel

__all__ = ["gridminimise", "gridsearch"]

Setting: TypeAlias = list[tuple[Any, Any]]

_TIE = 1e-12  # sums of weights that differ by this share are equal but for rounding


@record
class TunedModel(PipelineModel):
    """A model with the `arguments` that tuning chose for it, and their cross-validated `value`."""

    arguments: list[tuple[Any, Any]]
    value: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "steps":
            raise AttributeError(name)
        return getattr(self.models[-1], name)


@record
class gridsearch(Wrapper):
    """Cross-validate `base` with every combination of `params`, then train the best on all the rows.

    Parameters
    ----------
    base : learner
    measure : callable, optional
        `measure(labels, predictions)`, taken once on all held-out predictions. It may be a loss or a score:
        which it is shows in how it moves from perfect to wrong predictions. By default, the count of errors.
    nfolds : int
        The number of `foldgenerator`'s folds, or one for each row or origin if those are fewer.
    params : mapping
        From each option's name, as for `set_option`, to the values to try. Ties go to the first in grid order.
    annotate : bool
        Whether the model gets `arguments`, a list of `(name, value)`, and `value`, the winner's measure.

    Examples
    --------
    >>> import milk
    >>> from milk.supervised import svm, svm_simple
    >>> search = gridsearch(svm_simple(1, svm.rbf_kernel(4)), params={"C": [0.01, 1, 100]}, annotate=True)
    >>> search.train(*milk.datasets.load("iris")).arguments
    [('C', 1)]
    """

    measure: Callable[..., Any] | None = None
    nfolds: int = 10
    params: Any = None
    annotate: bool = False

    def _check(self) -> None:
        super()._check()
        check_count("nfolds", self.nfolds, least=2)
        if self.measure is not None and not callable(self.measure):
            raise TypeError(f"measure must be a function of labels and predictions, not {self.measure!r}.")
        if self.params is not None:
            self.params = _listed(self.params)

    def _settings(self) -> list[Setting]:
        params = self.params or {}
        return [list(zip(params, values, strict=True)) for values in itertools.product(*params.values())]

    def _variant(self, setting: Setting) -> Learner:
        variant: Learner = self.base._copy()
        for name, value in setting:
            variant.set_option(name, as_learner(value)._copy() if hasattr(value, "train") else value)
        return variant._settled()

    def _read(self, features: Any) -> Rows:
        return self._variant([(name, values[0]) for name, values in (self.params or {}).items()])._read(features)

    def _fit(self, data: TrainingSet) -> Model:
        setting, value = self._search(data)
        variant = self._variant(setting)
        model = variant._fit(data.with_features(variant._read(data.features)))
        return TunedModel((model,), setting, value) if self.annotate else model

    def _search(self, data: TrainingSet) -> tuple[Setting, float]:
        settings, folds = self._settings(), assign_folds(data.codes, self.nfolds, data.origins)
        if not folds.any():
            raise ValueError("gridsearch cannot hold any rows out, because they all have the same origin.")
        variants = [self._variant(setting) for setting in settings]
        trial, weights = trial_of(variants, data, folds), self.base._weights(data)
        if self.measure is None:
            race = _Race(trial, len(variants), data.codes, folds, weights)
            best, value = race.winner(prune=self._threadable())
        else:
            best, value = _best_by_measure(_weighted(self.measure, data, weights), trial, len(variants), data, folds)
        return settings[best], value


def gridminimise(
    learner: Any,
    features: Any,
    labels: Any,
    params: Mapping[Any, Iterable[Any]],
    measure: Callable[..., Any] | None = None,
    nfolds: int = 10,
    return_value: bool = False,
    *,
    origins: Any = None,
    weights: Any = None,
) -> Any:
    """The best of `params` as a list of `(name, value)` and, if `return_value`, its measure. See `gridsearch`."""
    search = gridsearch(as_learner(learner), measure, nfolds, params)._prepared()
    setting, value = search._search(TrainingSet.read(search._read(features), labels, weights, origins))
    return (setting, value) if return_value else setting


def _listed(params: Any) -> dict[Any, list[Any]]:
    if not isinstance(params, Mapping):
        raise TypeError(f"params must map each option's name to a list of values, not be {params!r}.")
    for name, values in params.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"params[{name!r}] must be a list of values to try, not {values!r}.")
    listed = {
        name: list(values.tolist() if isinstance(values, np.ndarray) else values) for name, values in params.items()
    }
    if empty := [name for name, values in listed.items() if not values]:
        raise ValueError(f"params[{empty[0]!r}] is empty: give at least one value to try.")
    return listed


class _Race:
    """Finds the setting with the fewest errors, without finishing those that can no longer win.

    Errors only add up, so the answer is that of the full grid. Settings are dropped between fixed rounds, so the
    timing of threads cannot matter.
    """

    def __init__(self, trial: Trial, count: int, codes: Ints, folds: Ints, weights: Floats | None) -> None:
        self.trial, self.codes, self.folds, self.weights = trial, codes, folds, weights
        self.errors = np.zeros((count, folds.max() + 1))

    def winner(self, prune: bool) -> tuple[int, float]:
        count, nfolds = self.errors.shape
        rounds = fold_rounds(nfolds, [1, 3, 6] if prune and count > 2 else [])
        running, finished = np.arange(count), np.zeros(count, bool)
        with progress_bar("Tuning", len(rounds)) as advance:
            for folds in rounds:
                self._run(running, folds)
                so_far, later = self.errors[:, : folds[-1] + 1].sum(axis=1), np.arange(folds[-1] + 1, nfolds)
                leader = running[so_far[running].argmin()]
                if not len(later):
                    finished[running] = True
                elif so_far[leader] < so_far[finished].min(initial=np.inf):  # its total will be the one to beat
                    self._run(np.array([leader]), later)
                    finished[leader] = True
                best = self._first_best(finished)
                running = self._contenders(running[~finished[running]], best)
                advance()
                if not len(running):
                    break
        total = self.errors[best].sum()
        return best, int(total) if self.weights is None else float(total)

    def _run(self, settings: Ints, folds: Ints) -> None:
        wrong = self.trial(settings, folds) != self.codes
        for fold in folds:
            rows = self.folds == fold
            counted = wrong[:, rows] if self.weights is None else wrong[:, rows] * self.weights[rows]
            self.errors[settings, fold] = counted.sum(axis=1)

    def _first_best(self, finished: Array) -> int:
        totals = np.where(finished, self.errors.sum(axis=1), np.inf)
        return int(np.argmax(totals <= totals.min() * (1 + _TIE)))

    def _contenders(self, settings: Ints, best: int) -> Ints:
        """Those that could still tie with `best` from earlier in the grid, or beat it from later."""
        limits = self.errors[best].sum() * np.where(settings < best, 1 + _TIE, 1 - _TIE)
        so_far = self.errors[settings].sum(axis=1)
        return settings.compress(np.where(settings < best, so_far <= limits, so_far < limits))


def _weighted(measure: Callable[..., Any], data: TrainingSet, weights: Floats | None) -> Callable[[Ints], Any]:
    """`measure` as a function of predicted codes."""
    keywords = {}
    if weights is not None:
        accepted = [name for name in inspect.signature(measure).parameters if name in ("weights", "sample_weight")]
        if not accepted and data.weights is not None:
            raise ValueError("measure cannot honour weights: it takes no argument named weights or sample_weight.")
        keywords = dict.fromkeys(accepted[:1], weights)
    return lambda codes: measure(data.labels, data.classes[codes], **keywords)


def _best_by_measure(
    measure: Callable[[Ints], Any], trial: Trial, count: int, data: TrainingSet, folds: Ints
) -> tuple[int, float]:
    sign = -1 if _is_score(measure, data) else 1
    with progress_bar("Tuning", None):
        values = [measure(codes) for codes in trial(np.arange(count), np.arange(folds.max() + 1))]
    losses = sign * np.array(values, float)
    if np.isnan(losses).all():
        raise ValueError("measure gave NaN for every setting, so there is no best one.")
    best = int(np.nanargmin(losses))
    return best, values[best]


def _is_score(measure: Callable[[Ints], Any], data: TrainingSet) -> bool:
    """Whether higher is better. Some scores ignore a renaming of the classes, so half-wrong is tried too."""
    perfect, all_wrong = measure(data.codes), (data.codes + 1) % len(data.classes)
    if np.ndim(perfect) or not isinstance(np.asarray(perfect).item(), int | float):
        raise TypeError(f"measure must give a number, not {perfect!r:.60}.")
    for codes in all_wrong, np.where(np.arange(len(data)) % 2, all_wrong, data.codes):
        if abs((wrong := float(measure(codes))) - perfect) > 1e-9 * abs(perfect):
            return bool(wrong < perfect)
    return False
