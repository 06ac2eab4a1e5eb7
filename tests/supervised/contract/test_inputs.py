"""Every form of input gives the same model, and bad input is refused by name."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import milk
from milk.supervised.classifier import PipelineModel
from tests.supervised.contract.learners import (
    assert_close,
    each,
    expected,
    model_of,
    of_rows,
    outputs,
    plain,
    queries,
    regresses,
    supervised,
    table,
    train,
)

COLUMNS = ["a", "b", "c", "d"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "read-only": read_only,
    **{dtype: functools.partial(np.asarray, dtype=dtype) for dtype in ("int8", "float16", ">f8", "object")},
}


@each()
def test_layouts_and_dtypes_change_nothing(entry):
    features, labels = table(entry)
    for name, convert in LAYOUTS.items():
        model = train(entry, convert(features), labels)
        assert plain(model.apply_many(convert(queries(entry)))) == expected(entry), name


@each()
def test_float32_changes_little(entry):
    features, labels = table(entry)
    model = train(entry, features.astype(np.float32), labels)
    results = model.apply_many(queries(entry).astype(np.float32))
    if entry.gives == "features" and of_rows(entry):
        assert results.dtype == np.float32
    for found in plain(results), outputs(entry, model):
        if entry.gives in ("labels", "sets"):
            assert sum(a != b for a, b in zip(found, expected(entry), strict=True)) <= 2
        else:
            assert_allclose(found, expected(entry), rtol=0.01, atol=0.01)


@each(of_rows)
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_frames_are_matched_by_name(entry, library):
    features, labels = table(entry)
    frame, rows = (library.DataFrame(dict(zip(COLUMNS, x.T, strict=True))) for x in (features, queries(entry)))
    model = train(entry, frame, library.Series(labels))
    assert outputs(entry, model) == plain(model.apply_many(rows[COLUMNS[::-1]])) == expected(entry)
    with pytest.raises(ValueError, match="'d'"):
        model.apply_many(rows[COLUMNS[:3]])
    if library is pd:
        singly = [model.apply(row) for _, row in rows[COLUMNS[::-1]].head(10).iterrows()]
        assert_close(entry, plain(singly), expected(entry)[:10], 1e-9)


def with_cell(features, value):
    spoilt = features.astype(float if isinstance(value, float) else object)
    spoilt[17, ..., 3] = value
    return spoilt


@each()
def test_bad_features_are_refused(entry):
    features, labels = table(entry)
    faults = [("no rows|empty", features[:0])]
    faults += [] if entry.text else [("text", with_cell(features, "n/a"))]
    faults += [("range of a float in row .*column 3", with_cell(features, 10**400))]
    faults += [("sparse", sparse.csr_array(np.ones((90, 4))))]
    faults += [] if entry.nan else [("NaN in row .*column 3", with_cell(features, np.nan))]
    for message, bad in faults:
        with pytest.raises((ValueError, TypeError), match=message):
            train(entry, bad, labels[: bad.shape[0]])


@each(lambda entry: entry.nan)
def test_nan_that_is_allowed_does_not_spread(entry):
    features, labels = table(entry)
    spoilt = with_cell(features, np.nan)
    assert np.isfinite(train(entry, spoilt, labels).apply_many(spoilt)).all()


@each(supervised)
def test_bad_labels_weights_origins_and_times_are_refused(entry):
    features, labels = table(entry)
    faults = [
        ("labels has length 89", labels[1:], {}),
        ("missing", [None, *labels[1:]], {}),
        ("missing", [np.nan, *labels[1:]], {}),
        ("text" if regresses(entry) else "mixed", ["one", *labels[1:].tolist()], {}),
        ("negative", labels, {"weights": labels - 1}),
        ("all zero", labels, {"weights": 0 * labels}),
        ("weights has length 2", labels, {"weights": [1, 2]}),
        ("origins has length 2", labels, {"origins": [1, 2]}),
        ("origins .*missing", labels, {"origins": [None, *range(89)]}),
        ("times has length 2", labels, {"times": [1, 2]}),
        ("times .*missing", labels, {"times": [np.nan, *range(89)]}),
        ("times must hold", labels, {"times": ["May", "June"] * 45}),
        ("colour", labels, {"colour": "red"}),
    ]
    if regresses(entry):
        faults += [("infinity in row 89", [*labels[1:], np.inf], {}), ("flat", np.c_[labels, labels], {})]
    elif entry.gives != "sets":
        faults += [("one class", 0 * labels, {}), ("continuous", np.arange(90) / 7, {})]
    faults += [("two classes|binary", np.arange(90) % 3, {})] if entry.binary else []
    for message, bad, keywords in faults:
        with pytest.raises((ValueError, TypeError), match=message):
            train(entry, features, bad, **keywords)


@each()
def test_a_row_of_the_wrong_length_is_refused(entry):
    rows = queries(entry)
    for wrong in rows[..., :3], np.concatenate([rows, rows], axis=-1):
        with pytest.raises(ValueError, match="4 columns"):
            model_of(entry).apply(wrong[0])
        with pytest.raises(ValueError, match="4 columns"):
            model_of(entry).apply_many(wrong)


@each()
def test_the_error_names_the_right_method(entry):
    model, rows = model_of(entry), queries(entry)
    with pytest.raises(ValueError, match="use apply_many"):
        model.apply(rows)
    with pytest.raises(ValueError, match=r"use apply\."):
        model.apply_many(rows[0].tolist())
    with pytest.raises(ValueError, match="4 columns") as refusal:
        model.apply(rows[0, ..., :3])
    assert "apply" not in str(refusal.value)


def inner_models(model):
    """Those that a caller can reach, and that take the model's own columns."""
    inner = getattr(model, "models", [])
    return inner[:1] if isinstance(model, PipelineModel) else inner


@each(of_rows)
def test_inner_models_match_frames_by_name_too(entry, tmp_path):
    (features, labels), rows = table(entry), queries(entry)
    model, frame = train(entry, pd.DataFrame(features, columns=COLUMNS), labels), pd.DataFrame(rows, columns=COLUMNS)
    milk.save(model, tmp_path / "model.milk")
    assert (tmp_path / "model.milk").read_bytes().count(b'["a", "b", "c", "d"]') == 1
    pending = [model, milk.load(tmp_path / "model.milk")]
    for each_model in pending:
        assert plain(each_model.apply_many(frame[COLUMNS[::-1]])) == plain(each_model.apply_many(rows))
        pending += inner_models(each_model)


@each(lambda entry: entry.groups)
def test_groups_that_are_frames_are_matched_by_name(entry):
    def frames(groups, first_reversed):
        orders = [COLUMNS[::-1] if i >= first_reversed else COLUMNS for i in range(len(groups))]
        return [pd.DataFrame(group, columns=COLUMNS)[order] for group, order in zip(groups, orders, strict=True)]

    features, labels = table(entry)
    model = train(entry, frames(features, first_reversed=45), labels)
    assert plain(model.apply_many(frames(queries(entry), first_reversed=0))) == expected(entry)
