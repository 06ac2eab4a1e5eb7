"""What every model answers, and what weights and threads do to it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import milk
from milk.supervised.classifier import ctransforms
from milk.supervised.multi import one_against_one, one_against_rest
from tests.supervised.contract.learners import (
    assert_close,
    classifies,
    each,
    expected,
    model_of,
    outputs,
    plain,
    queries,
    regresses,
    supervised,
    table,
    train,
)


@each()
def test_apply_agrees_with_apply_many(entry):
    model, rows = model_of(entry), queries(entry)
    assert isinstance(model.apply_many(rows), np.ndarray)
    assert_close(entry, plain(map(model.apply, rows)), expected(entry), 1e-9)
    assert_close(entry, plain(map(model.apply, rows.tolist())), expected(entry), 1e-9)


@each()
def test_no_rows_in_gives_no_rows_out(entry):
    assert len(model_of(entry).apply_many([])) == len(model_of(entry).apply_many(queries(entry)[:0])) == 0


@each(classifies)
def test_classifiers_learn_and_can_be_cross_validated(entry):
    cmatrix, names = milk.nfoldcrossvalidation(*table(entry), nfolds=3, learner=entry.learner)
    assert cmatrix.trace() / cmatrix.sum() > 1 / len(names) + 0.2


@each(classifies)
def test_classifiers_work_inside_wrappers(entry):
    features, labels = table(replace(entry, binary=False))
    for wrapped in one_against_one(entry.learner), ctransforms(one_against_rest(entry.learner)):
        assert np.mean(wrapped.train(features, labels).apply_many(features) == labels) > 0.6


@each(lambda entry: entry.gives == "labels")
def test_the_label_is_the_most_probable_class(entry):
    model = model_of(entry)
    assert model.classes.tolist() == ([0, 1] if entry.binary else [0, 1, 2])
    if hasattr(model, "probabilities"):
        probabilities = model.probabilities(queries(entry))
        assert probabilities.min() >= 0
        assert_allclose(probabilities.sum(axis=1), 1)
        assert probabilities.argmax(axis=1).tolist() == expected(entry)
        assert model.probabilities([]).shape == (0, len(model.classes))


@each(lambda entry: supervised(entry) and not regresses(entry))
@pytest.mark.parametrize(
    "names",
    [["ant", "bee", "cow"], [-7, 3, 2**40], [-0.5, 0.25, 9.0], [("a", 1), ("a", 2), ("b", 0)], [False, True]],
    ids=lambda names: type(names[0]).__name__,
)
def test_results_come_back_in_the_callers_labels(entry, names):
    entry = replace(entry, binary=entry.binary or len(names) == 2)
    (features, codes), rows = table(entry), queries(entry)
    model = train(entry, features, [names[code] for code in codes])
    if entry.gives == "labels":
        assert model.apply_many(rows).tolist() == [names[code] for code in expected(entry)]
        assert type(model.apply(rows[0])) is type(names[0])
    elif entry.gives == "sets":
        assert model.apply_many(rows).tolist() == [[names[code] for code in chosen] for chosen in expected(entry)]
    else:
        assert outputs(entry, model) == expected(entry)


@each(lambda entry: supervised(entry) and entry.weights)
def test_a_row_of_weight_zero_is_as_good_as_absent(entry):
    features, labels = table(entry)
    weights = np.arange(90.0) % 4
    kept = weights > 0
    without = train(entry, features[kept], labels[kept], weights=weights[kept])
    assert outputs(entry, train(entry, features, labels, weights=weights)) == outputs(entry, without)


@each(lambda entry: entry.gives != "features" and entry.weights)
def test_a_heavier_class_is_favoured(entry):
    entry = replace(entry, binary=True)
    (features, labels), rows = table(entry), table(entry, seed=1, rows=400)[0]

    def lean_to_one(heavy):
        model = train(entry, features, labels, weights=np.where(labels // 1 == heavy, 1, 0.03))
        return np.mean([1 in x if entry.gives == "sets" else x for x in model.apply_many(rows)])

    assert lean_to_one(heavy=1) > lean_to_one(heavy=0)


@each(lambda entry: not entry.weights)
def test_weights_are_never_dropped(entry):
    with pytest.raises(ValueError, match="weights"):
        train(entry, *table(entry), weights=np.arange(1, 91))


@each()
def test_one_thread_and_two_give_the_same_bits(entry, on_threads):
    features, labels = table(entry, rows=300)

    def state():
        model = train(entry, features, labels)
        return plain(model.apply_many(features)), pickle.dumps(model)

    assert on_threads(1, state) == on_threads(2, state)
