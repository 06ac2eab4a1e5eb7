import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from milk import MinMaxScaler, StandardScaler, datasets, load, save, scale

X = np.array([[1.0, -1.0, 2.0], [2.0, 0.0, 0.0], [0.0, 1.0, -1.0]])
both = pytest.mark.parametrize("Scaler", [StandardScaler, MinMaxScaler])


def test_worked_examples():
    standardised = [[0, -1.22474487, 1.33630621], [1.22474487, 0, -0.26726124], [-1.22474487, 1.22474487, -1.06904497]]
    assert_allclose(scale(X), standardised)
    assert_allclose(StandardScaler().fit(X).transform(X), standardised)
    assert_allclose(StandardScaler().fit(X).transform([[-1, 1, 0]]), [[-2.44948974, 1.22474487, -0.26726124]])
    scaler = MinMaxScaler(feature_range=(0, 1)).fit(X)
    assert_allclose(scaler.transform(X), [[0.5, 0, 1], [1, 0.5, 0.33333333], [0, 1, 0]])
    assert_allclose(scaler.transform([-3, -1, 4]), np.array([-1.5, 0, 1.66666667]), strict=True)
    assert_array_equal([scaler.min_, scaler.max_], [[0, -1, -1], [2, 1, 2]])


@pytest.mark.parametrize(
    ("column", "standardised", "stretched"),
    [
        ([0.1, 0.1, 0.1], [0, 0, 0], [0, 0, 0]),
        ([1e-20, 2e-20, 3e-20], [-(1.5**0.5), 0, 1.5**0.5], [0, 0.5, 1]),
        ([-1e300, 1e300], [-1, 1], [0, 1]),
        ([2, np.nan, 6], [-1, np.nan, 1], [0, np.nan, 1]),
        (np.array([200, 250], np.uint8), [-1, 1], [0, 1]),
    ],
)
def test_columns_that_defeat_the_usual_formulas(column, standardised, stretched):
    assert_allclose(scale(column), np.array(standardised, float), atol=1e-15, strict=True)
    assert_allclose(MinMaxScaler().fit_transform(column), np.array(stretched, float), strict=True)


def test_float32_is_summed_in_float64():
    scaler, rows = StandardScaler(), np.tile(np.float32([[1000.1, 1], [1000.3, 1]]), (50_000, 1))
    assert_array_equal(scaler.fit_transform(rows)[:2], np.float32([[-1, 0], [1, 0]]), strict=True)
    assert_allclose(scaler.mean_, [1000.2, 1], strict=True)


def test_options():
    assert_allclose(StandardScaler(with_mean=False).fit_transform(X), X / X.std(axis=0))
    assert_allclose(StandardScaler(with_std=False).fit_transform(X), X - X.mean(axis=0))
    assert_array_equal(MinMaxScaler((2, 4), clip=True).fit(X).transform([[-3, np.nan, 4]]), [[2, np.nan, 4]])
    scaler = StandardScaler().fit([[0, 5], [4, 5]])
    assert_array_equal([scaler.mean_, scaler.var_, scaler.scale_], [[2, 5], [4, 0], [2, 1]])


@both
@given(seed=st.integers(0, 99), cut=st.integers(1, 29), offset=st.sampled_from([0, 1e9]), power=st.integers(-200, 200))
def test_partial_fit_equals_fit_and_the_inverse_round_trips(Scaler, seed, cut, offset, power):
    rng = np.random.default_rng(seed)
    rows = (rng.normal(size=(30, 4)) + offset) * 10.0**power
    rows[rng.random(rows.shape) < 0.2] = np.nan
    scaled, scaler = Scaler().fit_transform(rows), Scaler().partial_fit(rows[:cut]).partial_fit(rows[cut:])
    assert_allclose(scaler.transform(rows), scaled, atol=1e-13)
    assert_allclose(scaler.inverse_transform(scaled), rows, rtol=1e-15, atol=1e-14 * 10.0**power)
    assert_array_equal(scaler.n_samples_seen_, np.isfinite(rows).sum(axis=0))


@both
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_come_back_as_frames_matched_by_name(Scaler, frame):
    scaler = Scaler().fit(frame({"age": [20, 40], "bmi": [18.0, 30.0]}))
    scaled = scaler.transform(frame({"bmi": [30.0], "age": [20]}))
    assert (type(scaled), list(scaled.columns)) == (frame, ["age", "bmi"])
    assert_array_equal(scaled, scaler.transform([[20, 30]]))
    assert_allclose(scaler.inverse_transform(scaled), [[20, 30]])
    with pytest.raises(ValueError, match=r"lacks columns .* 'bmi'"):
        scaler.transform(frame({"age": [20]}))
    with pytest.raises(ValueError, match=r"not there in training: \['id'\]"):
        scaler.transform(frame({"id": [1], "age": [20], "bmi": [30.0]}))


def test_a_pandas_frame_keeps_its_index_and_labels():
    table = pd.DataFrame(X, index=[7, 3, 5])
    pd.testing.assert_frame_equal(scale(table), pd.DataFrame(scale(X), index=[7, 3, 5]))


@both
def test_a_column_that_was_blank_stays_blank_with_a_warning(Scaler):
    scaler = Scaler().fit([[1, np.nan], [3, np.nan]])
    with pytest.warns(UserWarning, match=r"columns \[1\], which had none"):
        assert_array_equal(scaler.transform([3, 3]), [1, np.nan])


@both
@pytest.mark.parametrize("method", ["fit", "partial_fit", "transform", "fit_transform", "inverse_transform"])
def test_infinity_is_refused_and_changes_nothing(Scaler, method):
    scaler = Scaler().fit(X)
    with pytest.raises(ValueError, match="X has infinity in row 1, column 2"):
        getattr(scaler, method)([[1, 2, 3], [1, 2, np.inf]])
    assert_array_equal(scaler.transform(X), Scaler().fit_transform(X))


@both
def test_use_before_fit_and_the_wrong_width(Scaler):
    with pytest.raises(NotFittedError, match="not fitted"):
        Scaler().transform(X)
    assert not hasattr(Scaler(), "n_features_in_")
    for method in Scaler().fit(X).transform, Scaler().fit(X).partial_fit:
        with pytest.raises(ValueError, match="must have 3 columns"):
            method([1, 2])
    assert Scaler().fit(X).transform([]).shape == (0, 3)


@pytest.mark.parametrize("feature_range", [(1, 0), (1, 1), (0, np.inf), (0, 1, 2), 1, ("a", "b"), (0, [1, 2])])
def test_a_bad_feature_range(feature_range):
    with pytest.raises((ValueError, TypeError), match="feature_range"):
        MinMaxScaler(feature_range).fit(X)


@both
@pytest.mark.parametrize(("dtype", "order"), [(float, "C"), (float, "F"), (int, "C")])
def test_the_output_is_nearly_all_the_memory(Scaler, dtype, order):
    rows = np.ones((50_000, 10), dtype, order)
    Scaler().fit_transform(rows)
    tracemalloc.start()
    Scaler().fit_transform(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.05 * rows.nbytes


@both
def test_pickles_saves_and_reads_like_its_constructor(Scaler, tmp_path):
    save(pickle.loads(pickle.dumps(Scaler().fit(X))), tmp_path / "scaler.milk")
    scaler = load(tmp_path / "scaler.milk")
    assert_array_equal(scaler.transform(X), eval(repr(scaler)).fit_transform(X))


def test_in_a_scikit_learn_search():
    search = GridSearchCV(make_pipeline(MinMaxScaler(), GaussianNB()), {"minmaxscaler__clip": [False, True]}, cv=3)
    assert search.fit(*datasets.load("wine")).best_score_ > 0.9
    with pytest.raises(ValueError, match="not 'clipped'"):
        MinMaxScaler().set_params(clipped=True)


def test_scikit_learn_can_ask_for_frames():
    steps = make_column_transformer((StandardScaler(), [0]), (MinMaxScaler(), [2])).set_output(transform="polars")
    assert sklearn.clone(steps).fit_transform(X).columns == ["standardscaler__x0", "minmaxscaler__x2"]
    with sklearn.config_context(transform_output="pandas"):
        assert list(StandardScaler().fit_transform(X).columns) == ["x0", "x1", "x2"]


def test_use_before_fit_does_not_import_scikit_learn(monkeypatch):
    monkeypatch.delitem(sys.modules, "sklearn.exceptions")
    with pytest.raises(ValueError, match="not fitted"):
        StandardScaler().transform(X)
    assert "sklearn.exceptions" not in sys.modules


@both
def test_a_column_that_varies_only_by_rounding_is_constant(Scaler):
    whole = Scaler().fit([0.3, 0.1 + 0.2, 0.3])
    for scaler in whole, Scaler().partial_fit([0.3]).partial_fit([0.1 + 0.2]):
        assert_allclose(scaler.transform([0.3, 0.31]), [0, 0.01], atol=1e-15)
        assert scaler.scale_ == 1


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("with_mean", "with_std"), [(True, True), (True, False), (False, True), (False, False)])
def test_the_options_of_scale_are_scikit_learns(rng, form, axis, with_mean, with_std):
    rows, options = rng.normal(3, 2, (5, 4)), {"axis": axis, "with_mean": with_mean, "with_std": with_std}
    table = form(rows)
    scaled = scale(table, **options)
    assert type(scaled) is type(table)
    assert_allclose(scaled, preprocessing.scale(rows, **options))
    assert_array_equal(table, rows)


@pytest.mark.parametrize(
    ("rows", "axis", "message"),
    [(X, 2, "axis must be at most 1"), ([1, 2], 1, "flat list"), ([[1, 2, np.inf]], 1, "row 0, column 2")],
)
def test_scale_refuses_a_bad_axis_or_cell(rows, axis, message):
    with pytest.raises(ValueError, match=message):
        scale(rows, axis=axis)


def test_minmax_scale_is_the_factor_applied():
    rows = np.c_[X, [7, 7, 7]]
    assert_allclose(MinMaxScaler((-1, 3)).fit(rows).scale_, preprocessing.MinMaxScaler((-1, 3)).fit(rows).scale_)


@pytest.mark.parametrize(
    "scaled",
    [
        lambda rows, copy: StandardScaler(copy=copy).fit_transform(rows),
        lambda rows, copy: MinMaxScaler(copy=copy).fit(X).transform(rows),
        lambda rows, copy: scale(rows, axis=1, copy=copy),
    ],
)
def test_copy_false_overwrites_only_a_sound_writeable_array(scaled):
    rows, read_only, infinite = X.copy(), X.copy(), np.vstack([X, [0, 0, np.inf]])
    read_only.flags.writeable = False
    for table in rows, read_only:
        assert_array_equal(scaled(table, False), scaled(X, True))
    with pytest.raises(ValueError, match="infinity"):
        scaled(infinite, False)
    assert_array_equal([rows, read_only, infinite[:3]], [scaled(X, True), X, X])
