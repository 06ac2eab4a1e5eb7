from itertools import product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from milk._core.data import TrainingSet
from milk.supervised._multiclass.problems import DecodedTrial, Problems
from milk.supervised.multi import one_against_one
from milk.supervised.svm import _solver, _trial, dot_kernel, polynomial_kernel, rbf_kernel, svm_raw
from milk.supervised.svm._trial import SvmTrial

FOLDS = np.arange(5)


def table(seed, rows, classes):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % classes
    data = TrainingSet.read(rng.normal(size=(rows, 3)) + labels[:, None], labels, rng.uniform(0.5, 2, rows))
    return data, data.folds(len(FOLDS))


def held_out(trial, chosen, wanted):
    found = np.full((len(chosen), len(trial.problems), len(trial.data)), np.nan)

    def keep(variants, rows, margins):
        for variant, block in zip(variants, np.split(margins, len(variants), axis=1), strict=True):
            found[variant][:, rows] = block

    trial(np.asarray(chosen), np.asarray(wanted), keep)
    return found


def trained_apart(variant, data, folds):
    found = np.empty((len(Problems.pairs(len(data.classes))), len(data)))
    for fold in FOLDS:
        train = folds.ids != fold
        model = one_against_one(variant).train(data.features[train], data.codes[train], weights=data.weights[train])
        found[:, ~train] = model.solution._problem_margins(data.features[~train])
    return found


class RecordingTrial(SvmTrial):
    """Keeps the batches that it has solved, with their folds."""

    def _send_margins(self, batch, folds, receive):
        self.solved.append((batch, folds, receive.args[0]))
        super()._send_margins(batch, folds, receive)


def assert_optimal_and_used(trial, variants, grams, margins):
    """Each solution meets the optimality conditions to within `eps`, and gives the held-out `margins`."""
    for batch, folds, places in trial.solved:
        for (f, fold), (c, place), p in product(enumerate(folds), enumerate(places), range(len(trial.problems))):
            variant, span, held = variants[place], trial.problems.span(p), trial.folds.ids == fold
            rows, signs, coefs = trial.problems.members[span], trial.problems.sides[span], batch.coefs[f, c, span]
            exact = grams[repr(variant.kernel)][:, rows] @ coefs + batch.biases[f, c, p]
            alphas, slack = signs * coefs, 1 - signs * exact[rows]
            bounds = variant.C * trial.data.weights[rows] * ~held[rows]
            assert abs(coefs.sum()) < 1e-9
            assert ((alphas >= 0) & (alphas <= bounds)).all()
            assert (slack[alphas < bounds] <= 1.15 * variant.eps).all()  # with the share for float32 rounding
            assert (slack[alphas > 0] >= -1.15 * variant.eps).all()
            assert margins[place, p, trial.order[held]] == pytest.approx(exact[held], abs=variant.eps / 10)


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), classes=st.integers(2, 3), eps=st.sampled_from([1e-4, 1e-9]))
@example(seed=19, classes=2, eps=1e-4)
def test_warm_starts_end_optimal_whatever_the_order_of_calls(seed, classes, eps):
    """The gap bounds a held-out margin only to the order of √eps, so only tight solutions are compared with others."""
    (data, folds), rng = table(seed, 90, classes), np.random.default_rng(seed)
    kernels = rbf_kernel(0.5), rbf_kernel(4), polynomial_kernel(2)
    variants = [svm_raw(kernel, C, eps) for kernel in kernels for C in (0.7, 3, 2)]
    wanted = np.array([trained_apart(variant, data, folds) for variant in variants])
    trial = RecordingTrial(variants, data, folds, Problems.pairs(classes))
    x = trial.data.features
    squares = cdist(x, x, "sqeuclidean")
    grams = dict(zip(map(repr, kernels), [np.exp(-2 * squares), np.exp(-squares / 4), (x @ x.T + 1) ** 2], strict=True))
    for settings_count, fold_count in (9, 1), (2, 3), (1, 1), (9, 5), (1, 1), (4, 1):
        chosen, some, trial.solved = rng.permutation(9)[:settings_count], np.sort(rng.permutation(5)[:fold_count]), []
        margins, rows = held_out(trial, chosen, some), np.isin(folds.ids, some)
        assert sum(len(held) * len(places) for _, held, places in trial.solved) == settings_count * fold_count
        assert_optimal_and_used(trial, [variants[number] for number in chosen], grams, margins)
        if eps == 1e-9:
            assert margins[..., rows] == pytest.approx(wanted[chosen][..., rows], abs=100 * eps)
    assert trial.has_reference.all()


def test_kernels_that_cannot_be_kept_give_the_same_margins(monkeypatch):
    data, folds = table(0, 90, 2)
    variants = [svm_raw(rbf_kernel(sigma), C, 1e-9) for sigma in (0.5, 1, 2, 4, 8) for C in (1, 4)]
    monkeypatch.setattr(_trial, "_KEPT_BYTES", 3 * 4 * 90**2)
    trial, chosen = SvmTrial(variants, data, folds, Problems.pairs(2)), [9, 0, 5, 4]
    wanted = np.array([trained_apart(variants[number], data, folds) for number in chosen])
    assert not trial.keeps_kernels
    assert held_out(trial, chosen, FOLDS) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("roomy", [True, False])
def test_a_large_grid_keeps_a_larger_gram_matrix_only_if_memory_is_plentiful(monkeypatch, roomy):
    (data, folds), variants = table(0, 90, 2), [svm_raw(rbf_kernel(2), C, 1e-9) for C in (1, 4)]
    wanted = np.array([trained_apart(variant, data, folds) for variant in variants])
    for name, value in {"GRAM_BYTES": 2 * 90**2, "WORKING_SET": 50, "may_spend": lambda size: roomy}.items():
        monkeypatch.setattr(_solver, name, value)
    trial = SvmTrial(variants, data, folds, Problems.pairs(2))
    assert held_out(trial, [0, 1], FOLDS) == pytest.approx(wanted, abs=1e-6)
    assert trial.has_reference.all() == roomy


def test_a_hard_margin_keeps_coefficients_that_are_tiny_beside_the_cost():
    data, folds = table(0, 60, 2)
    data = data.with_features(data.features + 10 * data.codes[:, None])
    variants = [svm_raw(dot_kernel(), C, 1e-9) for C in (1e15, 1e18)]
    found = held_out(SvmTrial(variants, data, folds, Problems.pairs(2)), [0, 1], FOLDS)
    assert found[1] == pytest.approx(trained_apart(svm_raw(dot_kernel(), 100, 1e-9), data, folds), abs=1e-6)


@pytest.mark.parametrize("kernel", [rbf_kernel(4), dot_kernel()], ids=["single precision", "double precision"])
@pytest.mark.parametrize("costs", [10.0 ** np.arange(-8, 2), [1e-6, 10], [1e-40, 1], [1e-320, 1]], ids=len)
@pytest.mark.parametrize("wanted", [FOLDS[:1], FOLDS], ids=["without references", "with references"])
def test_tiny_costs_do_not_spoil_the_larger_ones_that_start_from_them(kernel, costs, wanted):
    (data, folds), variants = table(0, 120, 2), [svm_raw(kernel, C) for C in costs]
    found = held_out(SvmTrial(variants, data, folds, Problems.pairs(2)), range(len(costs)), wanted)
    rows = np.isin(folds.ids, wanted)
    assert found[-1][:, rows] == pytest.approx(trained_apart(variants[-1], data, folds)[:, rows], abs=0.02)


def test_a_class_that_lies_in_one_fold_loses_everywhere_in_it():
    data, folds = table(0, 60, 3)
    folds.ids[data.codes == 2] = 1
    found = held_out(SvmTrial([svm_raw(rbf_kernel(2))], data, folds, Problems.pairs(3)), [0], FOLDS)
    assert (found[0, 1:, folds.ids == 1] < 0).all()


def test_references_that_run_out_of_steps_are_left_out(monkeypatch):
    (data, folds), variants = table(1, 90, 2), [svm_raw(rbf_kernel(2), C, 1e-7) for C in (0.01, 1, 100)]
    wanted = np.array([trained_apart(variant, data, folds) for variant in variants])
    monkeypatch.setattr(_solver, "ROWS_PER_CALL", 60_000)
    trial = SvmTrial(variants, data, folds, Problems.pairs(2))
    assert held_out(trial, [0, 1, 2], FOLDS)[1:] == pytest.approx(wanted[1:], abs=1e-4)
    assert trial.groups[0].references.any(axis=(1, 2)).tolist()[::2] == [True, False]


@pytest.mark.parametrize("classes", [2, 4])
def test_the_screen_is_sure_of_most_rows_and_right_about_those(classes):
    data, folds = table(classes, 400, classes)
    variants = [svm_raw(rbf_kernel(sigma), C) for sigma in (1, 4, 16) for C in (0.5, 2, 8)]
    trial, everything = DecodedTrial(variants, data, folds, "labels", Problems.pairs(classes)), (np.arange(9), FOLDS)
    screened, exact = trial.screen(*everything), trial(*everything)
    assert 0.9 < (screened >= 0).mean() < 1
    assert ((screened == data.codes) == (exact == data.codes))[screened >= 0].all()
