import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import milk
from milk.supervised import logistic
from milk.supervised.logistic import logistic_learner


def overlapping(seed, rows=200, columns=4):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return features, features[:, 0] + 2 * rng.normal(size=rows) > 0.5


FEATURES, LABELS = overlapping(0)


def exact(features, labels, alpha, weights=None):
    solver = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    solver.set_params(**{"alpha": alpha} if hasattr(solver, "alpha") else {"C": 1 / alpha if alpha else np.inf})
    return solver.fit(features, labels, sample_weight=weights)


@given(st.integers(0, 999), st.sampled_from([0, 0.1, 30]), st.booleans())
def test_it_agrees_with_scikit_learn(seed, alpha, weighted):
    features, labels = overlapping(seed)
    features, weights = features * [1, 100, 0.01, 1] + [0, 0, 0, 50], 1 + np.arange(200) % 5 if weighted else None
    model, theirs = (
        logistic_learner(alpha).train(features, labels, weights=weights),
        exact(features, labels, alpha, weights),
    )
    assert_allclose(model.probabilities(features), theirs.predict_proba(features), atol=1e-5)
    assert_allclose(model.coefficients, theirs.coef_[0], rtol=1e-4, atol=1e-4)
    assert_array_equal(model.apply_many(features), model.probabilities(features)[:, 1])


@pytest.mark.parametrize("shape", [(6000, 60), (400, 150), (40, 500)])
def test_larger_tables_reach_the_optimum_with_the_same_bits_on_any_threads(on_threads, shape):
    features, labels = overlapping(0, *shape)
    one, two = (on_threads(n, lambda: logistic_learner(1).train(features, labels).apply_many(features)) for n in (1, 2))
    assert_array_equal(one, two)
    assert_allclose(one, exact(features, labels, 1).predict_proba(features)[:, 1], atol=0.003)


def test_separable_classes_end_in_confident_answers():
    features, labels = milk.datasets.load("iris")
    assert_allclose(logistic_learner().train(features, labels == 0).apply_many(features), labels == 0, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [lambda x: x * 1e300, lambda x: x * 1e-300, lambda x: x + 1e9, lambda x: np.c_[x, x, np.full(200, 0.1)]],
    ids=["huge", "tiny", "offset", "dependent"],
)
def test_units_and_dependent_columns_change_nothing(change):
    plain, changed = (logistic_learner().train(x, LABELS).apply_many(x) for x in (FEATURES, change(FEATURES)))
    assert_allclose(changed, plain, atol=1e-5)


@pytest.mark.parametrize(("features", "alpha"), [(0 * FEATURES, 0), (FEATURES, 1e300), (FEATURES * 1e-300, 1)])
def test_with_nothing_to_go_on_it_gives_the_base_rate(features, alpha):
    assert_allclose(logistic_learner(alpha).train(features, LABELS).apply_many(features), LABELS.mean(), atol=1e-6)


def test_what_a_float_cannot_hold_is_an_error():
    with pytest.raises(ValueError, match="column 0 that its coefficient overflows"):
        logistic_learner().train(FEATURES * 1e-315, LABELS)
    with pytest.raises(ValueError, match="output overflows"):
        logistic_learner().train(FEATURES * 1e-300, LABELS).apply([1e300] * 4)


def test_running_out_of_steps_warns(monkeypatch):
    monkeypatch.setattr(logistic, "_MAX_STEPS", 1)
    with pytest.warns(milk.ConvergenceWarning, match="Raise alpha"):
        logistic_learner().train(FEATURES, LABELS)


def test_a_negative_penalty_is_refused():
    with pytest.raises(ValueError, match="alpha must be at least 0"):
        logistic_learner(-1)


@pytest.mark.parametrize("alpha", [1e-3, 1, 1e3])
@pytest.mark.parametrize("spread", [0, 1, 5])
def test_a_few_long_rows_reach_the_optimum(rng, monkeypatch, alpha, spread):
    features = rng.normal(size=(40, 500)) * rng.lognormal(0, spread, 500)
    features[:, 0], features[-1] = 7, features[0]
    labels, weights = np.arange(40) % 2, rng.exponential(size=40)

    def objective():
        model = logistic_learner(alpha).train(features, labels, weights=weights)
        margins = (features @ model.coefficients + model.intercept) * (2 * labels - 1)
        return weights @ np.logaddexp(0, -margins) + alpha / 2 * model.coefficients @ model.coefficients

    in_span = objective()
    monkeypatch.setattr(milk.supervised.logistic, "_FEW_ROWS", 0)
    assert in_span <= objective() + 1e-4


def test_long_rows_that_are_all_alike_give_the_base_rate():
    assert logistic_learner().train(np.ones((4, 100)), [0, 1, 1, 1]).apply(np.ones(100)) == pytest.approx(0.75)


@pytest.mark.parametrize("kind", ["plain", "rare class", "rare column", "one class in the sample", "far outliers"])
def test_a_start_from_a_sample_changes_no_answer(rng, monkeypatch, kind):
    features, places = rng.normal(size=(40_000, 3)), np.arange(40_000)
    labels = features.sum(axis=1) + rng.logistic(size=40_000) > (9 if kind == "rare class" else 0)
    if kind == "rare column":
        features[:, 2] = (places < 200) & ((places % 17 > 0) | labels)
    elif kind == "one class in the sample":
        labels &= places % 17 % 8 > 0
    elif kind == "far outliers":
        features[1:100:17] *= -1e4
    started = logistic_learner().train(features, labels).apply_many(features)
    monkeypatch.setattr(milk.supervised.logistic, "_MANY_ROWS", 10**9)
    np.testing.assert_allclose(started, logistic_learner().train(features, labels).apply_many(features), atol=1e-3)
