"""Stepwise discriminant analysis straight from Wilks' lambda, a ratio of determinants."""

import numpy as np
from scipy import stats


def sda(features, labels, tolerance=0.01, significance_in=0.05, significance_out=0.05):
    classes = np.unique(labels)
    deviations = np.concatenate([features[labels == c] - features[labels == c].mean(axis=0) for c in classes])
    centred = features - features.mean(axis=0)
    within, total = deviations.T @ deviations, centred.T @ centred

    def unexplained(scatter, column, others):
        both = [*others, column]
        return np.linalg.det(scatter[np.ix_(both, both)]) / np.linalg.det(scatter[np.ix_(others, others)])

    def ratio(column):
        others = [other for other in chosen if other != column]
        return unexplained(total, column, others) / unexplained(within, column, others)

    def p_value(column):
        freedom = len(labels) - len(classes) - len(set(chosen) - {column})
        return stats.f.sf((ratio(column) - 1) * freedom / (len(classes) - 1), len(classes) - 1, freedom)

    chosen = []
    while True:
        if chosen and p_value(worst := min(chosen, key=ratio)) > significance_out:
            chosen.remove(worst)
            continue
        outside = [column for column in range(len(within)) if column not in chosen]
        allowed = [j for j in outside if unexplained(within, j, chosen) >= tolerance * within[j, j]]
        if not allowed or not p_value(best := max(allowed, key=ratio)) <= significance_in:
            return chosen
        chosen.append(best)
