"""Whole processes, against one that only imports `sklearn.svm`."""

import os
import subprocess
import sys
import tempfile

from benchmarks.harness import Case, benchmark

TRAIN = """
import milk, numpy as np
features = np.random.default_rng(0).normal(size=(400, 10))
milk.defaultclassifier().train(features, features[:, 0] + features[:, 1] ** 2 > 1)
"""


def python(*arguments, folder=None, **variables):
    environment = os.environ | variables
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True).returncode


def against_the_import(name, ours):
    peers = {"import sklearn.svm": lambda: python("-c", "import sklearn.svm")}
    return Case(name, ours, peers, lambda ours, theirs: ours == theirs == 0)


@benchmark("startup/import", target=2.5)
def importing(_):
    yield against_the_import("import milk", lambda: python("-c", "import milk"))
    yield against_the_import("milk --help", lambda: python("-m", "milk", "--help"))


@benchmark("startup/warm run", target=1)
def warm(_):
    yield against_the_import("default classifier, 400 rows", lambda: python("-c", TRAIN))


@benchmark("startup/first run", target=1 / 15)
def cold(_):
    def first_run(*arguments):
        with tempfile.TemporaryDirectory() as empty:
            return python(*arguments, folder=empty, NUMBA_CACHE_DIR=empty)

    yield against_the_import("default classifier, 400 rows", lambda: first_run("-c", TRAIN))
    yield against_the_import("milk demo", lambda: first_run("-m", "milk", "demo"))
