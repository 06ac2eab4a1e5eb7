"""Odd shapes and values are learnt from. Only the faults named here may be refused, each with its own message."""

import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.supervised.contract.learners import each, queries, regresses, supervised, table, train

ORDINARY = [0.0, 1.0, -1.0, 0.1, 1e9, 1e9 + 1]
EXTREME = [1e300, -1e300, 1e-300, 5e-324]
OUT_OF_RANGE = "overflow|too large|varies too little|kernel gave infinity"


@st.composite
def tables(draw):
    """Training rows and new rows, made of a few values."""
    pool = draw(st.sampled_from([ORDINARY, [*ORDINARY, np.nan], [*ORDINARY, *EXTREME, np.nan]]))
    values = st.sampled_from(draw(st.lists(st.sampled_from(pool), min_size=1, max_size=3)))
    rows, columns = draw(st.sampled_from([6, 2, 3, 24, 1, 0])), draw(st.sampled_from([1, 2, 5]))
    features = draw(arrays(float, (rows, columns), elements=values, fill=st.nothing()))
    return features, draw(arrays(float, (3, columns), elements=values | st.sampled_from(pool)))


def faults(entry, features, rows):
    """Patterns for the errors of which one must be raised, and for those that may be."""
    cells, certain, possible = np.append(features, rows), [], []
    if not len(features):
        certain.append("no rows")
    if len(features) == 1 and supervised(entry) and not regresses(entry):
        certain.append("one class|nothing to learn")
    if np.isnan(cells).any() and not entry.nan:
        (possible if entry.gives == "features" else certain).append("NaN in row")  # a selector only passes it on
    if len(features) < entry.fewest_rows:
        possible.append(r"only \d+ rows|cannot hold any rows out")
    if np.isin(cells, EXTREME).any():
        possible.append(OUT_OF_RANGE)
    return certain, possible


@pytest.mark.filterwarnings("ignore::UserWarning")
@each()
@settings(max_examples=25)
@given(tables())
@example((np.ones((24, 2)), np.zeros((3, 2))))
def test_only_faulty_input_is_refused(entry, table):
    certain, possible = faults(entry, *table)
    features, rows = (np.stack([each, -each], axis=1) if entry.groups else each for each in table)
    try:
        model = train(entry, features, np.arange(len(features)) % 2)
        outputs = model.apply_many(rows)
    except ValueError as error:
        if any(re.search(pattern, str(error)) for pattern in certain + possible):
            return
        raise
    assert not certain
    assert len(outputs) == len(rows)
    if entry.gives == "labels":
        assert set(outputs) <= {0, 1}
    elif entry.gives != "sets" and not (entry.gives == "features" and np.isnan(rows).any()):
        assert all(np.isfinite(output).all() for output in outputs)
    if hasattr(model, "probabilities"):
        assert model.probabilities(rows).sum(axis=1) == pytest.approx(1)


@each(regresses)
@settings(max_examples=8)
@given(arrays(float, 24, elements=st.sampled_from([*ORDINARY, 1e100, 1e-100, 5e-324])))
def test_any_target_whose_squares_fit_a_float_is_learnt_from(entry, values):
    predictions = train(entry, table(entry, rows=24)[0], values).apply_many(queries(entry))
    assert abs(predictions).max() <= 100 * abs(values).max()
