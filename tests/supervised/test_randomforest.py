import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import recall_score

import milk
from milk.supervised.randomforest import rf_learner
from milk.supervised.tree import gini_gain, information_gain, neg_z1_loss
from tests.naive import trees as naive


@given(st.integers(0, 10**6), st.sampled_from([(25, 1000), (100, 20)]), st.booleans())
def test_splits_are_exact_with_few_rows_or_few_values(seed, size, holes):
    rng, (rows, values) = np.random.default_rng(seed), size
    features, labels = rng.integers(values, size=(rows, 1)).astype(float), rng.integers(3, size=rows)
    features[rng.random(rows) < 0.2 * holes] = np.nan
    weights = rng.exponential(size=rows) + 0.1
    model = rf_learner(1, R=seed).train(features, labels, weights=weights, origins=np.zeros(rows))  # one bag of all
    for _, here, left in list(naive.reached(model, features))[:4]:
        if left is not None:
            scores = [
                gini_gain(labels[here][side], labels[here][~side], weights[here][side], weights[here][~side])
                for side in [left[here], *naive.splits(features[here])]
            ]
            assert scores[0] == pytest.approx(max(scores), abs=1e-5)
    assert model.oob_accuracy is None


def test_votes_are_the_sum_over_the_trees(rng):
    features, labels = rng.integers(4, size=(700, 3)).astype(float), rng.integers(4, size=700)
    features[::9, 1] = np.nan
    model = rf_learner(7, R=0).train(features, labels)
    probabilities = model.probabilities(features)
    np.testing.assert_allclose(probabilities, naive.probabilities(model, features))
    np.testing.assert_array_equal(model.probabilities(features[5:6])[0], probabilities[5])


@pytest.mark.parametrize("trees", [1, 7])
def test_a_row_gets_the_same_votes_alone_and_in_a_batch(rng, trees):
    features, rows = rng.normal(size=(400, 5)), rng.normal(size=(12_000, 5))
    features[rng.random(400) < 0.2, 0] = rows[rng.random(rows.shape) < 0.1] = np.nan
    model = rf_learner(trees, R=0, min_split=9).train(features, rng.integers(3, size=400), weights=rng.random(400))
    together = model.probabilities(rows)
    np.testing.assert_allclose(together, naive.probabilities(model, rows))
    np.testing.assert_array_equal(together[::100], [model.probabilities([row])[0] for row in rows[::100]])


def test_it_is_as_accurate_as_scikit_learns_and_knows_its_accuracy():
    features, labels = load_digits(return_X_y=True)
    model = rf_learner(R=0).train(features[::2], labels[::2])
    accuracy = np.mean(model.apply_many(features[1::2]) == labels[1::2])
    theirs = RandomForestClassifier(random_state=0).fit(features[::2], labels[::2])
    assert accuracy > theirs.score(features[1::2], labels[1::2]) - 0.01
    assert model.oob_accuracy == pytest.approx(accuracy, abs=0.025)
    assert model.importances.sum() == pytest.approx(1)
    assert np.corrcoef(model.importances, theirs.feature_importances_)[0, 1] > 0.95


def test_origins_are_drawn_whole(rng):
    patients = np.repeat(np.arange(150), 4)
    features = rng.normal(size=(150, 5))[patients] + rng.normal(size=(600, 5)) / 100
    labels = rng.integers(2, size=150)[patients]
    assert rf_learner(R=0).train(features, labels).oob_accuracy > 0.9
    assert rf_learner(R=0).train(features, labels, origins=patients).oob_accuracy < 0.62


def test_class_weights_recover_a_rare_class():
    features, labels = make_classification(3000, 8, weights=[0.95], class_sep=0.7, random_state=0)
    models = [rf_learner(R=0, class_weight=how).train(features[::2], labels[::2]) for how in (None, "balanced")]
    predictions = [each.apply_many(features[1::2]) for each in models]
    peer = RandomForestClassifier(class_weight="balanced", random_state=0).fit(features[::2], labels[::2])
    predictions.append(peer.predict(features[1::2]))
    plain, balanced, theirs = (recall_score(labels[1::2], each, average="macro") for each in predictions)
    assert balanced > max(plain, theirs)


def test_rows_of_little_weight_are_outvoted(rng):
    features = rng.normal(size=(600, 3))
    truth, spoilt = features[:, 0] > 0, np.arange(600) % 3 > 0
    model = rf_learner(R=0).train(features, truth ^ spoilt, weights=np.where(spoilt, 1e-300, 1))
    assert np.mean(model.apply_many(features) == truth) > 0.97


def test_the_seed_alone_decides_the_forest(rng, on_threads):
    features, labels = rng.normal(size=(1500, 9)), rng.integers(3, size=1500)
    one, many = (on_threads(count, lambda: rf_learner(30, R=5).train(features, labels)) for count in (1, 3))
    for name in "links", "values", "importances", "oob_accuracy":
        np.testing.assert_array_equal(getattr(one, name), getattr(many, name))
    assert not np.array_equal(one.values, rf_learner(30, R=6).train(features, labels).values)
    assert len(set(one.values[one.roots])) > 20


def test_frac_sets_the_size_of_a_bootstrap():
    features, labels = milk.datasets.load("iris")
    assert len(rf_learner(10, frac=1e-9).train(features, labels).values) == 10


def test_a_column_may_have_more_values_than_ranks(rng):
    features = rng.normal(size=(150_000, 1))
    model = rf_learner(3, R=0).train(features, features[:, 0] > 1)
    assert model.apply_many([0.999, 1.001]).tolist() == [False, True]


@pytest.mark.parametrize("values", [[16777216, 16777217], [0, 5e-324], [-1e308, 1e308], [1, np.nan]])
def test_hostile_values_are_told_apart(values):
    assert rf_learner(R=0).train(values * 5, [0, 1] * 5).apply_many(values).tolist() == [0, 1]


def test_nothing_to_split():
    model = rf_learner(R=0).train(np.ones((100, 3)), [0] * 75 + [1] * 25, return_label=False)
    assert model.apply([1, 1, 1]) == pytest.approx(0.25, abs=0.02)
    assert model.importances.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rf": 0}, ValueError, "rf must be at least 1"),
        ({"rf": 10**15}, MemoryError, "Lower rf"),
        ({"frac": 0}, ValueError, "frac must be greater than 0"),
        ({"class_weight": "even"}, ValueError, "class_weight must be"),
        ({"return_label": False}, ValueError, "needs two classes"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        rf_learner(**options).train([1, 2, 3], [0, 1, 2])


@pytest.mark.parametrize("limit", [{"max_depth": 1}, {"min_split": 80}])
def test_limits_hold_and_every_feature_can_be_tried(rng, limit):
    features = rng.normal(size=(200, 9))
    labels = features[:, 0] + 0.3 * rng.normal(size=200) > 0
    model = rf_learner(10, R=0, subsample=9, **limit).train(features, labels)
    assert model.importances[0] > 0.9
    assert len(model.values) < len(rf_learner(10, R=0).train(features, labels).values) / 3


def test_trees_too_large_for_one_call_are_grown_in_steps(rng, monkeypatch, on_threads):
    features = rng.normal(size=(100_000, 16))
    labels = features[:, :2].sum(axis=1) > 0
    learner = rf_learner(3, R=0, subsample=8)
    whole = learner.train(features, labels)
    monkeypatch.setattr("milk.supervised._trees.forest._MOST_VISITS", 0)
    one, many = (on_threads(count, lambda: learner.train(features, labels)) for count in (1, 3))
    np.testing.assert_array_equal(one.links, many.links)
    assert one.oob_accuracy == pytest.approx(whole.oob_accuracy, abs=0.005)
    assert one.importances[:2].sum() == pytest.approx(whole.importances[:2].sum(), abs=0.01)


def test_a_split_cannot_try_more_features_than_there_are():
    with pytest.raises(ValueError, match="only 1 features"):
        rf_learner(subsample=2).train([1, 2, 3], list("aab"))


@pytest.mark.parametrize("most_visits", [0, 10**9], ids=["in steps", "in batches"])
def test_a_forest_is_refused_as_soon_as_its_first_trees_show_that_it_cannot_fit(rng, monkeypatch, most_visits):
    monkeypatch.setattr(milk._runtime.memory, "available_memory", lambda: 2**28)
    monkeypatch.setattr("milk.supervised._trees.forest._MOST_VISITS", most_visits)
    with pytest.raises(MemoryError, match=r"50,000 such trees needs 1\.\d GiB"):
        rf_learner(50_000, R=0).train(rng.normal(size=(1500, 4)), rng.integers(2, size=1500))


def test_more_votes_than_fit_in_memory_are_refused(monkeypatch):
    model = rf_learner(1, R=0).train(np.arange(2000), np.arange(2000) % 1000)
    monkeypatch.setattr(milk._runtime.memory, "available_memory", lambda: 2**27)
    for method in model.probabilities, model.apply_many:
        with pytest.raises(MemoryError, match="Take fewer rows"):
            method(np.zeros(100_000))


CRITERIA = gini_gain, information_gain, neg_z1_loss


@given(st.integers(0, 10**6), st.sampled_from(CRITERIA), st.integers(1, 9), st.booleans())
def test_splits_are_the_best_that_leave_min_leaf_rows_on_each_side(seed, criterion, min_leaf, few_values):
    rng = np.random.default_rng(seed)
    features, labels = rng.integers(6 if few_values else 1000, size=(30, 1)).astype(float), rng.integers(3, size=30)
    model = rf_learner(1, R=seed, min_leaf=min_leaf, criterion=criterion, bootstrap=False).train(features, labels)
    for _, here, left in naive.reached(model, features):
        allowed = [side for side in naive.splits(features[here]) if min(side.sum(), (~side).sum()) >= min_leaf]
        scores = [criterion(labels[here][side], labels[here][~side]) for side in allowed]
        if left is None:
            assert not allowed or len(set(labels[here])) == 1
        else:
            assert min(left[here].sum(), (~left[here]).sum()) >= min_leaf
            assert criterion(labels[here & left], labels[here & ~left]) == pytest.approx(max(scores), abs=1e-5)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_criterion_finds_the_signal_under_weights_of_any_range(rng, criterion):
    features, weights = rng.normal(size=(600, 3)), 10.0 ** rng.choice([0, -0.3, -3, -20, -200], 600)
    labels = np.digitize(features[:, 1], [-0.5, 0.5])
    model = rf_learner(9, R=0, criterion=criterion, subsample=3).train(features, labels, weights=weights)
    assert model.importances[1] > 0.95
    assert np.mean(model.apply_many(-features) == 2 - labels) > 0.95


@pytest.mark.parametrize(
    "options",
    [{"min_leaf": 5}, {"criterion": information_gain}, {"bootstrap": False}],
    ids=lambda options: next(iter(options)),
)
def test_other_options_are_as_accurate_as_in_scikit_learn(options):
    features, labels = load_digits(return_X_y=True)
    model = rf_learner(R=0, **options).train(features[::2], labels[::2])
    theirs = RandomForestClassifier(
        criterion="entropy" if "criterion" in options else "gini",
        min_samples_leaf=options.get("min_leaf", 1),
        bootstrap=options.get("bootstrap", True),
        random_state=0,
    ).fit(features[::2], labels[::2])
    accuracy = np.mean(model.apply_many(features[1::2]) == labels[1::2])
    assert accuracy == pytest.approx(theirs.score(features[1::2], labels[1::2]), abs=0.015)
    assert (model.oob_accuracy is None) == ("bootstrap" in options)
