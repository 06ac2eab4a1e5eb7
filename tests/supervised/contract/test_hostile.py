"""Hostile shapes and values give every learner's models sound outputs, or a clear error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.supervised.contract.learners import each, train

VALUES = [0.0, 1.0, -1.0, 0.1, 1e300, -1e300, 1e-300, 5e-324, 1e9, 1e9 + 1, np.nan]


@st.composite
def tables(draw):
    values = st.sampled_from(draw(st.lists(st.sampled_from(VALUES), min_size=1, max_size=3)))
    rows, columns = draw(st.sampled_from([6, 2, 3, 24, 1, 0])), draw(st.sampled_from([1, 2, 5]))
    features = draw(arrays(float, (rows, columns), elements=values, fill=st.nothing()))
    return features, draw(arrays(float, (3, columns), elements=values | st.sampled_from(VALUES[:-1])))


@pytest.mark.filterwarnings("ignore::UserWarning")
@each()
@settings(max_examples=25)
@given(tables())
def test_outputs_are_sound_or_the_input_is_refused(entry, table):
    features, queries = (np.stack([rows, -rows], axis=1) if entry.groups else rows for rows in table)
    labels = np.arange(len(features)) % 2
    try:
        model = train(entry, features, labels)
        outputs = model.apply_many(queries)
    except ValueError as error:
        assert str(error).endswith((".", ".)")), "our messages are sentences, and NumPy's are not"  # noqa: PT017
        return
    if entry.gives == "labels":
        assert set(outputs) <= {0, 1}
    elif entry.gives != "sets" and not np.isnan(queries).any():
        assert not any(np.isnan(output).any() for output in outputs)
    if hasattr(model, "probabilities"):
        assert model.probabilities(queries).sum(axis=1) == pytest.approx(1)
