"""The few typical rows with which a row is compared to explain its prediction. A saved model holds them."""

from statistics import NormalDist

import numpy as np

from milk._core.raw import RawTable, Schema
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats
from milk.tables.explain.queries import Predict, outputs
from milk.tables.fit.encoding import TableEncoding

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


def guessed_rows(encoding: TableEncoding, width: int) -> Floats:
    """For a model from milk 1.0, which holds none: normal quantiles of its numbers, and its common levels in turn."""
    rows, normal = np.full((SIZE, width), np.nan), [NormalDist().inv_cdf((at + 0.5) / SIZE) for at in range(SIZE)]
    for column in np.unique(encoding.sources):
        rows[:, column] = np.resize(encoding.levels[encoding.sources == column], SIZE)
    rows[:, encoding.numbers] = encoding.zscores.terms[0] + np.outer(normal, encoding.zscores.unit)
    return np.take_along_axis(rows, np.argsort(np.random.RandomState(0).random_sample(rows.shape), axis=0), axis=0)


def check_rows(rows: Floats, schema: Schema) -> None:
    """For the `_check` of a model that holds these background rows."""
    check_array("background", rows, SIZE, len(schema.kinds), finite=False)
    coded = np.array(schema.kinds) != "number"
    codes = rows[:, coded]
    known = np.isnan(codes) | ((codes >= 0) & (codes < schema.sizes[coded]))
    require(known.all() and not np.isinf(rows).any(), "the background has a value that its column cannot hold")
