"""Each script in examples/ runs, finds what it says it does, and draws its picture."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import milk

SCRIPTS = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


def neighbours_share_a_cultivar(places, cultivars, **_):
    nearest = (milk.pdist(places) + np.diag(np.full(len(places), np.inf))).argmin(axis=1)
    return np.mean(cultivars[nearest] == cultivars) > 0.9


CLAIMS = {
    "colour_quantisation": lambda repainted, error, **_: len(np.unique(repainted[:, 0])) == 4 and error < 0.08,
    "decision_boundaries": lambda cmatrix, regions, **_: milk.accuracy_score(cmatrix) > 0.9 and regions.max() == 2,
    "lasso_path": lambda strongest, **_: strongest.tolist() == [0, 1, 2, 3, 4],
    "wine_map": neighbours_share_a_cultivar,
}


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_example(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script.name])
    plt.switch_backend("agg")
    names = runpy.run_path(str(script))
    plt.close("all")
    assert CLAIMS[script.stem](**names)
    assert plt.imread(f"{script.stem}.png").std() > 0.05
