import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso

import milk
from milk.supervised import lasso, lasso_learner, lasso_model_walk, lasso_walk
from milk.supervised.grouped import voting_learner
from tests.naive.lasso import breach, objective

KINDS = ["plain", "correlated", "duplicated", "low rank", "binary", "uneven", "offset"]


def problem(seed, features, samples, kind="plain", outputs=()):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(features, samples))
    X = {
        "plain": X,
        "correlated": 0.05 * X + rng.normal(size=samples),
        "duplicated": X[rng.integers(features // 3 + 1, size=features)] * rng.choice([-1, 0, 1, 2], (features, 1)),
        "low rank": rng.normal(size=(features, 3)) @ rng.normal(size=(3, samples)),
        "binary": 1.0 * (X > 1),
        "uneven": X * 10 ** rng.uniform(-3, 3, (features, 1)),
        "offset": X + 100,
    }[kind]
    truth = rng.normal(size=(*outputs, features)) * (rng.random(features) < 0.2)
    return X, truth @ X + rng.normal(size=(*outputs, samples))


PROBLEMS = st.builds(
    problem,
    st.integers(0, 999),
    st.sampled_from([1, 7, 60, 400]),
    st.sampled_from([1, 5, 50, 150]),
    st.sampled_from(KINDS),
)
X, Y = problem(0, 12, 80, outputs=(3,))


@settings(max_examples=200)
@given(PROBLEMS, st.sampled_from([2, 0.5, 1e-2, 1e-4, 1e-6]))
def test_the_answer_is_optimal(pair, share):
    X, y = pair
    lam = share * (abs(X @ y).max() or 1) / len(y)
    assert breach(X, y, lasso(X, y, lam=lam), lam) <= 1e-5


@given(PROBLEMS, st.sampled_from([0.3, 0.9]))
def test_every_step_of_a_walk_is_optimal(pair, step):
    X, y = pair
    Bs, lams = lasso_walk(X, y, nr_steps=10, step=step, return_lams=True)
    assert not Bs[0].any()
    assert all(breach(X, y, B, lam) <= 1e-5 for B, lam in zip(Bs, lams, strict=True) if lam)


@given(PROBLEMS, st.sampled_from([0, 1e-3, 1e300]))
def test_any_warm_start_ends_at_the_optimum_and_is_left_alone(pair, error):
    X, y = pair
    lam = 0.01 * (abs(X @ y).max() or 1) / len(y)
    start = lasso(X, y, lam=3 * lam) + error * (np.arange(len(X)) % 9 == 0)
    before = start.copy()
    assert breach(X, y, lasso(X, y, start, lam), lam) <= 1e-5
    assert_array_equal(start, before)


def test_a_warm_start_saves_the_work():
    X, y = problem(0, 400, 50, "correlated")
    with pytest.warns(milk.ConvergenceWarning, match="max_iter"):
        lasso(X, y, lam=1e-3, max_iter=1)
    B = lasso(X, y, lam=1e-3)
    assert_allclose(lasso(X, y, B, lam=1e-3, max_iter=1), B, atol=1e-8)


def test_many_features_entering_at_once():
    X, y = problem(0, 300, 900)
    assert breach(X, y, lasso(X, y, lam=1e-3), 1e-3) <= 1e-5


def test_one_sample_uses_the_cheaper_feature():
    assert_allclose(lasso([[1], [2]], [2], lam=1e-6), [0, 1], atol=1e-5)
    assert_allclose(lasso([1, 2], 2, lam=1e-6), [0, 1], atol=1e-5)


def test_coefficients_shrink_by_about_lambda(rng):
    X, truth = rng.normal(size=(10, 200)), np.r_[3, -2, 1, np.zeros(7)]
    assert_allclose(lasso(X, truth @ X, lam=0.1), truth - 0.1 * np.sign(truth), atol=0.03)


@pytest.mark.parametrize("shape", [(12, 80), (300, 20)])
def test_no_penalty_is_least_squares(shape):
    X, y = problem(0, *shape)
    assert_allclose(lasso(X, y, lam=0) @ X, np.linalg.lstsq(X.T, y)[0] @ X, atol=1e-8)


def test_a_walk_starts_where_b_is_about_to_leave_zero():
    Bs, lams = lasso_walk(X, Y, step=0.999, return_lams=True)
    assert Bs.shape == (64, 3, 12)
    assert [np.count_nonzero(B) for B in Bs[:2]] == [0, 1]
    assert_allclose(lams[1:] / lams[:-1], 0.999)
    assert_allclose(lasso_walk(X, Y, start=0.2, nr_steps=1)[0], lasso(X, Y, lam=0.2))


@pytest.mark.parametrize("features", [12, 400])
def test_missing_outputs_add_nothing_to_the_loss(rng, features):
    X, Y = problem(0, features, 80, outputs=(4,))
    Y[2:][rng.random((2, 80)) < 0.3] = np.nan
    assert breach(X, Y, lasso(X, Y, lam=0.05), 0.05) <= 1e-5


@pytest.mark.parametrize(("x", "y"), [(1e300, 1), (1e-300, 1), (1, 1e300), (1e-150, 1e-150), (1e160, 1e-100)])
def test_scale_does_not_matter(x, y):
    assert_allclose(lasso(X * x, Y * y, lam=0.1 * x * y) * x / y, lasso(X, Y, lam=0.1), atol=1e-9)
    assert_allclose(lasso_walk(X * x, Y * y) * x / y, lasso_walk(X, Y), atol=1e-9)


def test_zeros_in_give_zeros_out():
    assert not lasso_walk(0 * X, Y).any()
    assert not lasso(X, 0 * Y, lam=0).any()
    assert not lasso(X * 1e-300, Y * 1e-300, lam=1e300).any()


def test_layouts_and_dtypes():
    X, y = problem(0, 400, 50)
    best = objective(X, y, lasso(X, y, lam=0.1), 0.1)
    for form in np.asfortranarray(X), X.tolist(), X.astype(np.float32):
        B = lasso(form, y, lam=0.1)
        assert B.dtype == np.asarray(form).dtype
        assert objective(X, y, B, 0.1) == pytest.approx(best)


def test_one_thread_and_two_give_the_same_bits(on_threads):
    X, Y = problem(0, 3000, 120, outputs=(2,))
    assert_array_equal(*(on_threads(count, lambda: lasso_walk(X, Y, nr_steps=20)) for count in (1, 2)))


@pytest.mark.parametrize("weights", [None, np.arange(80) % 4])
def test_the_learner_agrees_with_scikit_learn(weights):
    model = lasso_learner(0.1).train(X + 5, Y - 9, weights=weights)
    theirs = Lasso(0.1, tol=1e-12).fit(X.T + 5, Y.T - 9, sample_weight=weights)
    assert_allclose(model.betas, theirs.coef_, atol=1e-6)
    assert_allclose(model.mean, theirs.intercept_, atol=1e-6)
    assert_allclose(model.apply_many(X.T), theirs.predict(X.T), atol=1e-5)


def test_a_model_takes_one_sample_or_many_and_can_be_kept(tmp_path):
    for outputs in Y, Y[0]:
        model = lasso_learner(0.1).train(X, outputs)
        assert_array_equal(model.apply(X), model.apply_many(X.T).T)
        assert_array_equal(model.apply(X[:, 3]), model.apply(X)[..., 3])
        assert len(model.apply_many([])) == 0
        milk.save(model, tmp_path / "model")
        for clone in milk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
            assert_array_equal(clone.apply(X), model.apply(X))


def test_inside_another_learner_samples_are_rows():
    model = milk.supervised.gridsearch(lasso_learner(), params={"lam": [100, 0.1]}).train(X.T, Y[0])
    assert_allclose(model.apply_many(X.T), lasso_learner(0.1).train(X, Y[0]).apply(X))


def test_a_model_walk_gives_the_learners_models():
    holed = np.where(np.arange(80) % 7 == np.arange(3)[:, None], np.nan, Y + 4)
    models, lams = lasso_model_walk(X + 2, holed, nr_steps=20, return_lams=True)
    assert not models[0].betas.any()
    assert_allclose(models[0].mean, np.nanmean(holed, axis=1))
    assert_allclose(models[-1].apply(X), lasso_learner(lams[-1]).train(X + 2, holed).apply(X), atol=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lasso(X.T, Y[0]), "samples are columns"),
        (lambda: lasso_learner().train(X.T, Y.T), "samples are columns"),
        (lambda: lasso(X, Y, lam=-1), "lam must be at least 0"),
        (lambda: lasso(X, Y, np.zeros(12)), r"B must have shape \(3, 12\)"),
        (lambda: lasso(X, Y[0], np.full(12, np.nan)), "B has NaN"),
        (lambda: lasso([[1, np.nan]], [1, 2]), "X has NaN in row 0, column 1"),
        (lambda: lasso([[1, 2]], [1, np.inf]), "Y has infinity"),
        (lambda: lasso([[1, 2]], [np.nan, np.nan]), "only missing values"),
        (lambda: lasso([[]], []), "empty"),
        (lambda: lasso(X * 1e-300, Y * 1e300, lam=0.1), "overflow"),
        (lambda: lasso_walk(X * 1e300, Y * 1e300), "beyond the range"),
        (lambda: lasso_walk(X, Y, step=2), "step must be at most 1"),
        (lambda: lasso_learner().train(X, Y).apply([1, 2]), "12 columns"),
        (lambda: milk.held_out(X, Y[0], learner=lasso_learner()), "length"),
        (lambda: voting_learner(lasso_learner()).train([X, X], [0, 1]), "needs a classifier"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("walk", [lasso_walk, lasso_model_walk])
def test_a_walk_too_long_for_memory_is_refused_before_its_lams_are_made(walk):
    with pytest.raises(MemoryError, match=r"answer needs \d+\.\d TiB.* Take fewer steps"):
        walk([[1, 2, 3]], [1, 2, 3], nr_steps=10**12)
