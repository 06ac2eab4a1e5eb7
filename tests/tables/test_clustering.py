import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

from milk import pdist
from milk.tables import cluster
from milk.tables.report.clustering import silhouette


def test_finds_the_number_of_blobs_and_describes_them(rng):
    blob = np.repeat([0, 1, 2, 3], [20, 50, 30, 40])
    cells = np.array([[0, 0], [0, 9], [9, 0], [9, 9]])[blob] + rng.normal(0, 0.5, (140, 2))
    side = np.where(blob < 2, "left", "right")
    found = cluster({"id": range(140), "x": cells[:, 0], "y": 1000 * cells[:, 1], "side": side})
    assert found.sizes == [50, 40, 30, 20]
    assert adjusted_rand_score(blob, found.assignments) == 1
    assert found.profiles["side"] == ["left (100%)", "right (100%)", "right (100%)", "left (100%)"]
    assert found.columns["id"] == "ignored"
    assert found.to_frame().columns == ["id", "x", "y", "side", "cluster"]


def test_noise_is_called_weak(rng):
    assert not cluster({name: rng.normal(size=200) for name in "abcdefgh"}, 3).has_structure


def test_silhouette_is_scikit_learns(rng):
    points, assignments = rng.normal(size=(50, 3)), np.append(rng.integers(3, size=49), 7)
    assert silhouette(np.sqrt(pdist(points)), assignments) == pytest.approx(silhouette_score(points, assignments))


def test_tiny_tables():
    assert "<svg" in cluster({"x": [0.5, 1.5]}).to_html()
    assert "<svg" in cluster({"x": [0.5]}, 1).to_html()
    with pytest.raises(ValueError, match="too few different rows, 2, for 3 clusters"):
        cluster({"x": [0.5, 0.5, 1.5, 1.5]}, 3)


@pytest.mark.parametrize(("rows", "columns"), [(30, 200), (30_000, 3)])
def test_wide_and_long_tables(rng, rows, columns):
    blob = np.arange(rows) % 3
    cells = rng.normal(size=(columns, rows)) + 12 * (blob == np.arange(columns)[:, None] % 3)
    found = cluster({"noise": rng.normal(size=rows)} | {f"x{i}": column for i, column in enumerate(cells)})
    assert adjusted_rand_score(blob, found.assignments) == 1
    assert list(found.profiles)[-1] == "noise"
    assert "<svg" in found.to_html()


def test_one_odd_row_among_many_equal_ones_is_found():
    assert cluster({"x": np.append(np.full(50_000, 0.5), 1.5)}, 2).sizes == [50_000, 1]


@pytest.mark.parametrize("R", range(3))
def test_the_silhouette_is_that_of_the_final_clusters_even_if_the_search_missed_one(rng, R):
    found = cluster({"x": np.append(rng.normal(size=20_000), 1e6)}, 2, R=R)
    assert found.sizes == [20_000, 1]
    assert found.silhouette > 0.99
