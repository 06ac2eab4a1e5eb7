"""Learners: each has `train(features, labels)`, which gives a model with `apply(row)`."""
