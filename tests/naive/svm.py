"""The SVM's optimality conditions, and a grid search that shares nothing."""

import itertools

import numpy as np

from milk.measures.nfoldcrossvalidation import foldgenerator


def assert_optimal(model, gram, features, labels, bounds, eps):
    """`features` must be distinct rows, so that each support vector can be found among them."""
    signs, coefs = np.where(labels == labels.max(), 1.0, -1.0), np.zeros(len(labels))
    row_of = {np.asarray(row, float).tobytes(): i for i, row in enumerate(features)}
    coefs[[row_of[np.asarray(sv, float).tobytes()] for sv in model.svs]] = model.Yw
    alphas, slack = signs * coefs, 1 - signs * (gram @ coefs - model.b)
    assert abs(coefs.sum()) <= 1e-7 * max(np.max(bounds), 1) * len(labels)
    assert ((alphas >= 0) & (alphas <= bounds * (1 + 1e-12))).all()
    assert (slack[alphas < bounds * (1 - 1e-9)] <= eps).all()
    assert (slack[alphas > 0] >= -eps).all()


def grid_errors(make, features, labels, params, nfolds, origins=None, weights=None):
    """For each setting in grid order: the setting, and the weight of the rows that `make(**setting)` gets wrong."""
    for values in itertools.product(*params.values()):
        setting, errors = dict(zip(params, values, strict=True)), 0
        for train, test in foldgenerator(labels, nfolds, origins):
            model = make(**setting).train(
                features[train], labels[train], weights=None if weights is None else weights[train]
            )
            errors += (
                (model.apply_many(features[test]) != labels[test]) * (1 if weights is None else weights[test])
            ).sum()
        yield list(setting.items()), errors
