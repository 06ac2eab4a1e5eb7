"""A jugfile, run by two real `jug execute` processes."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal

import milk
from milk.ext import jugparallel
from milk.supervised.randomforest import rf_learner
from milk.unsupervised import select_best_kmeans

JUGFILE = """
import pickle

import numpy as np
from jug import Task

import milk
from milk.ext.jugparallel import kmeans_select_best, nfoldcrossvalidation
from milk.supervised.randomforest import rf_learner


def keep(results):
    with open("results.pickle", "wb") as file:
        pickle.dump(results, file)


features, labels = milk.datasets.load("iris")
loaded = Task(milk.datasets.load, "iris")
Task(
    keep,
    [
        nfoldcrossvalidation(features, labels, 3, rf_learner(5), return_predictions=True),
        nfoldcrossvalidation(loaded[0], loaded[1], learner=rf_learner(5, R=1), origins=np.arange(150) % 4),
        kmeans_select_best(features, range(2, 5), repeats=2),
    ],
)
"""


def test_two_processes_share_the_tasks_and_give_the_local_results(tmp_path):
    features, labels = milk.datasets.load("iris")
    expected = [
        milk.nfoldcrossvalidation(features, labels, 3, rf_learner(5, R=0), return_predictions=True),
        milk.nfoldcrossvalidation(features, labels, learner=rf_learner(5, R=1), origins=np.arange(150) % 4),
        select_best_kmeans(features, range(2, 5), repeats=2, R=0),
    ]

    (tmp_path / "jugfile.py").write_text(JUGFILE)
    command = [sys.executable, "-c", "from jug.jug import main; main()", "execute", "--wait-cycle-time", "1"]
    environment = {**os.environ, "PYTHONPATH": str(Path(milk.__file__).parents[1])}
    processes = [subprocess.Popen(command, cwd=tmp_path, env=environment) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert_equal(pickle.loads((tmp_path / "results.pickle").read_bytes()), expected)


def test_an_unknown_keyword_is_refused_before_any_task_runs():
    with pytest.raises(TypeError, match="Did you mean 'origins'"):
        jugparallel.nfoldcrossvalidation([0, 1], [0, 1], origin=[0, 1])
    with pytest.raises(TypeError, match="'executor'"):
        jugparallel.kmeans_select_best([0, 1], [1], executor=None)
