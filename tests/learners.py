"""Learners as users write them, with nothing from milk in them."""

import numpy as np


class NearestMean:
    """The least that a learner can be: `train` and `apply`."""

    def __init__(self, columns=None):
        self.columns = columns

    def train(self, features, labels):
        features, labels = np.asarray(features, float)[:, : self.columns], list(labels)
        means = {label: features[[each == label for each in labels]].mean(axis=0) for label in labels}
        return NearestMeanModel(means, self.columns)


class NearestMeanModel:
    def __init__(self, means, columns):
        self.means, self.columns = means, columns

    def apply(self, row):
        return min(self.means, key=lambda label: np.square(self.means[label] - row[: self.columns]).sum())


class Rule:
    """Learns nothing, and predicts `function(row)`. It keeps what it was given in `calls`."""

    def __init__(self, function):
        self.apply, self.calls = function, []

    def train(self, features, labels, **keywords):
        self.calls.append({"features": features, "labels": labels, **keywords})
        return self
