"""`autolearner` and `defaultregressor`, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milk
from milk._core.learner import only_ours
from milk.measures import log_loss, r2, rmse
from milk.measures.curves import auc
from milk.supervised._auto import pooled_models
from milk.supervised._auto.responses import without_wild_values
from milk.supervised.blend import autolearner, defaultregressor
from milk.supervised.boosting import gb_learner
from milk.supervised.linear import linear_learner, linear_regressor
from milk.supervised.ridge import kernel_regressor

WINE, GRAPES = milk.datasets.load("wine")


def held_out(learner, features, labels, **keywords):
    learner = learner._prepared()
    parts = (keywords.get(name) for name in ("weights", "origins", "times"))
    return learner._fit_with_held_out(learner._training_set(learner._read(features), labels, *parts))


def share_of(model, word):
    return sum(share for name, share in zip(model.names, model.shares, strict=True) if word in name)


def waves(rng, rows):
    features = rng.normal(size=(rows, 3))
    return features, np.sin(2 * features.sum(axis=1))


def steps(rng, rows):
    features = rng.integers(12, size=(rows, 3))
    return features, 1.0 * ((features[:, 0] > 4) ^ (features[:, 1] > 7))


def sums(rng, rows):
    features = rng.normal(size=(rows, 30))
    return features, features.sum(axis=1) / 5


@pytest.mark.parametrize(("make", "word"), [(waves, "kernel"), (steps, "trees"), (sums, "additive")])
def test_the_member_that_suits_a_table_gets_the_largest_share(rng, make, word):
    (features, values), (rows, truth) = make(rng, 400), make(rng, 1000)
    model = defaultregressor().train(features, values + rng.normal(size=400) / 50)
    assert share_of(model, word) > 0.5
    assert model.shares.sum() == pytest.approx(1)
    errors = [rmse(truth, each.apply_many(rows)) for each in model.models]
    assert len(errors) == len(model.shares)
    assert rmse(truth, model.apply_many(rows)) < min(min(errors) + 0.03, 0.25)


def test_probabilities_are_close_to_the_true_ones(rng):
    features = rng.normal(size=(4000, 4))
    true = 1 / (1 + np.exp(2 - features[:, 0] - features[:, 1] * features[:, 2]))
    labels = rng.random(4000) < true
    model, answers = held_out(autolearner(), features[:1000], labels[:1000])
    found = model.probabilities(features[1000:])
    assert found[:, 1].mean() == pytest.approx(labels[:1000].mean(), abs=0.015)
    assert log_loss(labels[1000:], found) < log_loss(labels[1000:], true[1000:]) + 0.03
    assert log_loss(labels[:1000], answers.probabilities) == pytest.approx(log_loss(labels[1000:], found), abs=0.05)
    assert set(model.names) <= set(answers.members)


@pytest.mark.parametrize("kind", ["levels", "wide", "words"])
def test_noise_scores_at_chance(rng, kind):
    if kind == "levels":
        features = pd.DataFrame({"a": rng.integers(1000, size=3000), "b": rng.integers(20, size=3000)}).astype(str)
    elif kind == "wide":
        features = rng.normal(size=(200, 400))
    else:
        features = [[" ".join(f"w{word}" for word in words)] for words in rng.integers(500, size=(600, 8))]
    labels = rng.random(len(features)) < 0.5
    answers = held_out(autolearner(), features, labels)[1]
    for each in answers, *answers.members.values():
        assert auc(each.probabilities[:, 1], labels) < 0.5 + 2 / np.sqrt(len(labels))
    assert log_loss(labels, answers.probabilities) > 0.67


def test_a_member_that_only_recognises_origins_is_not_trusted(rng):
    patients = np.repeat(np.arange(100), 5)
    features = pd.DataFrame(rng.normal(size=(100, 3))[patients], columns=list("abc")).assign(id=patients.astype(str))
    labels = (rng.random(100) < 0.5)[patients]
    assert log_loss(labels, held_out(autolearner(), features, labels)[1].probabilities) < 0.2
    assert log_loss(labels, held_out(autolearner(), features, labels, origins=patients)[1].probabilities) > 0.6


def test_with_times_no_row_is_predicted_from_its_future(rng):
    features = pd.DataFrame({"x": rng.normal(size=300), "level": rng.integers(40, size=300).astype(str)})
    values, times = features.x + 10.0 * (np.arange(300) >= 270), np.arange(300)
    answers = held_out(defaultregressor(), features.assign(day=times), values, times=times)[1]
    assert not answers.known[:100].any()
    for each in answers.members.values():
        assert abs(each.values[270:] - features.x[270:]).max() < 3


@pytest.mark.parametrize("numbers", [False, True])
def test_a_shift_in_the_latest_rows_is_not_counted_twice(rng, numbers):
    """Folds in time are surprised by it, but the refit has learnt it."""
    x, times = rng.normal(size=1200), np.arange(1200)
    late = times >= 600
    signal = x + 2 * late + rng.logistic(size=1200)
    features, learner = np.column_stack([x, late]), defaultregressor() if numbers else autolearner()
    target = np.exp(signal / 3) if numbers else signal > 1
    model = learner.train(features, target, times=times // 600)
    found = model.apply_many(features) if numbers else model.probabilities(features)[:, 1]
    assert found.mean() == pytest.approx(target.mean(), rel=0.08)


def test_many_levels_and_their_crosses_are_learnt(rng):
    a, b, c = rng.integers([[300], [15], [15]], size=(3, 5000))
    values = rng.normal(size=300)[a] + rng.normal(size=(15, 15))[b, c]
    features = np.column_stack([a, b, c])
    model = defaultregressor(categorical=[0, 1, 2]).train(features[:3000], values[:3000])
    assert r2(values[3000:], model.apply_many(features[3000:])) > 0.95
    assert abs(model.apply([999, 999, np.nan])) < 1


@pytest.mark.parametrize(
    ("words", "blank"),
    [("good bad film very the plot", " "), ("好看 难看 电影 非常 这部 故事", ""), ("ดีมาก แย่มาก หนัง เรื่อง นี้ ครับ", "")],
)
@pytest.mark.parametrize("learner", [autolearner(), linear_learner()], ids=["auto", "linear"])
def test_a_table_of_nothing_but_text_in_any_script(rng, learner, words, blank):
    words, labels = np.array(words.split()), np.arange(300) % 2
    chosen = rng.permuted(np.column_stack([labels, rng.integers(2, 6, size=(300, 6))]), axis=1)
    texts = pd.DataFrame({"review": [blank.join(words[row]) for row in chosen]})
    model = learner.train(texts[:150], labels[:150])
    assert (model.apply_many(texts[150:]) == labels[150:]).mean() > 0.97
    assert np.isfinite(model.probabilities(pd.DataFrame({"review": [None, "", "🙂 unheard"]}))).all()


@pytest.mark.parametrize("kind", ["long tail", "many zeros", "one wild value", "one wild cell", "sentinels"])
def test_awkward_numbers(rng, kind):
    features = rng.normal(size=(1400, 3))
    mean = {"long tail": np.exp(features[:, 0]), "many zeros": np.maximum(features[:, 0] - 1, 0)}.get(
        kind, features[:, 0]
    )
    values, cells = (mean * rng.uniform(0.8, 1.2, 1400))[:400], features[:400].copy()
    values[7] += 1e12 * (kind == "one wild value")
    cells[7, 0] += 1e20 * (kind == "one wild cell")
    cells[: 24 * (kind == "sentinels"), 0] = -999
    predictions = defaultregressor().train(cells, values).apply_many(features[400:])
    assert r2(mean[400:], predictions) > 0.85
    assert predictions.min() >= 0 or mean.min() < 0


def test_the_largest_values_of_a_long_tail_do_not_spoil_the_small_ones(rng):
    for _ in range(4):
        features = rng.normal(size=(1000, 3))
        values = np.exp(features @ [1, 2, 0.5])
        predictions = defaultregressor().train(features[:200], values[:200]).apply_many(features[200:])
        assert np.median(abs(predictions / values[200:] - 1)) < 0.2


def test_only_values_beyond_a_wide_gap_are_wild(rng):
    for sound in rng.lognormal(size=1000), np.r_[np.zeros(997), 1, 30, 900], np.arange(1000) // 970 * 1e6, np.ones(1):
        assert_array_equal(without_wild_values(sound), sound)
    assert without_wild_values(np.r_[-1e9, np.arange(200), 1e5, 1e9]).tolist() == [0, *range(200), 199, 199]


@pytest.mark.parametrize(("rows", "columns", "draws", "least"), [(20, 3, 4, 0.8), (60, 500, 1, 0.95)])
def test_twenty_rows_and_more_columns_than_rows(rng, rows, columns, draws, least):
    accuracies = []
    for _ in range(draws):
        labels = np.arange(rows + 300) % 2
        features = rng.normal(size=(len(labels), columns))
        features[:, : columns // 50 + 1] += 2.5 * labels[:, None]
        model = autolearner().train(features[:rows], labels[:rows])
        accuracies.append((model.apply_many(features[rows:]) == labels[rows:]).mean())
    assert np.mean(accuracies) > least


def test_a_class_of_one_row_does_no_harm():
    labels = np.r_[7, GRAPES[2::2]]
    model = autolearner().train(WINE[::2], labels)
    assert model.classes.tolist() == [0, 1, 2, 7]
    assert (model.apply_many(WINE[1::2]) == GRAPES[1::2]).mean() > 0.93


def test_weights_govern_the_blend(rng):
    x = rng.normal(size=(400, 1))
    values, grid = x[:, 0] * np.repeat([1, -1], 200), np.linspace(-1, 1, 9)
    for learner in defaultregressor(), linear_regressor():
        for sign, weights in (1, [1, 0.01]), (-1, [0.01, 1]):
            model = learner.train(x, values, weights=np.repeat(weights, 200))
            assert abs(model.apply_many(grid) - sign * grid).mean() < 0.1


def test_balanced_weights_recover_a_rare_class(rng):
    def table(rows):
        labels = np.arange(rows) % 30 == 0
        return rng.normal(size=(rows, 3)) + labels[:, None], labels

    training, (rows, truth) = table(900), table(6000)
    plain, balanced = (autolearner(class_weight=each).train(*training).apply_many(rows) for each in (None, "balanced"))
    assert plain[truth].mean() < 0.35
    assert milk.measures.waccuracy(truth, balanced) > 0.74


def test_it_is_deterministic_and_leaves_the_global_generator_alone():
    np.random.seed(1)
    first, second = (autolearner().train(WINE, GRAPES).probabilities(WINE) for _ in range(2))
    assert_array_equal(first, second)
    assert np.random.random() == np.random.RandomState(1).random()


def test_a_few_rows_without_a_mistake_do_not_make_it_certain(rng):
    labels = np.arange(60) % 3
    features = rng.normal(size=(60, 2)) + 20 * labels[:, None]
    assert 0.9 < autolearner().train(features, labels).probabilities(features).max(axis=1).mean() < 0.998


def test_a_table_is_predicted_alike_whole_in_parts_and_row_by_row(monkeypatch):
    model = autolearner().train(WINE, GRAPES)
    whole = model.probabilities(WINE[:20])
    monkeypatch.setattr(pooled_models, "_CELLS_AT_ONCE", 1)
    assert_allclose(model.probabilities(WINE[:20]), whole, rtol=1e-4)
    assert model.probabilities(WINE[:0]).shape == (0, 3)


def test_infinity_is_a_missing_value(rng):
    holes = rng.random(WINE.shape) < 0.05
    with_nan, with_infinity = (np.where(holes, filler, WINE) for filler in (np.nan, -np.inf))
    assert_array_equal(*(autolearner().train(each, GRAPES).probabilities(each) for each in (with_nan, with_infinity)))


@pytest.mark.parametrize("origins", [None, [0, 0], [0, 1]])
def test_two_rows_are_enough(origins):
    assert autolearner().train([0, 1], ["a", "b"], origins=origins).apply_many([0, 1]).tolist() == ["a", "b"]


def test_a_constant_target_is_predicted_exactly():
    assert defaultregressor().train(WINE, np.full(len(WINE), 0.1)).apply_many(WINE[:3]) == pytest.approx(0.1, rel=1e-12)


def test_a_model_that_has_predicted_is_still_known_to_run_only_our_code():
    """Or else a table model would predict each row twice, and on one thread."""
    model = autolearner().train(WINE, GRAPES)
    model.apply(WINE[0])
    assert only_ours(model)


def test_the_kernel_does_not_learn_from_the_likeness_of_one_origins_rows(rng):
    def table(patients):
        origins, own = np.arange(patients).repeat(8), rng.normal(size=(patients, 4))
        features = np.column_stack([own[origins], rng.normal(size=len(origins))])
        return features, np.sin(2 * features[:, 4]) + rng.normal(size=patients)[origins], origins

    errors, rows = np.zeros(2), table(100)[0]
    for features, values, origins in (table(30) for _ in range(3)):
        models = [kernel_regressor().train(features, values, origins=each) for each in (origins, None)]
        errors += [rmse(np.sin(2 * rows[:, 4]), model.apply_many(rows)) for model in models]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("learner", [defaultregressor, linear_regressor])
def test_a_total_is_followed_into_the_tails_and_beyond(rng, learner, tmp_path):
    parts, later = 100 * rng.lognormal(sigma=2, size=(2, 100, 3))
    milk.save(learner().train(parts, parts.sum(axis=1).round(2)), tmp_path / "total.milk")
    assert_allclose(milk.load(tmp_path / "total.milk").apply_many(50 * later), 50 * later.sum(axis=1), rtol=1e-3)


def test_a_line_that_misses_a_small_effect_or_one_row_is_not_exact(rng):
    features = rng.normal(size=(100, 2))
    values = features.sum(axis=1)
    assert defaultregressor().train(features, values).names == ["exact line"]
    assert "exact line" not in defaultregressor().train(features, values + abs(features[:, 0]) / 300).names
    values[0] += 1
    assert "exact line" not in defaultregressor().train(features, values).names


@pytest.mark.parametrize("learner", [autolearner, gb_learner])
@pytest.mark.parametrize("keyword", ["origins", "times"])
def test_classes_are_learnt_though_each_came_in_one_batch(rng, learner, keyword):
    labels = np.arange(60) % 2
    features = rng.normal(size=(60, 2)) + 10 * labels[:, None]
    model = learner().train(features, labels, **{keyword: labels})
    assert (model.probabilities([[0, 0], [10, 10]]).diagonal() > 0.8).all()


def test_a_row_alone_gets_the_same_bits_as_in_a_batch(rng):
    features = rng.normal(size=(200, 4))
    values = np.sin(features[:, 0]) + features[:, 1] * features[:, 2] + rng.normal(size=200) / 3
    model = defaultregressor().train(features, values)
    assert_array_equal([model.apply(row) for row in features], model.apply_many(features))
