"""What cannot fit under a cap on memory is refused before the work, with its size and the way round it."""

import subprocess
import sys
from pathlib import Path

import pytest

import milk

CALLS = {
    "pdist(tall[:20_000])": "blocks of rows",
    "plike(tall[:20_000])": "blocks of rows",
    "pca(tall)": "Ask for fewer",
    "pca(wide, n_components=1)": "fewer rows",
    "mds(tall, 100)": "Ask for fewer",
    "mds(np.eye(3), 10**9)": "Ask for fewer",
    "mds_dists(np.zeros((3, 3)), 10**9)": "Ask for fewer",
    "mds_dists(square, 2, distance='euclidean')": "mds on the features",
    "mds_dists(square, 1000)": "Ask for fewer",
    "affinity_propagation(square)": "Use a sample",
    "som(np.eye(3), (5000, 5000))": "smaller shape",
    "som(tall, (2, 2))": "some of the points",
    "putpoints(np.zeros((2, 2, 100)), tall)": "some of the points",
    "closest(tall.reshape(1000, -1, 100), tall[0])": "a few of its rows",
    "hals_nnmf(np.eye(3), 10_000)": "smaller r",
    "lee_seung(tall, 2)": "fewer rows",
    "sparse_nnmf(wide, 2, 0.5)": "fewer rows",
    "BIC(wide, np.zeros(100), wide[:1], 'full_covariance')": "one_variance",
    "zscore(tall)": "partial_fit",
    "center(wide, axis=1)": "partial_fit",
    "milk.scale(tall)": "partial_fit",
    "milk.MinMaxScaler().fit(tall[:9]).transform(tall)": "partial_fit",
    "milk.train_test_split(tall)": "np.arange",
}

SCRIPT = """
import mmap, resource, sys
import numpy as np
import scipy.linalg
import milk
from milk.unsupervised import *

def mapped(rows, columns):
    return np.frombuffer(zeros, count=rows * columns).reshape(rows, columns)

zeros = mmap.mmap(-1, 8 * 10**8, mmap.MAP_PRIVATE)
tall, wide, square = mapped(10**6, 100), mapped(100, 10**6), mapped(10**4, 10**4)
square[0, 1] = square[1, 0] = 1
milk.utils.parallel.set_max_processors(1)
in_use = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29, resource.RLIM_INFINITY))
for call in sys.argv[1:]:
    try:
        print(type(eval(call)))
    except MemoryError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_each_function_refuses_what_cannot_fit():
    command = [sys.executable, "-c", SCRIPT, *CALLS]
    printed = subprocess.check_output(command, cwd=Path(milk.__file__).parents[1], text=True, timeout=300)
    answers = dict(zip(CALLS, printed.splitlines(), strict=True))
    unhelpful = {call: said for call, said in answers.items() if not ("iB, but only" in said and CALLS[call] in said)}
    assert unhelpful == {}
