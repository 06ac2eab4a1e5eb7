import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from milk.measures import rmse
from milk.supervised.ridge import kernel_regressor, ridge_regressor


@pytest.mark.parametrize("shape", [(60, 5), (15, 40)])
@pytest.mark.parametrize("alpha", [1e-3, 1.0, 300.0])
def test_ridge_agrees_with_scikit_learn(rng, shape, alpha):
    features, values, weights = (
        5 + rng.normal(size=shape),
        1e-5 * rng.normal(size=shape[0]),
        rng.uniform(1, 9, shape[0]),
    )
    ours, theirs = (
        ridge_regressor(alpha).train(features, values, weights=weights),
        Ridge(alpha).fit(features, values, weights),
    )
    assert_allclose(ours.coefficients, theirs.coef_, rtol=1e-7)
    assert ours.intercept == pytest.approx(theirs.intercept_, rel=1e-7)
    assert ours.alpha == pytest.approx(alpha)


@pytest.mark.parametrize("alpha", [0, None])
def test_ridge_recovers_a_plane_whatever_the_units_of_its_columns(rng, alpha):
    plain = rng.normal(size=(100, 3))
    features = np.column_stack([plain * [1e-4, 1, 1e6] + [0, 0, 1e9], plain[:, 1], np.ones(100)])
    assert_allclose(
        ridge_regressor(alpha).train(features, plain.sum(axis=1)).apply_many(features), plain.sum(axis=1), atol=1e-4
    )


def test_ridge_tunes_itself(rng):
    features, plane = rng.normal(size=(2060, 50)), rng.normal(size=50)
    values = features @ plane + 5 * rng.normal(size=2060)
    tuned, *fixed = (
        rmse(values[60:], ridge_regressor(alpha).train(features[:60], values[:60]).apply_many(features[60:]))
        for alpha in (None, 0.01, 25, 1e4)
    )
    assert tuned < 1.1 * min(fixed) < max(fixed)


@pytest.mark.parametrize("alpha", [-1, np.nan, "1"])
def test_a_bad_alpha_is_refused(alpha):
    with pytest.raises((ValueError, TypeError), match="alpha must be"):
        ridge_regressor(alpha)


def test_the_kernel_learns_which_columns_matter(rng):
    features = rng.uniform(-2, 2, size=(1300, 20))
    values = np.sin(2 * features[:, 0]) * features[:, 1]
    model = kernel_regressor().train(features[:300], values[:300])
    assert rmse(values[300:], model.apply_many(features[300:])) < 0.15 * values.std()


@pytest.mark.parametrize("alpha", [0, None])
def test_a_column_in_huge_units_does_not_erase_the_others(rng, alpha):
    features, slopes, units = rng.normal(size=(200, 30)), rng.normal(size=30), 10.0 ** rng.integers(-10, 18, 30)
    model = ridge_regressor(alpha).train(np.column_stack([features * units, np.full(200, 0.1)]), features @ slopes)
    assert_allclose(model.coefficients * [*units, 1], [*slopes, 0], atol=1e-4)
