import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from milk.supervised.normalise import chkfinite, interval_normalise, normaliselabels, zscore_normalise


def test_chkfinite_fills_from_the_finite_training_values():
    model = chkfinite().train([[1, np.nan, 5], [np.inf, np.nan, 6], [3, -np.inf, 10]], None)
    rows = np.array([[np.nan, np.inf, -np.inf], [4, 5, 6]], np.float32)
    assert_array_equal(model.apply_many(rows), np.array([[2, 0, 7], [4, 5, 6]], np.float32), strict=True)
    assert np.isnan(rows[0, 0])


def test_interval_normalise_reaches_both_ends_exactly(rng):
    features = rng.normal(size=(50, 30)) * 10.0 ** rng.integers(-300, 300, 30)
    scaled = interval_normalise().train(features).apply_many(features)
    assert set(scaled.min(axis=0)) == {-1}
    assert set(scaled.max(axis=0)) == {1}


def test_interval_normalise_extrapolates_but_ignores_a_constant_column():
    assert_array_equal(interval_normalise().train([[0, 3], [2, 3]]).apply([4, 100]), [3, 0])


def test_zscore_normalise_uses_the_training_rows(rng):
    train, test = rng.normal(3, 2, (2, 40, 5))
    assert_allclose(zscore_normalise().train(train).apply_many(test), (test - train.mean(0)) / train.std(0))


@pytest.mark.parametrize("learner", [chkfinite(), interval_normalise(), zscore_normalise()], ids=repr)
def test_no_rows_in_gives_no_rows_out(learner):
    assert learner.train([[1, 2], [3, 5]]).apply_many([]).shape == (0, 2)


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="in column 0, a range too wide for float64"):
        interval_normalise().train([-1.5e308, 1.5e308])
    with pytest.raises(ValueError, match="overflows float64 if scaled, in row 1, column 0"):
        interval_normalise().train([0, 1e-300]).apply_many([0, 1e300])


def test_normaliselabels_gives_an_array_and_a_list():
    codes, names = normaliselabels(label for label in [(2, "b"), (1, "a"), (2, "b")])
    assert (codes.tolist(), names) == ([1, 0, 1], [(1, "a"), (2, "b")])


def test_normaliselabels_with_several_labels_a_row():
    members, names = normaliselabels([{"b", "a"}, [], ("c", "c")], multi_label=True)
    assert_array_equal(members, np.array([[1, 1, 0], [0, 0, 0], [0, 0, 1]], bool), strict=True)
    assert names == ["a", "b", "c"]
    with pytest.raises(TypeError, match="row 1 has 'cat'"):
        normaliselabels([["dog"], "cat"], multi_label=True)
