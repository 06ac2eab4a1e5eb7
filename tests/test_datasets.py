import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets

import milk


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_tables_are_the_published_ones(name):
    features, labels = milk.datasets.load(name)
    theirs = getattr(datasets, f"load_{name}")()
    assert_allclose(np.sort(features, axis=0), np.sort(theirs.data, axis=0), atol=1e-5)
    assert_array_equal(np.bincount(labels), np.bincount(theirs.target))


def test_penguins_keeps_its_text_and_blanks():
    penguins = pd.read_csv(milk.datasets.path("penguins"))
    assert penguins["species"].value_counts().to_dict() == {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68}
    assert penguins["sex"].isna().sum() == 11


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match="'iris', 'wine'"):
        milk.datasets.load("penguins")
