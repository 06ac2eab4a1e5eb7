import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, rankdata
from sklearn.tree import DecisionTreeClassifier

import milk
from milk._core.data import TrainingSet
from milk.supervised._trees.ensemble_loops import COLUMN, MORE, RIGHT
from milk.supervised._trees.ranks import rank_columns
from milk.supervised.tree import gini_gain, information_gain, neg_z1_loss, stump_learner, tree_learner, z1_loss
from tests.naive import trees as naive


def table(seed, rows=24, holes=False):
    """Columns with many ties, a few and none, and three classes."""
    rng = np.random.default_rng(seed)
    features = np.column_stack([rng.integers(2, size=rows), rng.integers(6, size=rows), rng.normal(size=rows)])
    labels = (features[:, 1] / 2 + features[:, 2] + rng.normal(size=rows)).round().astype(int) % 3
    features[rng.random(features.shape) < 0.2 * holes] = np.nan
    return features, labels, rng.exponential(size=rows)


def score(criterion, labels, weights, left):
    sides = {} if weights is None else {"weights0": weights[left], "weights1": weights[~left]}
    return criterion(labels[left], labels[~left], **sides)


@given(st.integers(0, 10**6), st.sampled_from([information_gain, gini_gain, neg_z1_loss]), st.booleans(), st.booleans())
def test_every_split_is_the_best_and_every_leaf_is_final(seed, criterion, weighted, holes):
    features, labels, weights = table(seed, holes=holes)
    model = tree_learner(criterion).train(features, labels, weights=weights if weighted else None)
    for _, here, left in naive.reached(model, features):
        node = criterion, labels[here], weights[here] if weighted else None
        scores = [score(*node, side) for side in naive.splits(features[here])]
        if left is None:
            assert here.sum() < 4 or len(set(labels[here])) == 1 or not scores
        else:
            assert here.sum() >= 4
            assert score(*node, left[here]) == pytest.approx(max(scores), abs=1e-7)
    np.testing.assert_allclose(model.probabilities(features), naive.probabilities(model, features))


@pytest.mark.parametrize(("criterion", "name"), [(information_gain, "entropy"), (gini_gain, "gini")])
@pytest.mark.parametrize("weighted", [False, True])
def test_large_trees_match_scikit_learns(rng, criterion, name, weighted):
    features = rng.normal(size=(12_000, 40)).astype(np.float32)
    labels = (features[:, :5].sum(axis=1) + rng.normal(size=12_000)).round().clip(-1, 2)
    weights = rng.exponential(size=12_000) if weighted else None
    ours = tree_learner(criterion, max_depth=3).train(features, labels, weights=weights)
    theirs = DecisionTreeClassifier(criterion=name, max_depth=3).fit(features, labels, weights)
    np.testing.assert_allclose(ours.probabilities(features), theirs.predict_proba(features))


@pytest.mark.parametrize("subsample", [None, 25])
def test_a_large_tree_fits_its_rows_with_the_same_bits_on_any_threads(rng, on_threads, subsample):
    features, labels = rng.normal(size=(12_000, 40)), rng.integers(3, size=12_000)
    features[::7, ::3] = np.nan
    learner = tree_learner(min_split=2, subsample=subsample, R=0)
    labels = np.where(features[:, 1] > 0.5, labels, features[:, 2] > 0)
    one, many = (on_threads(count, lambda: learner.train(features, labels)) for count in (1, 3))
    np.testing.assert_array_equal(one.links, many.links)
    np.testing.assert_array_equal(one.values, many.values)
    np.testing.assert_array_equal(one.apply_many(features), labels)


@pytest.mark.parametrize(
    "values",
    [[16777216, 16777217], [1e-9, 3e-9], [1, np.nextafter(1, 2)], [0, 5e-324], [1e308, 1.7e308], [-1e308, 1e308]],
)
def test_any_two_different_values_are_told_apart(values):
    assert tree_learner(min_split=2).train(values, [0, 1]).apply_many(values).tolist() == [0, 1]


def test_string_classes_and_xor():
    assert tree_learner().train([1, 1, 2, 2, 3, 3], list("aabbcc")).apply_many([1, 2, 3]).tolist() == list("abc")
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert tree_learner(min_split=2).train(corners, [0, 1, 1, 0]).apply_many(corners).tolist() == [0, 1, 1, 0]


def test_depth_has_no_limit():
    features, labels = np.arange(1500), np.arange(1500) % 2
    model = tree_learner(min_split=2).train(features, labels)
    np.testing.assert_array_equal(model.apply_many(features), labels)
    assert str(model).count("else:") == 1499


def test_missing_values_go_where_they_belong():
    values = [1, 2, 3, 4, np.nan, np.nan]
    for labels in "aabbaa", "aabbbb", "aaaabb":
        assert "".join(tree_learner().train(values, list(labels)).apply_many(values)) == labels
    assert tree_learner().train([1, 2, 3, 4], list("abbb")).apply([np.nan]) == "b"
    assert tree_learner().train([1, 2, 3, 4], list("aaab")).apply([np.nan]) == "a"


def test_rows_that_cannot_be_told_apart_give_their_weighted_shares():
    model = tree_learner(return_label=False).train([7] * 4, list("aaab"), weights=[1e300, 1e300, 2e300, 6e300])
    assert model.apply([0]) == pytest.approx(0.6)
    assert tree_learner().train([7] * 4, list("aaab"), return_label=False).apply([0]) == 0.25
    assert tree_learner(class_weight={"b": 4}).train([7] * 4, list("aaab")).apply([0]) == "b"


@pytest.mark.parametrize("weighted", [False, True])
def test_a_users_criterion_grows_the_same_tree_as_its_compiled_version(weighted):
    def mine(labels0, labels1, left_weights=None, right_weights=None):
        return information_gain(labels0, labels1, weights0=left_weights, weights1=right_weights)

    features, labels, weights = table(1, 50, holes=True)
    labels, weights = np.array(list("abc"))[labels], weights if weighted else None
    assert str(tree_learner(mine).train(features, labels, weights=weights)) == str(
        tree_learner().train(features, labels, weights=weights)
    )


def test_a_users_criterion_is_obeyed():
    def fewest_on_the_left(labels0, labels1):
        return -len(labels0) if len(labels0) > 1 else -np.inf

    model = tree_learner(fewest_on_the_left, subsample=1, max_depth=1).train(range(6), [0, 0, 0, 0, 1, 1])
    assert model.values[0] == 1.5


def test_z1_loss_is_minimised():
    assert tree_learner(z1_loss).train(range(6), [0, 0, 0, 0, 1, 1]).values[0] == 3.5


def test_subsample_draws_features_from_R():
    features, labels = milk.datasets.load("wine")
    roots = [tree_learner(subsample=1, R=seed).train(features, labels).links[0, COLUMN] for seed in [*range(20), 0]]
    assert len(set(roots)) > 5
    assert roots[0] == roots[-1]


def test_a_stump_has_one_split():
    assert (stump_learner().train(*milk.datasets.load("wine")).links[:, COLUMN] >= 0).sum() == 1


def test_rules_use_the_columns_names():
    frame = pd.DataFrame({"age": [20, 30, 40, 50, 60, 25], "bmi": [1, 1, 1, 1, 1, np.nan]})
    assert str(tree_learner(min_split=2).train(frame, list("nnyyym"))).splitlines() == [
        "if age <= 35 or missing:",
        "    if bmi is not missing:",
        "        'n' (100%)",
        "    else:",
        "        'm' (100%)",
        "else:",
        "    'y' (100%)",
    ]


def test_criteria_have_their_textbook_values():
    left, right = [0, 0, 1], [1, 1, 1, 2]
    after = 3 / 7 * entropy([2, 1]) + 4 / 7 * entropy([3, 1])
    assert information_gain(left, right) == pytest.approx(-after)
    assert information_gain(left, right, True) == pytest.approx(entropy([2, 4, 1]) - after)
    assert information_gain([], right, True) == information_gain([], []) == 0
    assert (
        z1_loss(left, right, [1, 1, 5], [1, 1, 1, 0.5]) == -neg_z1_loss(left, right, [1, 1, 5], [1, 1, 1, 0.5]) == 2.5
    )


@pytest.mark.parametrize(
    ("options", "keywords", "error", "message"),
    [
        ({"criterion": "gini"}, {}, TypeError, "criterion must be a function"),
        ({"criterion": lambda a, b: np.nan}, {}, ValueError, "criterion gave NaN"),
        ({"criterion": lambda a, b: 0}, {"weights": [1, 2, 3, 4]}, ValueError, "criterion cannot honour weights"),
        ({"min_split": 0}, {}, ValueError, "min_split must be at least 1"),
        ({"max_depth": 1.5}, {}, TypeError, "max_depth must be a whole number"),
        ({"subsample": 2}, {}, ValueError, "only 1 features"),
        ({"return_label": "no"}, {}, TypeError, "return_label must be True or False"),
        ({}, {"return_label": False}, ValueError, "needs two classes, but labels has 3"),
        ({}, {"weights": [1, -1, 1, 1]}, ValueError, "must not be negative"),
        ({}, {"weights": [0, 0, 0, 0]}, ValueError, "all zero"),
        ({}, {"wieghts": None}, TypeError, "wieghts"),
    ],
)
def test_bad_input_is_named(options, keywords, error, message):
    with pytest.raises(error, match=message):
        tree_learner(**options).train([1, 2, 3, 4], [0, 1, 2, 2], **keywords)


@pytest.mark.parametrize(
    ("field", "place", "value"),
    [
        ("links", (0, RIGHT), 0),
        ("links", (0, RIGHT), 10**6),
        ("links", (0, COLUMN), 4),
        ("links", (1, MORE), 1),
        ("links", (-1, COLUMN), -4),
        ("roots", 0, -1),
    ],
)
def test_a_damaged_tree_is_refused(tmp_path, field, place, value):
    features, labels = milk.datasets.load("iris")
    model = tree_learner().train(features, labels)
    milk.save(model, tmp_path / "tree.milk")
    assert str(milk.load(tmp_path / "tree.milk")) == str(model)
    getattr(model, field)[place] = value
    with pytest.raises(ValueError, match="could not be loaded again: in TreeModel"):
        milk.save(model, tmp_path / "tree.milk")


def test_values_that_differ_only_in_their_last_bits_are_sorted(rng):
    steps = rng.permutation(1000)
    features = np.column_stack([np.where(steps % 2, 0.0, -0.0), 1 + steps * np.finfo(float).eps])
    model = tree_learner().train(features, steps > 600)
    assert len(model.values) == 3
    np.testing.assert_array_equal(model.apply_many(features), steps > 600)


@given(st.integers(0, 10**6), st.integers(2, 3000), st.integers(1, 400))
def test_columns_are_ranked_alike_whether_their_values_are_few_or_many(seed, rows, distinct):
    rng = np.random.default_rng(seed)
    features = rng.choice(np.r_[0.0, -0.0, rng.normal(size=distinct), np.arange(distinct)], size=(rows, 3))
    features[:, 1] = features[:, 1] > 0
    ranked, orders = rank_columns(TrainingSet.unlabelled(features), exact=True)
    np.testing.assert_array_equal(ranked.ranks, rankdata(features.T, "dense", axis=1) - 1)
    np.testing.assert_array_equal(orders, features.T.argsort(kind="stable"))


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 10]))
def test_a_stump_is_the_best_among_many_classes_and_uneven_weights(seed, spread):
    rng = np.random.default_rng(seed)
    features, labels, weights = rng.normal(size=(60, 2)), rng.integers(9, size=60), rng.lognormal(0, spread, 60)
    left = next(naive.reached(stump_learner().train(features, labels, weights=weights), features))[2]
    best = max(score(gini_gain, labels, weights, side) for side in naive.splits(features))
    assert score(gini_gain, labels, weights, left) == pytest.approx(best, abs=1e-11)


def test_among_equal_columns_of_a_long_table_the_first_wins(rng):
    features = np.tile(rng.normal(size=(120_000, 3)), 12)
    labels = features[:, 2] + rng.normal(size=len(features)) > 0
    model = stump_learner().train(features, labels)
    oracle = DecisionTreeClassifier(max_depth=1).fit(features[:, 2:3], labels).tree_
    assert (model.links[0, COLUMN], model.values[0]) == (2, pytest.approx(oracle.threshold[0], abs=1e-6))


def test_a_tree_that_is_grown_in_many_calls_is_the_same(rng, monkeypatch):
    """Bursts let Ctrl-C in, even where each split peels off one row."""
    tables = (rng.normal(size=(300, 3)), rng.integers(3, size=300)), (np.arange(300), np.arange(300) % 2)
    whole = [tree_learner(min_split=2).train(*table).links.tolist() for table in tables]
    monkeypatch.setattr("milk.supervised._trees.grower._VISITS_PER_CALL", 0)
    assert [tree_learner(min_split=2).train(*table).links.tolist() for table in tables] == whole
