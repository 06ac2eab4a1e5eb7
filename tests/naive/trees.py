"""Trees and boosting, the slow and obvious way."""

import numpy as np

from milk.supervised._trees.ensemble_loops import COLUMN, MISSING, MORE, RIGHT


def splits(features):
    """Every way to send rows left: by a threshold, with the missing values on either side."""
    for column in features.T:
        missing = np.isnan(column)
        for value in np.unique(column[~missing]):
            for left in column <= value, (column <= value) | missing:
                if not left.all():
                    yield left


def reached(model, features, root=0):
    """Each node of a tree, with the mask of the rows that reach it and of those that go left (None at a leaf)."""
    pending = [(root, np.ones(len(features), bool))]
    while pending:
        node, here = pending.pop()
        if model.links[node, COLUMN] < 0:
            yield node, here, None
            continue
        column = features[:, model.links[node, COLUMN]]
        left = np.where(np.isnan(column), model.links[node, MISSING] == 1, column <= model.values[node])
        yield node, here, left
        pending += [(node + 1, here & left), (node + model.links[node, RIGHT], here & ~left)]


def probabilities(model, features):
    votes = np.zeros((len(features), len(model.classes)))
    for root in model.roots:
        for leaf, here, left in reached(model, features, root):
            for node in range(leaf, leaf + model.links[leaf, MORE] + 1) if left is None else ():
                votes[here, -1 - model.links[node, COLUMN]] += model.values[node]
    return votes / votes.sum(axis=1, keepdims=True)


def samme(base, features, labels, rounds):
    """The boosted predictions for the training rows, whose labels are 0, 1, 2, ..."""
    weights, votes = np.ones(len(labels)), np.zeros((len(labels), labels.max() + 1))
    for _ in range(rounds):
        predicted = base.train(features, labels, weights=weights).apply_many(features)
        error = weights[predicted != labels].sum() / weights.sum()
        alpha = np.log((1 - error) / error) + np.log(labels.max())
        votes[np.arange(len(labels)), predicted] += alpha
        weights = weights * np.exp(alpha * (predicted != labels))
    return votes.argmax(axis=1)
