"""What every regressor promises, beyond what all learners do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milk
from milk.supervised.classifier import ctransforms
from milk.supervised.multi import one_against_one
from milk.supervised.normalise import zscore_normalise
from tests.supervised.contract.learners import each, model_of, queries, regresses, table, train


def r2(values, predictions):
    return 1 - np.mean(np.square(values - predictions)) / np.var(values)


@each(regresses)
def test_regressors_learn_and_can_be_cross_validated(entry):
    features, values = table(entry, rows=200)
    assert r2(values, milk.held_out(features, values, entry.learner, nfolds=3)) > 0.25


@each(regresses)
def test_regressors_work_in_a_pipeline_and_not_as_classifiers(entry):
    (features, values), (rows, truth) = table(entry, rows=200), table(entry, seed=1, rows=200)
    assert r2(truth, ctransforms(zscore_normalise(), entry.learner).train(features, values).apply_many(rows)) > 0.25
    with pytest.raises(TypeError, match="classifier"):
        one_against_one(entry.learner).train(features, values // 1)


@each(regresses)
def test_a_prediction_is_one_float(entry):
    model, rows = model_of(entry), queries(entry)
    assert (type(model.apply(rows[0])), model.apply_many(rows).dtype, model.apply_many(rows).shape) == (
        float,
        float,
        (40,),
    )
    assert not hasattr(model, "probabilities")


@each(regresses)
def test_whole_numbers_are_numbers_in_any_form(entry):
    (features, values), rows = table(entry), queries(entry)
    whole = (values >= 1).astype(float)
    wanted = train(entry, features, whole).apply_many(rows)
    for given in whole.astype(int).tolist(), whole.astype(bool), whole.astype(np.float32), whole[:, None]:
        assert_array_equal(train(entry, features, given).apply_many(rows), wanted)


@each(regresses)
@pytest.mark.parametrize("constant", [0.0, -0.1, 1e12])
def test_a_constant_target_is_predicted(entry, constant):
    assert_allclose(train(entry, table(entry)[0], np.full(90, constant)).apply_many(queries(entry)), constant, 1e-9)


@each(regresses)
@pytest.mark.parametrize(("unit", "origin"), [(1, 1e9), (1e30, 0), (-1000, 0)])
def test_the_targets_unit_and_origin_do_not_matter(entry, unit, origin):
    (features, values), (rows, truth) = table(entry, rows=200), table(entry, seed=1, rows=200)
    plain, moved = (train(entry, features, target).apply_many(rows) for target in (values, values * unit + origin))
    assert r2(truth, (moved - origin) / unit) > r2(truth, plain) - 0.1
