import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, metrics
from sklearn.datasets import make_classification, make_friedman1

from milk._core.data import TrainingSet
from milk._core.raw import RawTable
from milk._core.targets import Numbers
from milk._runtime import progress
from milk.supervised._boosting import booster
from milk.supervised._tuning.trials import Trial, trial_of
from milk.supervised.boosting import gb_learner, gb_regressor


def halves(features, targets):
    return features[::2], targets[::2], features[1::2], targets[1::2]


@pytest.mark.parametrize("classes", [2, 3, 8])
def test_classes_are_learnt_as_well_as_by_scikit_learn(classes):
    table = make_classification(2400, 8, n_informative=6, n_classes=classes, class_sep=1.5, random_state=0)
    features, labels, rows, truth = halves(*table)
    oracle = ensemble.HistGradientBoostingClassifier(max_iter=40, max_depth=6, random_state=0).fit(features, labels)
    loss = metrics.log_loss(truth, gb_learner().train(features, labels).probabilities(rows))
    assert loss < metrics.log_loss(truth, oracle.predict_proba(rows))


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles_hold_their_share_and_are_as_good_as_scikit_learns(rng, quantile):
    features, means = make_friedman1(4000, 5, random_state=0)
    features, values, rows, truth = halves(features, means + 6 * features[:, 3] * rng.exponential(size=4000))
    oracle = ensemble.HistGradientBoostingRegressor(loss="quantile", quantile=quantile).fit(features, values)
    predicted = gb_regressor(loss=quantile).train(features, values).apply_many(rows)
    assert np.mean(truth <= predicted) == pytest.approx(quantile, abs=0.05)
    ours, theirs = (
        metrics.mean_pinball_loss(truth, each, alpha=quantile) for each in (predicted, oracle.predict(rows))
    )
    assert ours < theirs


def test_the_absolute_loss_withstands_wild_targets():
    features, values, rows, truth = halves(*make_friedman1(1200, 5, random_state=0))
    values[::30] = 1e20
    assert np.mean(abs(gb_regressor(loss="absolute").train(features, values).apply_many(rows) - truth)) < 1


@pytest.mark.parametrize("loss", ["squared", 0.7])
@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**1000])
def test_the_scales_of_columns_targets_and_weights_change_nothing(rng, loss, unit):
    (features, values), weights = make_friedman1(200, 5, random_state=0), rng.uniform(1, 2, 200)
    learner, stretched = gb_regressor(20, loss=loss), 10.0 ** (400 * features - 100)
    wanted = learner.train(features, values, weights=weights).apply_many(features)
    assert_allclose(
        learner.train(stretched, values * unit, weights=weights / unit).apply_many(stretched) / unit, wanted
    )


def test_being_missing_can_be_the_signal_and_new_gaps_follow_the_majority():
    features = np.where(np.arange(200) % 3, np.arange(200.0), np.nan)
    assert gb_learner(20).train(features, np.isnan(features)).apply_many([[np.nan], [-5], [99], [500]]).tolist() == [
        True,
        *[False] * 3,
    ]
    assert gb_learner(20, 0.3).train(np.arange(200), np.arange(200) < 30).apply([np.nan]) is False


def test_categories_of_any_size_are_learnt_and_a_new_level_gets_the_usual_answer(rng):
    effects, levels = rng.normal(size=10_000), rng.zipf(1.2, size=8000) % 10_000
    frame = pd.DataFrame({"noise": rng.normal(size=8000), "shop": [f"s{level}" for level in levels]})
    model = gb_regressor(rate=0.2).train(frame[:7000], effects[levels[:7000]])
    assert metrics.r2_score(effects[levels[7000:]], model.apply_many(frame[7000:])) > 0.6
    assert model.importances[1] > 0.9
    assert abs(model.apply_many(frame[:200].assign(shop="new"))).mean() < 0.2


def test_a_category_of_noise_teaches_nothing(rng):
    features, labels = rng.integers(500, size=(3000, 1)), rng.random(3000) < 0.5
    model = gb_learner(categorical=[0]).train(features, labels)
    assert abs(model.probabilities(np.arange(500)[:, None])[:, 1] - 0.5).mean() < 0.05


@pytest.mark.parametrize("keyword", ["origins", "times"])
def test_the_search_for_rounds_is_not_fooled_by_copies(rng, keyword):
    groups = np.arange(600) // 6
    features, labels = rng.normal(size=(100, 4))[groups], (rng.random(100) < 0.5)[groups]
    assert (
        gb_learner().train(features, labels, **{keyword: groups}).rounds
        < 40
        < gb_learner().train(features, labels).rounds
    )


def test_tiny_tables_lone_rows_and_a_single_origin_work():
    assert gb_learner().train([0, 1, 2, 3], list("aabb")).apply_many([[0], [3]]).tolist() == ["a", "b"]
    features, labels = np.arange(41), [0] * 20 + [1] * 20 + [2]
    for origins in None, np.zeros(41):
        model = gb_learner().train(features, labels, origins=origins)
        assert model.apply_many([[3], [30]]).tolist() == [0, 1]
        assert_allclose(model.probabilities([[40]]).sum(), 1)


def test_hundreds_of_classes_and_no_penalty_stay_sound(rng):
    labels = np.arange(2000) % 200
    features = 3 * rng.normal(size=(200, 8))[labels] + rng.normal(size=(2000, 8)) / 3
    model = gb_learner(40, 0.1, l2=0).train(features[:1600], labels[:1600])
    assert np.mean(model.apply_many(features[1600:]) == labels[1600:]) > 0.9


@pytest.mark.parametrize("classes", [0, 2, 11])
def test_one_row_gets_the_answer_that_it_gets_among_many(rng, classes):
    features, values = make_friedman1(300, 5, random_state=0)
    features[rng.random(features.shape) < 0.1] = np.nan
    learner, targets = (gb_learner(70), values.astype(int) % classes) if classes else (gb_regressor(70), values)
    model = learner.train(features, targets)
    for rows in features, np.asfortranarray(features), features.astype(np.float32), features.tolist():
        assert [model.apply(row) for row in rows] == model.apply_many(rows).tolist()
    with pytest.raises(ValueError, match="infinity"):
        model.apply(np.array([0, 0, np.inf, 0, 0]))


@pytest.mark.parametrize("loss", ["squared", "absolute", 0.9])
def test_a_constant_target_is_the_answer_and_one_that_is_not_finite_is_refused(rng, loss):
    features, learner = rng.normal(size=(50, 2)), gb_regressor(loss=loss)
    assert_array_equal(learner.train(features, np.full(50, 0.1)).apply_many(2 * features), 0.1)
    for bad, name in (np.nan, "NaN|missing"), (np.inf, "infinit"):
        with pytest.raises(ValueError, match=f"({name}).*row 7"):
            learner.train(features, np.where(np.arange(50) == 7, bad, features[:, 0]))


@pytest.mark.parametrize("form", [np.ascontiguousarray, pd.DataFrame])
def test_a_long_table_needs_less_memory_than_it_takes_itself(rng, on_threads, form):
    cells, learner = rng.random((150_000, 50)), gb_learner(2)
    features, labels = form(cells), cells[:, 0] > 0.5
    learner.train(cells[:9], labels[:9])  # compiling takes memory too
    tracemalloc.start()
    try:
        model = on_threads(2, lambda: learner.train(features, labels))
        assert tracemalloc.get_traced_memory()[1] < cells.nbytes
    finally:
        tracemalloc.stop()
    assert np.mean(model.apply_many(features) == labels) > 0.98


def test_a_watched_run_shows_its_progress(monkeypatch):
    monkeypatch.setattr(progress, "_draw", lambda *given: drawn.append(given[:3]))
    monkeypatch.setattr(progress, "person_is_watching", lambda: True)
    monkeypatch.setattr(booster, "_STEP_WORK", 1)
    drawn = []
    model = gb_regressor().train(*make_friedman1(60, 5, random_state=0))
    assert [(title, total, len(steps)) for title, total, steps in drawn] == [
        ("Finding the number of rounds", None, 0),
        ("Boosting", model.rounds, model.rounds),
    ]


def test_a_model_that_cannot_fit_in_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="Lower the rounds"):
        gb_regressor(10**12).train([1, 2, 3], [1.0, 2.0, 3.0])


def test_a_grid_shares_bins_and_runs_and_gives_the_same_answers(monkeypatch):
    features, values = make_friedman1(150, 5, random_state=0)
    data = TrainingSet(RawTable.read(features), Numbers(values))
    variants = [gb_regressor(rounds, 0.3, depth) for rounds in (3, 9, None, 5) for depth in (2, 3)]
    arguments, cells = (variants, data, data.folds(2), "numbers"), (np.arange(8), np.arange(2))
    wanted, tables, fit = Trial(*arguments)(*cells), [], booster.fit
    monkeypatch.setattr(booster, "fit", lambda problem, *rest: tables.append(problem.table) or fit(problem, *rest))
    assert_array_equal(trial_of(*arguments)(*cells), wanted)
    assert (len(tables), len(set(map(id, tables)))) == (2 * 4, 2)


@pytest.mark.parametrize(
    "option",
    [
        {"rate": 0},
        {"rate": -1},
        {"rounds": 0},
        {"depth": 17},
        {"bins": 256},
        {"l2": -1},
        {"row_share": 0},
        {"loss": 1.0},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} must"):
        gb_regressor(**option)
