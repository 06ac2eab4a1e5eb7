"""What earlier releases saved still loads, and gives the answers that it gave then."""

import json
import pickle
import re
import zipfile

import numpy as np
import pytest

import milk
import milk.ext.sklearn
from milk._core.learner import Learner
from milk._core.record import FORMAT_VERSION, KINDS
from tests.saved.specimens import FOLDER, SPECIMENS, answers

NEVER_SAVED = {"OneClassModel"}
HOLD_USERS_CODE = {
    "ForeignModel",
    "ForeignOutputs",
    "ForeignRegressor",
    "FunctionKernel",
    "EstimatorModel",
    "EstimatorRegressor",
    "EstimatorStep",
    "ProbabilisticEstimatorModel",
}
LOADERS = {".milk": milk.load, ".pickle": lambda path: pickle.loads(path.read_bytes())}


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_gives_the_same_answers(path, suffix):
    found = answers(LOADERS[suffix](path.with_suffix(suffix)), SPECIMENS[path.stem].queries)
    tolerance = 1e-7 if path.parent.name == "version-1" else SPECIMENS[path.stem].tolerance  # version 1 has no float32
    for method, expected in json.loads(path.read_text()).items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=tolerance, atol=1e-9)
        else:
            assert json.dumps(found[method].tolist()) == json.dumps(expected)


def test_every_kind_of_model_has_a_specimen():
    saved = set()
    current = [FOLDER / f"version-{FORMAT_VERSION}" / f"{name}.milk" for name in SPECIMENS]
    for path in {*current, *FOLDER.glob("*/*.milk")}:
        with zipfile.ZipFile(path) as archive:
            saved.update(re.findall(r'"kind": "(\w+)", "state"', archive.read("model.json").decode()))
    covered = {base.__name__ for name in saved for base in KINDS[name].__mro__}
    models = {name for name, kind in KINDS.items() if not issubclass(kind, Learner)}
    assert models - covered - NEVER_SAVED == HOLD_USERS_CODE, (
        "add to SPECIMENS, and run python -m tests.saved.specimens"
    )
