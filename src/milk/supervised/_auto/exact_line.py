"""A target that is a linear formula of some columns, such as a total or a change of unit.

The other members level off far from the middle of a column, so that a wild cell cannot tilt them. A formula that holds
in every row has no wild cells, and holds in the tails and beyond the training rows too.
"""

from dataclasses import replace

import numpy as np

from milk._runtime.types import Floats, Ints
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.links import NumberLink
from milk.supervised._auto.shared_data import SharedData
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.scales import NumberScales, sample_rows
from milk.supervised._encoding.sparse_column_loops import FLAGS
from milk.supervised._encoding.sparse_columns import SparseColumns
from milk.supervised._encoding.words import fit_vocabularies
from milk.supervised._linear.sparse_fit import SparseCoefficients

_TOLERANCE = 0.01  # the largest error, as a share of a typical distance from the median. It allows for rounding
_REACH = 1e5  # times as far out as the other lines level off
_SPARE_ROWS = 4  # beyond one for each column, so that no line fits by chance
_MOST_COLUMNS = 200
_SAMPLE = 2000  # rows to which a line is fitted


def exact_line(shared: SharedData) -> Candidate | None:
    """The line that gives every row's target, even when that row is held out, if there is one."""
    table, link = shared.data.features, shared.responses.plain.link
    numbers = table.schema.columns("number")
    if not isinstance(link, NumberLink) or not link.unit or len(numbers) > min(len(table) - _SPARE_ROWS, _MOST_COLUMNS):
        return None
    sample = sample_rows(len(table), _SAMPLE)
    scales = NumberScales.fit(table.cells[sample], numbers[np.isfinite(table.cells[sample]).all(axis=0)[numbers]])
    with np.errstate(over="ignore"):
        scales = replace(scales, spreads=np.minimum(scales.spreads * _REACH, 1e308))
        targets = (shared.data.values - link.centre) / link.unit
    distances = abs(targets[sample] - np.median(targets[sample]))
    if not np.isfinite(targets).all() or not distances.any():
        return None
    tolerance = _TOLERANCE * np.median(distances[distances > 0])

    def design(rows: Ints) -> Floats:
        scores = np.nan_to_num(scales.standardised(table.cells[rows])[0]).astype(float)
        return np.column_stack([np.ones(len(rows)), scores * _REACH])

    def fit(rows: Ints) -> Floats:
        rows = rows[sample_rows(len(rows), _SAMPLE)]
        return np.linalg.lstsq(design(rows), targets[rows], rcond=1e-6)[0]

    def holds(scores: Floats, rows: Ints) -> bool:
        return bool(np.allclose(scores, targets[rows], rtol=1e-5, atol=tolerance))

    line = fit(sample)
    if not all(holds(design(rows) @ line, rows) for rows in (sample, np.arange(len(table)))):
        return None
    held_out = np.concatenate([design(test) @ fit(train) for train, test in shared.folds])
    if not holds(held_out, shared.tested):
        return None
    encoding = SparseColumns(scales, 0, FactorLevels.fit(table.cells, []), fit_vocabularies(table))
    coefficients = np.zeros((encoding.blocks.sum(), 1), np.float32)
    coefficients[0], coefficients[1 :: 1 + FLAGS][: len(line) - 1, 0] = line[0], line[1:] * _REACH
    scorer = SparseCoefficients(coefficients)
    return Candidate("exact line", encoding, link, link.outputs(held_out[:, None]), lambda: scorer)
