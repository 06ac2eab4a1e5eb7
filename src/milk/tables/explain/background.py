"""The few typical rows with which a row is compared to explain its prediction. A saved model holds them."""

import numpy as np

from milk._core.raw import RawTable
from milk._runtime.types import Floats
from milk.tables.explain.queries import Predict, outputs

SIZE = 16
_SAMPLE = 512
_TRIES = 32


def typical_rows(predict: Predict, table: RawTable, seed: int) -> Floats:
    """`SIZE` made-up rows that stand for a table. Free text is left blank.

    Each column holds its own evenly spaced quantiles, arranged in the order of their values in some real rows. That
    keeps the columns' distributions and correlations (Iman and Conover, 1982) without copying the rows. Of several such
    arrangements, the one whose mean prediction is nearest the table's is chosen.
    """
    random = np.random.default_rng(seed)
    sample = table.cells[random.permutation(len(table))[:_SAMPLE]].astype(np.float64)
    answers = outputs(predict, sample)
    sample[:, table.schema.columns("text")] = np.nan
    quantiles = np.sort(sample, axis=0)[(2 * np.arange(SIZE) + 1) * len(sample) // (2 * SIZE)]

    by_answer = np.lexsort([answers.max(axis=1), answers.argmax(axis=1)])
    strata = (np.arange(SIZE) + random.random((_TRIES, SIZE))) / SIZE
    patterns = sample[by_answer[(strata * len(sample)).astype(np.intp)]]
    ranks = np.argsort(np.lexsort([random.random(patterns.shape), patterns], axis=1), axis=1)
    tries = np.take_along_axis(quantiles[None], ranks, axis=1)
    chosen: Floats = tries[abs(outputs(predict, tries).mean(axis=1) - answers.mean(axis=0)).sum(axis=1).argmin()]
    return chosen.copy()
