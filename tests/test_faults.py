"""The same answers, however a program spreads its work."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal

import milk
from milk.supervised.knn import kNN


def answers(_=None):
    """From calls that are large enough to use the pool."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 8))
    labels = (features[:, 0] + features[:, 1] ** 2 > 1).astype(int)
    return [
        milk.autolearner().train(features[:300], labels[:300]).probabilities(features),
        kNN(3).train(features, labels).apply_many(-features),
        *milk.kmeans(features, 20, R=0),
        *milk.pca(features),
    ]


def test_eight_threads_at_once_get_the_same_answers():
    with ThreadPoolExecutor(8) as threads:
        assert_equal(list(threads.map(answers, range(8))), [answers()] * 8)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def test_child_processes_get_the_same_answers(method):
    expected = answers()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as children:
        assert_equal(children.submit(answers).result(600), expected)


def test_the_run_that_compiles_gets_the_same_bits_as_later_ones(tmp_path):
    script = "import milk, numpy; print(milk.pca(numpy.random.default_rng(0).normal(size=(600, 8)))[1].tolist())"
    options = {"cwd": Path(milk.__file__).parents[1], "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    first, second = (subprocess.check_output([sys.executable, "-c", script], **options) for _ in range(2))
    assert first == second
