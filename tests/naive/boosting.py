"""Gradient boosting with no histograms: every split of every node is tried on the rows themselves."""

import numpy as np


def sides(column, categorical):
    """Every mask of rows that a split could part from the others."""
    missing, values = np.isnan(column), np.unique(column[~np.isnan(column)])
    if categorical:
        return [missing, *(column == value for value in values)]
    return [missing, *((column <= value) | (missing & joins) for value in values for joins in (False, True))]


def gain(gradients, hessians, node, side, l2, least):
    def merit(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + l2)

    parts = node & side, node & ~side
    allowed = all(part.any() and hessians[part].sum() >= least for part in parts)
    return sum(map(merit, parts)) - merit(node) if allowed else None


def leaves(splits, gradients, hessians, depth, l2, min_leaf, symmetric):
    """The masks of one tree's leaves."""
    nodes, least = [np.ones(len(gradients), bool)], (min_leaf - 0.5) * hessians.mean()
    for _ in range(depth):
        gains = np.array(
            [[gain(gradients, hessians, node, side, l2, least) for side in splits] for node in nodes], float
        )
        scores = np.broadcast_to(np.nansum(gains, axis=0), gains.shape) if symmetric else np.nan_to_num(gains)
        children = []
        for node, own, score in zip(nodes, gains, scores, strict=True):
            best = score.argmax()
            is_split = score[best] > 0 and not np.isnan(own[best])
            children += [node & splits[best], node & ~splits[best]] if is_split else [node]
        nodes = children
    return nodes


def boost(features, categorical, targets, weights, logistic, rounds, rate, depth, l2, min_leaf, symmetric):
    """The scores of the training rows."""
    splits = [side for column, kind in zip(features.T, categorical, strict=True) for side in sides(column, kind)]
    weights, mean = weights / weights.mean(), np.average(targets, weights=weights)
    scores = np.full(len(targets), np.log(mean / (1 - mean)) if logistic else mean)
    for _ in range(rounds):
        predicted = 1 / (1 + np.exp(-scores)) if logistic else scores
        gradients, hessians = (
            weights * (targets - predicted),
            weights * (predicted * (1 - predicted) if logistic else 1),
        )
        for leaf in leaves(splits, gradients, hessians, depth, l2, min_leaf, symmetric):
            scores[leaf] += rate * gradients[leaf].sum() / (hessians[leaf].sum() + l2)
    return scores
