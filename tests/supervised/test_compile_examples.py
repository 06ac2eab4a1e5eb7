import pickle

import pytest

import milk
from milk._core.data import TrainingSet
from milk._core.targets import Numbers
from milk.supervised._auto.compile_examples import examples_of


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_examples_that_workers_are_sent_run(classes):
    """A worker hides its errors, so a broken example would only make the first run slow."""
    features, labels = milk.datasets.load("wine")
    data = TrainingSet.read(features, labels % classes) if classes else TrainingSet(features, Numbers(features[:, 0]))
    families, ran = milk.autolearner()._families(data), []
    for example in pickle.loads(pickle.dumps(examples_of(families, data))):
        example()
        ran.append(example.args)
    assert ran == [(family, classes) for family in families]
