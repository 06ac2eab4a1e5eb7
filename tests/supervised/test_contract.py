"""What every learner promises. A new learner needs one line in `LEARNERS`."""

import copy
import functools
import importlib
import pickle
import pkgutil
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import milk
from milk._core.learner import Learner
from milk.supervised import defaultlearner, gridsearch
from milk.supervised.adaboost import boost_learner
from milk.supervised.blend import autolearner, blend_learner
from milk.supervised.classifier import ctransforms
from milk.supervised.featureselection import featureselector, rank_corr, sda, sda_filter, select_n_best
from milk.supervised.grouped import filter_outliers, mean_learner, voting_learner
from milk.supervised.knn import kNN
from milk.supervised.logistic import logistic_learner
from milk.supervised.multi import ecoc_learner, multi_tree_learner, one_against_one, one_against_rest
from milk.supervised.multi_label import one_by_one
from milk.supervised.normalise import chkfinite, interval_normalise, zscore_normalise
from milk.supervised.perceptron import perceptron_learner
from milk.supervised.randomforest import rf_learner
from milk.supervised.svm import (
    dot_kernel,
    polynomial_kernel,
    rbf_kernel,
    svm_binary,
    svm_raw,
    svm_sigmoidal_correction,
    svm_to_binary,
)
from milk.supervised.tree import stump_learner, tree_learner
from tests.test_imports import listed


@dataclass(frozen=True)
class Entry:
    learner: Learner
    """With a fixed `R`, if it has one, and options that make it quick."""
    gives: str = "labels"
    """What `apply` gives: 'labels', 'scores' (a margin or a probability), 'sets' of labels, or 'features'."""
    binary: bool = False
    nan: bool = False
    """Whether NaN among the features has a meaning."""
    weights: bool = True
    """Whether weights are honoured. If not, they are refused."""
    groups: bool = False
    """Whether an example is a group of rows."""


SVM = svm_raw(rbf_kernel(16.0))

LEARNERS = [
    # featureselection
    Entry(sda_filter(), "features"),
    Entry(featureselector(sda), "features"),
    Entry(select_n_best(2, rank_corr), "features", weights=False),
    # normalise
    Entry(chkfinite(), "features", nan=True),
    Entry(interval_normalise(), "features"),
    Entry(zscore_normalise(), "features"),
    # classifier, svm, multi, gridsearch, defaultlearner
    Entry(SVM, "scores", binary=True),
    Entry(svm_to_binary(svm_raw(polynomial_kernel(2), 0.01)), binary=True),
    Entry(ctransforms(zscore_normalise(), SVM, svm_binary()), binary=True),
    Entry(ctransforms(SVM, svm_sigmoidal_correction()), "scores", binary=True),
    Entry(one_against_one(SVM)),
    Entry(one_against_rest(svm_raw(dot_kernel()))),
    Entry(ecoc_learner(logistic_learner(alpha=1.0))),
    Entry(multi_tree_learner(SVM)),
    Entry(gridsearch(one_against_one(SVM), params={"C": [0.1, 1, 10]}, annotate=True)),
    Entry(defaultlearner(), nan=True),
    # knn
    Entry(kNN(3)),
    # tree, randomforest, adaboost, blend
    Entry(tree_learner(R=0), nan=True),
    Entry(rf_learner(11, R=0), nan=True),
    Entry(boost_learner(stump_learner(), 10), nan=True),
    Entry(blend_learner(tree_learner(R=0), rf_learner(5, R=0)), nan=True),
    Entry(autolearner(), nan=True),
    # logistic, perceptron, grouped, multi_label
    Entry(logistic_learner(), "scores", binary=True),
    Entry(perceptron_learner(), binary=True),
    Entry(voting_learner(tree_learner(R=0)), groups=True, nan=True),
    Entry(mean_learner(logistic_learner(alpha=1.0)), "scores", binary=True, groups=True),
    Entry(filter_outliers(0.5, 2), "features", groups=True),
    Entry(one_by_one(logistic_learner(alpha=1.0)), "sets"),
]

EXEMPT = {"lasso_learner"}  # its samples are columns, and its outputs are numbers

pytestmark = pytest.mark.filterwarnings("ignore:perceptron_learner found no plane")  # the classes overlap

COLUMNS = ["a", "b", "c", "d"]


def each(condition=lambda _: True):
    entries = list(filter(condition, LEARNERS))
    return pytest.mark.parametrize("entry", entries, ids=[type(entry.learner).__name__ for entry in entries])


def supervised(entry):
    return entry.learner._needs_labels()


def classifies(entry):
    return entry.gives in ("labels", "scores")


def of_rows(entry):
    return not entry.groups


def table(entry, seed=0, rows=90):
    """Overlapping classes. The features are whole numbers, which every dtype holds exactly."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(rows) % (2 if entry.binary else 3)
    features = np.rint(1.5 * rng.normal(size=(rows, 4)) + 3 * np.eye(4)[codes])
    return np.stack([features, features + 1, features - 1], axis=1) if entry.groups else features, codes


def train(entry, features, labels, **keywords):
    return entry.learner.train(features, [[x] for x in labels] if entry.gives == "sets" else labels, **keywords)


def queries(entry):
    return table(entry, seed=1, rows=40)[0]


@functools.cache
def model_of(entry):
    return train(entry, *table(entry))


def plain(outputs):
    return [np.asarray(output).tolist() for output in outputs]


def outputs(entry, model):
    return plain(model.apply_many(queries(entry)))


def expected(entry):
    return outputs(entry, model_of(entry))


def assert_close(entry, actual, wanted, tolerance):
    if entry.gives in ("labels", "sets"):
        assert actual == wanted
    else:
        assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)


@functools.cache
def public_names():
    found = (module.name for module in pkgutil.iter_modules(milk.supervised.__path__))
    modules = [importlib.import_module(f"milk.supervised.{name}") for name in found if not name.startswith("_")]
    return {name: getattr(module, name) for module in modules for name in listed(module)}


def test_every_public_learner_is_in_the_table():
    public = {kind for kind in public_names().values() if isinstance(kind, type) and issubclass(kind, Learner)}
    covered = {type(part) for entry in LEARNERS for part in entry.learner._walk()}
    assert {kind.__name__ for kind in public - covered} <= EXEMPT


@each()
def test_learners_pickle_copy_and_print_as_they_were_made(entry):
    learner = entry.learner
    for clone in pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner), eval(repr(learner), {**public_names()}):
        assert repr(clone) == repr(learner)
        assert outputs(entry, train(replace(entry, learner=clone), *table(entry))) == expected(entry)


@each()
def test_models_pickle_copy_save_and_print(entry, tmp_path):
    model, wanted = model_of(entry), expected(entry)
    assert repr(model).startswith(f"{type(model).__name__}(")
    assert " at 0x" not in repr(model)
    milk.save(model, tmp_path / "model.milk")
    for clone in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), milk.load(tmp_path / "model.milk"):
        assert outputs(entry, clone) == wanted


@each()
@pytest.mark.filterwarnings("ignore")
def test_models_of_odd_tables_can_be_saved(entry, tmp_path):
    features, labels = table(entry, rows=30)
    lone = (np.arange(30) == 0).astype(int)
    tables = [(0 * features, labels), (features.astype(np.float32), labels), (features, lone), (features[:3], lone[:3])]
    for rows, classes in [*tables, (features + 100 * labels.reshape(-1, *[1] * (features.ndim - 1)), labels)]:
        model = train(entry, rows, classes)
        milk.save(model, tmp_path / "model.milk")
        assert outputs(entry, milk.load(tmp_path / "model.milk")) == outputs(entry, model)


@each()
def test_nothing_that_the_caller_holds_changes(entry):
    (features, labels), rows = table(entry), queries(entry)
    keywords = {"origins": np.arange(90) // 2, **({"weights": 1.0 + labels} if entry.weights else {})}
    before = pickle.dumps([entry.learner, features, labels, keywords, rows])
    train(entry, features, labels, **keywords).apply_many(rows)
    assert pickle.dumps([entry.learner, features, labels, keywords, rows]) == before


@each()
def test_a_model_owes_nothing_to_arrays_or_later_training(entry):
    features, labels = table(entry)
    model = train(entry, features, labels, normalisedlabels=True)
    features[:], labels[:] = 0, 0
    assert train(entry, *table(entry, seed=2)) is not model
    model.apply_many(queries(entry))[:] = 0
    assert outputs(entry, model) == expected(entry)


@each()
def test_apply_agrees_with_apply_many(entry):
    model, rows = model_of(entry), queries(entry)
    assert isinstance(model.apply_many(rows), np.ndarray)
    assert_close(entry, plain(map(model.apply, rows)), expected(entry), 1e-9)
    assert_close(entry, plain(map(model.apply, rows.tolist())), expected(entry), 1e-9)


@each()
def test_no_rows_in_gives_no_rows_out(entry):
    assert len(model_of(entry).apply_many([])) == len(model_of(entry).apply_many(queries(entry)[:0])) == 0


@each(classifies)
def test_classifiers_learn_and_can_be_cross_validated(entry):
    cmatrix, names = milk.nfoldcrossvalidation(*table(entry), nfolds=3, learner=entry.learner)
    assert cmatrix.trace() / cmatrix.sum() > 1 / len(names) + 0.2


@each(classifies)
def test_classifiers_work_inside_wrappers(entry):
    features, labels = table(replace(entry, binary=False))
    for wrapped in one_against_one(entry.learner), ctransforms(one_against_rest(entry.learner)):
        assert np.mean(wrapped.train(features, labels).apply_many(features) == labels) > 0.6


@each(lambda entry: entry.gives == "labels")
def test_the_label_is_the_most_probable_class(entry):
    model = model_of(entry)
    assert model.classes.tolist() == ([0, 1] if entry.binary else [0, 1, 2])
    if hasattr(model, "probabilities"):
        probabilities = model.probabilities(queries(entry))
        assert probabilities.min() >= 0
        assert_allclose(probabilities.sum(axis=1), 1)
        assert probabilities.argmax(axis=1).tolist() == expected(entry)
        assert model.probabilities([]).shape == (0, len(model.classes))


@each(supervised)
@pytest.mark.parametrize(
    "names",
    [["ant", "bee", "cow"], [-7, 3, 2**40], [-0.5, 0.25, 9.0], [("a", 1), ("a", 2), ("b", 0)], [False, True]],
    ids=lambda names: type(names[0]).__name__,
)
def test_results_come_back_in_the_callers_labels(entry, names):
    entry = replace(entry, binary=entry.binary or len(names) == 2)
    (features, codes), rows = table(entry), queries(entry)
    model = train(entry, features, [names[code] for code in codes])
    if entry.gives == "labels":
        assert model.apply_many(rows).tolist() == [names[code] for code in expected(entry)]
        assert type(model.apply(rows[0])) is type(names[0])
    elif entry.gives == "sets":
        assert model.apply_many(rows).tolist() == [[names[code] for code in chosen] for chosen in expected(entry)]
    else:
        assert outputs(entry, model) == expected(entry)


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


@each(lambda entry: supervised(entry) and entry.weights)
def test_a_row_of_weight_zero_is_as_good_as_absent(entry):
    features, labels = table(entry)
    weights = np.arange(90.0) % 4
    kept = weights > 0
    without = train(entry, features[kept], labels[kept], weights=weights[kept])
    assert outputs(entry, train(entry, features, labels, weights=weights)) == outputs(entry, without)


@each(lambda entry: entry.gives != "features" and entry.weights)
def test_a_heavier_class_is_favoured(entry):
    entry = replace(entry, binary=True)
    (features, labels), rows = table(entry), table(entry, seed=1, rows=400)[0]

    def lean_to_one(heavy):
        model = train(entry, features, labels, weights=np.where(labels == heavy, 1, 0.03))
        return np.mean([1 in x if entry.gives == "sets" else x for x in model.apply_many(rows)])

    assert lean_to_one(heavy=1) > lean_to_one(heavy=0)


@each(lambda entry: not entry.weights)
def test_weights_are_never_dropped(entry):
    with pytest.raises(ValueError, match="weights"):
        train(entry, *table(entry), weights=np.arange(1, 91))


@each()
def test_one_thread_and_two_give_the_same_bits(entry, on_threads):
    features, labels = table(entry, rows=300)

    def state():
        model = train(entry, features, labels)
        return plain(model.apply_many(features)), pickle.dumps(model)

    assert on_threads(1, state) == on_threads(2, state)


def with_cell(features, value):
    spoilt = features.astype(object if isinstance(value, str) else float)
    spoilt[17, ..., 3] = value
    return spoilt


@each()
def test_bad_features_are_refused(entry):
    features, labels = table(entry)
    faults = [("no rows|empty", features[:0]), ("text", with_cell(features, "n/a"))]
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
def test_bad_labels_weights_and_origins_are_refused(entry):
    features, labels = table(entry)
    faults = [
        ("labels has length 89", labels[1:], {}),
        ("missing", [None, *labels[1:]], {}),
        ("missing", [np.nan, *labels[1:]], {}),
        ("mixed", ["one", *labels[1:].tolist()], {}),
        ("negative", labels, {"weights": labels - 1}),
        ("all zero", labels, {"weights": 0 * labels}),
        ("weights has length 2", labels, {"weights": [1, 2]}),
        ("origins has length 2", labels, {"origins": [1, 2]}),
        ("colour", labels, {"colour": "red"}),
    ]
    faults += [] if entry.gives == "sets" else [("one class", 0 * labels, {}), ("continuous", np.arange(90) / 7, {})]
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
def test_an_unknown_option_is_refused(entry):
    with pytest.raises(ValueError, match="colour"):
        copy.deepcopy(entry.learner).set_option("colour", "red")
