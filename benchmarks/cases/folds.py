"""Dealing rows into folds."""

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from benchmarks.harness import Case, benchmark
from milk.measures.nfoldcrossvalidation import foldgenerator


@benchmark("folds/deal")
def dealing(_):
    for rows, grouped in (150, False), (150, True), (10_000, True), (1_000_000, False):
        rng = np.random.default_rng(0)
        labels, origins = rng.integers(3, size=rows), rng.integers(rows // 5, size=rows) if grouped else None
        splitter = (StratifiedGroupKFold if grouped else StratifiedKFold)(5)

        def unevenness(tests):
            return np.var([np.bincount(labels[test], minlength=3) for test in tests], axis=0).sum()

        yield Case(
            f"{rows} rows{', origins' if grouped else ''}",
            lambda: [test for _, test in foldgenerator(labels, 5, origins)],
            {"scikit-learn": lambda: [test for _, test in splitter.split(labels, labels, origins)]},
            lambda ours, theirs: unevenness(ours) <= unevenness(theirs) + 1e-9,
        )
