import gc
import pickle
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import milk
from milk.supervised import gridsearch, svm_simple
from milk.supervised.blend import blend_learner
from milk.supervised.boosting import gb_learner
from milk.supervised.classifier import ctransforms
from milk.supervised.featureselection import rank_corr, select_n_best
from milk.supervised.gridsearch import gridminimise
from milk.supervised.knn import kNN
from milk.supervised.multi import ecoc_learner, multi_tree_learner, one_against_one, one_against_rest
from milk.supervised.normalise import zscore_normalise
from milk.supervised.randomforest import rf_learner
from milk.supervised.svm import _solver, dot_kernel, polynomial_kernel, rbf_kernel, svm_raw, svm_to_binary
from milk.supervised.svm._trial import SvmTrial
from tests.learners import NearestMean, Rule
from tests.naive.svm import grid_errors

IRIS, SPECIES = milk.datasets.load("iris")
GRID = {"C": [8, 0.5, 2], "kernel": [rbf_kernel(0.3), rbf_kernel(10), polynomial_kernel(2)]}
TWO_KERNELS = {"kernel": [rbf_kernel(1e-3), rbf_kernel(4)]}


def noisy(seed, classes, rows=60):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % classes
    return rng.normal(size=(rows, 3)) + labels[:, None] / 2, labels


def assert_finds_the_best(make, features, labels, params, nfolds, **keywords):
    wanted = min(grid_errors(make, features, labels, params, nfolds, **keywords), key=lambda pair: round(pair[1], 9))
    found = gridminimise(make(), features, labels, params, None, nfolds, True, **keywords)
    assert found == (wanted[0], pytest.approx(wanted[1]))


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    classes=st.integers(2, 4),
    strategy=st.sampled_from([one_against_one, one_against_rest, ecoc_learner, multi_tree_learner]),
    class_weight=st.sampled_from([None, {0: 3}]),
    grouped=st.booleans(),
    weighted=st.booleans(),
)
def test_sharing_and_pruning_change_nothing(seed, classes, strategy, class_weight, grouped, weighted):
    def make(C=1, kernel=None):
        return strategy(svm_to_binary(svm_raw(kernel, C, 1e-8, class_weight=class_weight)))

    (features, labels), rng = noisy(seed, classes), np.random.default_rng(seed)
    origins, weights = rng.permutation(60) // 2 if grouped else None, rng.uniform(0.5, 2, 60) if weighted else None
    if class_weight is None:
        assert_finds_the_best(make, features, labels, GRID, 5, origins=origins, weights=weights)
    else:  # class weights are row weights by another name, in the loss too
        by_class = gridminimise(make(), features, labels, GRID, None, 5, True, origins=origins, weights=weights)
        by_row = np.where(labels == 0, 3, 1) * (1 if weights is None else weights)
        plain = strategy(svm_raw(eps=1e-8))
        assert by_class == gridminimise(plain, features, labels, GRID, None, 5, True, origins=origins, weights=by_row)


@pytest.mark.parametrize(("seed", "classes", "scaled"), [(0, 2, False), (1, 2, True), (2, 4, False), (3, 3, True)])
def test_screening_keeps_the_winner(seed, classes, scaled):
    def make(C=1, kernel=None):
        svm = one_against_one(svm_raw(kernel, C, 1e-5))
        return ctransforms(zscore_normalise(), svm) if scaled else svm

    params = {"C": [4, 1, 0.25], "kernel": [rbf_kernel(sigma) for sigma in (0.01, 1, 4, 16)]}
    assert_finds_the_best(make, *noisy(seed, classes, 420), params, 5)


def test_a_search_frees_its_gram_matrices_without_waiting_for_the_collector():
    gc.collect()
    gc.disable()
    try:
        gridminimise(ctransforms(zscore_normalise(), svm_simple(1, dot_kernel())), IRIS, SPECIES, {"C": [1, 2, 4]})
        assert not [each for each in gc.get_objects() if type(each) is SvmTrial]
    finally:
        gc.enable()


def test_tables_too_large_for_a_gram_matrix_give_the_same(monkeypatch):
    monkeypatch.setattr(_solver, "GRAM_BYTES", 0)
    assert_finds_the_best(lambda C=1, kernel=None: one_against_one(svm_raw(kernel, C, 1e-8)), *noisy(0, 3), GRID, 3)


def test_a_pipelines_steps_are_fitted_inside_the_folds():
    def make(n=1, C=1):
        return ctransforms(
            zscore_normalise(), select_n_best(n, rank_corr), one_against_one(svm_raw(dot_kernel(), C, 1e-8))
        )

    features, labels = noisy(1, 3)
    features = np.c_[features, np.random.default_rng(2).normal(size=(60, 200))]
    assert_finds_the_best(make, features, labels, {"n": [1, 5, 20], "C": [0.01, 1]}, 4)


def test_a_users_learner_is_tuned_by_its_attributes():
    learner = NearestMean()
    assert gridminimise(learner, IRIS, SPECIES, {"columns": [1, 4]}) == [("columns", 4)]
    assert learner.columns is None


def test_nfolds_is_honoured_and_origins_stay_whole():
    calls = []

    class Spy(Rule):
        def train(self, features, labels, origins):
            calls.append(origins)
            return self

    gridminimise(Spy(lambda row: 0), IRIS, SPECIES, {"calls": [[]]}, nfolds=3, origins=np.arange(150) // 5)
    assert len(calls) == 3
    assert all((np.unique(origins, return_counts=True)[1] == 5).all() for origins in calls)


def test_the_inner_search_is_not_fooled_by_patients(rng):
    patients = np.arange(240) // 4
    scans, labels = rng.normal(size=(60, 5))[patients] + rng.normal(size=(240, 5)) / 100, patients % 2
    search = gridsearch(svm_simple(10, rbf_kernel(1)), params={"C": [1, 10]}, annotate=True)
    assert search.train(scans, labels).value == 0
    assert search.train(scans, labels, origins=patients).value > 0.33 * 240


@pytest.mark.parametrize(
    "measure",
    [
        None,
        milk.accuracy_score,
        milk.measures.zero_one_loss,
        metrics.accuracy_score,
        metrics.zero_one_loss,
        metrics.adjusted_rand_score,
        metrics.matthews_corrcoef,
    ],
)
def test_losses_and_scores_both_pick_the_most_accurate(measure):
    model = gridsearch(svm_raw(), measure, params=TWO_KERNELS, annotate=True).train(IRIS[50:], SPECIES[50:])
    assert model.arguments == [("kernel", TWO_KERNELS["kernel"][1])]


@pytest.mark.parametrize("measure", [milk.accuracy_score, metrics.accuracy_score, metrics.zero_one_loss])
def test_measures_that_count_errors_are_raced_to_the_same_answer(measure):
    def disguised(labels, predictions):
        return measure(labels, predictions)

    learner, (features, labels) = one_against_one(svm_raw(eps=1e-8)), noisy(0, 3)
    raced, plain = (gridminimise(learner, features, labels, GRID, each, 5, True) for each in (measure, disguised))
    assert raced == plain


def test_the_value_is_the_measure_of_all_held_out_predictions():
    learner = svm_simple(1, rbf_kernel(4))
    model = gridsearch(learner, metrics.balanced_accuracy_score, params=TWO_KERNELS, annotate=True).train(IRIS, SPECIES)
    predictions = milk.nfoldcrossvalidation(IRIS, SPECIES, learner=learner, return_predictions=True)[2]
    assert model.value == metrics.balanced_accuracy_score(SPECIES, predictions)


@pytest.mark.parametrize("measure", [None, lambda labels, predictions: 1])
def test_ties_go_to_the_first_in_grid_order(measure):
    features, labels = np.r_[0:10, 100:110], np.arange(20) // 10
    assert gridminimise(svm_raw(dot_kernel()), features, labels, {"C": [5, 1, 3, 9]}, measure) == [("C", 5)]


def test_a_class_of_one_row_does_not_stop_the_search():
    model = gridsearch(svm_simple(1, dot_kernel()), params={"C": [1, 10]}, annotate=True).train(
        [0, 1, 2, 9], list("aaab")
    )
    assert (model.value, model.apply([8])) == (1, "b")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"params": {"gamma": [1]}}, ValueError, "no option 'gamma'"),
        ({"params": {"C": []}}, ValueError, "is empty"),
        ({"params": {"C": 1}}, TypeError, "must be a list of values"),
        ({"params": {"C": [1, -1]}}, ValueError, "C must be greater than 0"),
        ({"params": [("C", [1])]}, TypeError, "params must map"),
        ({"nfolds": 1}, ValueError, "nfolds must be at least 2"),
        ({"measure": "accuracy"}, TypeError, "measure must be a function"),
        ({"measure": metrics.confusion_matrix}, TypeError, "measure must give a number"),
        ({"measure": lambda labels, predictions: np.nan}, ValueError, "NaN for every setting"),
    ],
)
def test_bad_searches_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        gridsearch(svm_simple(1, dot_kernel()), **options).train(IRIS, SPECIES)


def test_weights_that_a_measure_cannot_honour_are_refused():
    with pytest.raises(ValueError, match="measure cannot honour weights"):
        gridminimise(svm_simple(1, dot_kernel()), IRIS, SPECIES, {}, lambda a, b: 0, weights=np.arange(1, 151))


def test_class_weights_reach_the_measure_or_are_refused():
    learner, table = svm_raw(dot_kernel(), class_weight={1: 5}), (IRIS[50:, :2], SPECIES[50:])
    with pytest.raises(ValueError, match="measure cannot honour weights, or class_weight"):
        gridminimise(learner, *table, {}, lambda a, b: 0)
    by_measure, by_default = (
        gridminimise(learner, *table, {}, each, 3, True) for each in (milk.measures.zero_one_loss, None)
    )
    assert by_measure == by_default


@pytest.mark.parametrize(
    ("base", "params"),
    [
        (one_against_one(kNN()), {"base": [rf_learner(1)]}),
        (ctransforms(kNN()), {"transforms": [[rf_learner(1)]]}),
        (rf_learner(1, R=0), {"R": [None]}),
        (gridsearch(rf_learner(1, R=0), nfolds=2), {"params": [{"R": [None]}]}),
    ],
    ids=["learner", "list", "R", "nested"],
)
def test_seeds_that_params_lack_are_drawn_before_the_folds_start(base, params):
    class Meddling(Executor):
        """As threads may, it changes the global state between one fold and the next."""

        def submit(self, task, item):
            np.random.seed(None)
            future = Future()
            future.set_result(pickle.loads(pickle.dumps(task))(pickle.loads(pickle.dumps(item))))
            return future

    def predictions(seed, executor=None):
        np.random.seed(seed)
        return milk.nfoldcrossvalidation(*table, 3, search, return_predictions=True, executor=executor)[2].tolist()

    search, table, before = gridsearch(base, nfolds=2, params=params), noisy(0, 3), repr(params)
    assert predictions(0) == predictions(0, Meddling()) != predictions(1)
    assert repr(params) == before


def test_learners_in_one_setting_get_different_seeds():
    search = gridsearch(blend_learner(kNN()), nfolds=2, params={"learners": [[rf_learner(3), rf_learner(3)]]})
    first, second = search.train(IRIS, SPECIES).models
    assert first.values.tolist() != second.values.tolist()


def test_a_search_with_nothing_to_seed_leaves_the_global_generator_alone():
    np.random.seed(1)
    gridsearch(kNN(), nfolds=2**70, params={"k": [1, 3]}).train(IRIS, SPECIES)
    assert np.random.random() == np.random.RandomState(1).random()


def f1_by_hand(labels, predictions):
    hits = int(np.sum((labels == 2) & (predictions == 2)))
    precision, recall = hits / int(np.sum(predictions == 2)), hits / int(np.sum(labels == 2))
    return 2 * precision * recall / (precision + recall)


def odds_of_being_right(labels, predictions):
    return np.inf if (labels == predictions).all() else np.sum(labels == predictions) / np.sum(labels != predictions)


@pytest.mark.parametrize("measure", [f1_by_hand, odds_of_being_right])
def test_scores_that_break_down_at_the_extremes_are_still_maximised(measure):
    rules = {"apply": [lambda row: 1 + (row[1] > 2.9), lambda row: 1 + (row[3] > 1.7)]}
    assert gridminimise(Rule(None), IRIS[50:], SPECIES[50:], rules, measure) == [("apply", rules["apply"][1])]


@pytest.mark.parametrize(
    "params",
    [{"kernel": [lambda a, b: 0, dot_kernel()]}, {"base": [NearestMean(1), svm_raw(dot_kernel())]}],
    ids=["kernels", "learners"],
)
def test_settings_may_read_their_features_differently(params):
    [(name, values)] = params.items()
    assert gridminimise(svm_simple(1, None), IRIS[::3].tolist(), SPECIES[::3], params) == [(name, values[1])]


def test_params_set_as_an_attribute_are_checked_in_cross_validation():
    search = gridsearch(svm_simple(1, dot_kernel()))
    search.params = {"C": 1}
    with pytest.raises(TypeError, match="must be a list of values"):
        milk.nfoldcrossvalidation(IRIS, SPECIES, learner=search)


@pytest.mark.parametrize("wrap", [lambda learner: learner, lambda learner: ctransforms(Rule(int), learner)])
def test_a_users_model_may_predict_a_class_that_its_fold_lacked(wrap):
    labels = [0, 0, 0, 1, 1, 1, 2]
    with pytest.warns(UserWarning, match="too few rows"):
        assert milk.nfoldcrossvalidation(labels, labels, 2, wrap(Rule(int)))[0].trace() == 7


def test_each_setting_reads_the_columns_in_its_own_way(rng):
    codes = rng.integers(40, size=600)
    features, labels, stumps = codes[:, None], codes % 2, gb_learner(3, 1.0, 1)
    model = gridsearch(stumps, None, 3, {"categorical": [None, [0]]}, annotate=True).train(features, labels)
    assert model.arguments == [("categorical", [0])]
    for bases in [stumps, kNN(3)], [kNN(3), stumps]:
        model = gridsearch(one_against_one(stumps), None, 3, {"base": bases}, annotate=True).train(features, labels)
        assert isinstance(model.arguments[0][1], kNN)
