import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import milk
from milk import defaultclassifier
from milk.supervised import feature_selection_simple
from milk.supervised._default import search
from milk.supervised._default.scaling import RobustScaling
from milk.supervised.normalise import interval_normalise

WINE, CULTIVARS = milk.datasets.load("wine")


def held_out_accuracy(features, labels, learner=None):
    model = (learner or defaultclassifier()).train(features[::2], labels[::2])
    return np.mean(model.apply_many(features[1::2]) == labels[1::2])


def rings(rng, rows):
    features = rng.normal(size=(rows, 2))
    return features, np.square(features).sum(axis=1) > 1.4


@pytest.mark.parametrize("mode", ["fast", "medium", "slow", "really-slow"])
@pytest.mark.parametrize("strategy", ["1-vs-1", "1-vs-rest", "ecoc"])
def test_every_mode_and_strategy_learns_the_wines(mode, strategy):
    assert held_out_accuracy(WINE, CULTIVARS, defaultclassifier(mode, strategy)) > 0.93


def test_expanded_gives_each_point_of_the_grid():
    learners = defaultclassifier("fast", expanded=True)
    assert len({(learner.C, learner.width) for learner in learners}) == 16
    assert dict(learners[5].train(WINE, CULTIVARS).arguments)["C"] == learners[5].C


def test_columns_whose_means_do_not_differ_are_kept(rng):
    assert held_out_accuracy(*rings(rng, 400)) > 0.93


def test_one_telling_column_is_found_among_noise(rng):
    features, labels = rng.normal(size=(200, 150)), np.arange(200) // 2 % 2
    features[:, 17] += 4 * labels
    model = defaultclassifier().train(features, labels)
    assert 17 in dict(model.arguments)["columns"]
    assert len(dict(model.arguments)["columns"]) < 40


def test_a_wide_table_of_noise_scores_chance_inside_and_out(rng):
    features, labels = rng.normal(size=(60, 2000)), np.arange(60) % 2
    assert milk.nfoldcrossvalidation(features, labels, 5)[0].trace() < 40
    model = defaultclassifier().train(features, labels)
    assert model.value > 15
    assert abs(model.probabilities(rng.normal(size=(50, 2000))) - 0.5).mean() < 0.2


def test_patients_do_not_flatter_the_tuning(rng):
    patients = np.arange(240) // 4
    scans, labels = rng.normal(size=(60, 5))[patients] + rng.normal(size=(240, 5)) / 100, patients % 2
    assert defaultclassifier().train(scans, labels).value < 10
    assert defaultclassifier().train(scans, labels, origins=patients).value > 0.3 * 240


def test_probabilities_are_calibrated(rng):
    features = rng.normal(size=(1000, 1))
    model = defaultclassifier().train(features, rng.random(1000) < expit(2 * features[:, 0]))
    queries = rng.normal(size=5000)
    promised, true = model.probabilities(queries)[:, 1], expit(2 * queries)
    for side in promised < 0.5, promised >= 0.5:
        assert promised[side].mean() == pytest.approx(true[side].mean(), abs=0.04)


def test_balanced_weights_find_a_rare_class(rng):
    labels = np.arange(600) // 2 % 20 == 0
    features = rng.normal(size=(600, 2)) + labels[:, None]
    queries = rng.normal(size=(500, 2)) + 1
    plain, balanced = (defaultclassifier(class_weight=each).train(features, labels) for each in (None, "balanced"))
    assert plain.apply_many(queries).mean() < 0.3
    assert balanced.apply_many(queries).mean() > 0.6


def test_large_tables_are_tuned_on_samples_and_fitted_whole(rng, monkeypatch):
    monkeypatch.setattr(search, "_SAMPLES", (100, 300))
    features, labels = rings(rng, 2000)
    labels = np.where(np.arange(2000) < 6, 2, labels)
    features[:6] = 9
    assert held_out_accuracy(features, labels) > 0.96
    assert defaultclassifier().train(features, labels).apply([9, 9]) == 2


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: np.where(np.arange(x.size).reshape(x.shape) % 23 == 0, np.nan, x),
        lambda x: np.where(np.arange(x.size).reshape(x.shape) % 97 == 0, np.inf, x),
        lambda x: np.c_[x, np.full(len(x), 0.1), np.full(len(x), np.nan)],
        lambda x: np.c_[x, x, -x],
        lambda x: x * 1e300,
        lambda x: x * 1e-300,
        lambda x: x + 1e9,
    ],
    ids=["nan", "infinity", "constant", "duplicated", "huge", "tiny", "offset"],
)
def test_untidy_columns_do_no_harm(spoil):
    assert held_out_accuracy(spoil(WINE), CULTIVARS) > 0.92


def test_duplicated_rows_and_a_class_of_one_row_work():
    features, labels = np.r_[WINE, WINE, 3 * WINE[:1]], np.r_[CULTIVARS, CULTIVARS, 7]
    model = defaultclassifier().train(features, labels)
    assert model.classes.tolist() == [0, 1, 2, 7]
    assert np.mean(model.apply_many(WINE) == CULTIVARS) > 0.98
    assert model.apply(features[-1]) == 7


@pytest.mark.parametrize("labels", ["ab", "aab", "aabb", "abc", "aaaab"])
@pytest.mark.parametrize("origins", [None, "same"])
def test_a_handful_of_rows_is_fitted(labels, origins):
    features = [ord(label) for label in labels]
    model = defaultclassifier().train(features, list(labels), origins=origins and [origins] * len(labels))
    assert "".join(model.apply_many(features)) == labels


def test_constant_features_give_the_commonest_class():
    model = defaultclassifier().train(np.ones((30, 2)), ["a"] * 10 + ["b"] * 20)
    assert model.apply([1, 1]) == "b"
    assert model.probabilities([[1, 1]])[0] == pytest.approx([1 / 3, 2 / 3], abs=0.1)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, np.ndarray.tolist, np.asfortranarray])
def test_one_row_at_a_time_gives_the_same_labels(rng, convert):
    model = defaultclassifier().train(np.c_[WINE, rng.normal(size=(178, 30))], CULTIVARS.astype(str))
    rows = np.c_[rng.permuted(WINE, axis=0), rng.normal(size=(178, 30))]
    rows = convert(np.where(rng.random(rows.shape) < 0.1, rng.choice([np.nan, np.inf], rows.shape), rows))
    assert [model.apply(row) for row in rows] == model.apply_many(rows).tolist()


def one_telling_column(rng, kind):
    labels, features = np.arange(600) // 2 % 2, rng.normal(size=(600, 4))
    signal = features[:, 0] + 3.3 * labels
    shapes = {"normal": signal, "wide": 600 + 200 * signal, "skewed": np.exp(3 * signal), "binary": signal > 1.65}
    features[:, 0] = shapes[kind]
    return features, labels


@pytest.mark.parametrize("kind", ["normal", "wide", "skewed", "binary"])
@pytest.mark.parametrize(
    "cells",
    [[-999], [1e9], [1e20], [-3.4e38], [-999] * 15, [-9999] * 90, [-999, 1e9, 1e20, -1.7e308], 7.0 ** np.arange(9, 24)],
    ids=lambda cells: f"{len(cells)} of {cells[-1]:g}",
)
def test_sentinels_and_wild_cells_in_training_do_no_harm(rng, kind, cells):
    features, labels = one_telling_column(rng, kind)
    features[2 * rng.choice(300, len(cells), replace=False), 0] = cells
    assert held_out_accuracy(features, labels) > 0.92


@pytest.mark.parametrize("cell", [-9999, 1e9, -3.4e38, 1.7e308])
def test_a_wild_cell_in_a_new_row_is_taken_as_missing(cell):
    model, spoilt = defaultclassifier().train(WINE, CULTIVARS), np.eye(len(WINE), 13, dtype=bool)
    assert_array_equal(*(model.probabilities(np.where(spoilt, each, WINE)) for each in (cell, np.nan)))


@pytest.mark.parametrize("sentinel", [-999, 9999])
def test_a_usual_sentinel_is_missing_even_close_to_the_other_values(rng, sentinel):
    features = sentinel * np.r_[rng.uniform(-0.6, 0.6, 190), np.ones(10)][:, None]
    scaling = RobustScaling.fit(features, np.arange(200) % 2)
    assert scaling.apply([sentinel]) == scaling.apply([np.nan])


def test_a_sentinel_that_tells_the_classes_apart_is_learnt_from(rng):
    features, labels = one_telling_column(rng, "normal")
    rare = rng.random(600) < 0.05
    features[rare, 1] = -999
    model = defaultclassifier().train(features, np.where(rare, 2, labels))
    assert model.apply_many([[-1, 0, 0, 0], [4, 0, 0, 0], [0, -999, 0, 0]]).tolist() == [0, 1, 2]


def test_ordinary_columns_are_mapped_to_the_interval_and_rounding_is_not_a_spread(rng):
    features = np.c_[rng.random(99), np.arange(99) == 7, np.arange(99) % 3 * 1e-20, rng.choice([0.3, 0.1 + 0.2], 99)]
    scaled = RobustScaling.fit(features, np.arange(99) % 2).apply_many(features)
    assert_allclose(scaled[:, :3], interval_normalise().train(features[:, :3]).apply_many(features[:, :3]), atol=1e-12)
    assert not scaled[:, 3].any()


@given(arrays(float, (12, 2), elements=st.floats(allow_subnormal=True)))
def test_scaled_training_rows_lie_in_the_interval_whatever_they_hold(features):
    scaling = RobustScaling.fit(features, np.arange(12) % 2)
    scaling._check()
    assert (abs(scaling.apply_many(features)) <= 1 + 1e-12).all()


def test_it_is_deterministic_and_leaves_the_global_seed_alone():
    state = np.random.get_state()[1].copy()
    assert_array_equal(*(defaultclassifier().train(WINE, CULTIVARS).probabilities(WINE) for _ in range(2)))
    assert_array_equal(np.random.get_state()[1], state)


def test_feature_selection_simple_cleans_and_selects():
    features = np.c_[np.full(len(WINE), np.nan), WINE]
    selected = feature_selection_simple().train(features, CULTIVARS).apply_many(features)
    assert 2 <= selected.shape[1] < 13
    assert abs(selected).max() == pytest.approx(1)


@pytest.mark.parametrize("options", [{"mode": "quick"}, {"multi_strategy": "all"}, {"class_weight": "even"}, {"C": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        defaultclassifier(**options)


def test_a_few_good_columns_are_found_among_thousands_without_a_crowd_of_lucky_ones(rng):
    labels = np.arange(560) % 2
    features = rng.normal(size=(560, 2000))
    features[:, :3] += 2 * labels[:, None]
    model = milk.defaultclassifier().train(features[:60], labels[:60])
    assert len(dict(model.arguments)["columns"]) < 30
    assert (model.apply_many(features[60:]) == labels[60:]).mean() > 0.85
