import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import milk
from milk import pdist
from milk.tables import cluster
from milk.tables.clusters.choosing import silhouette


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
    assert ("the 40 columns that differ most" in found.to_html()) == (columns > 40)


def test_one_odd_row_among_many_equal_ones_is_found():
    assert cluster({"x": np.append(np.full(50_000, 0.5), 1.5)}, 2).sizes == [50_000, 1]


@pytest.mark.parametrize("R", range(3))
def test_the_silhouette_is_that_of_the_final_clusters_even_if_the_sample_missed_one(R):
    found = cluster({"x": np.append(np.full(20_000, 0.5), 1e6)}, 2, R=R)
    assert found.sizes == [20_000, 1]
    assert found.silhouette > 0.99


@pytest.fixture
def blobs(rng):
    """Three blobs, in order of size, each of which differs from another in one column only."""
    blob = np.repeat([0, 1, 2], [60, 50, 40])
    x, y = (np.array([[0, 0], [0, 9], [9, 0]])[blob] + rng.normal(0, 0.7, (150, 2))).T
    return blob, {"x": x, "y": 1000 * y}


@pytest.mark.parametrize("wild", [1e20, -3.4e38, -999, 60])
def test_one_wild_cell_moves_no_other_row(blobs, wild):
    blob, table = blobs
    table["x"][0] = wild
    assert cluster(table).assignments[1:].tolist() == blob[1:].tolist()


def test_a_small_cluster_far_away_is_not_taken_for_wild_cells(rng):
    assert cluster({"x": np.append(rng.normal(size=3000), rng.normal(500, 1, 15))}, 3).sizes[-1] == 15


@pytest.mark.parametrize(("no", "yes", "word"), [(0, 1, "yes"), ("No", "Yes", "Yes"), (False, True, "true")])
def test_a_column_of_yes_and_no_shows_its_shares(blobs, no, yes, word):
    blob, table = blobs
    member = (blob == 1) | (np.arange(150) < 6)
    found = cluster(table | {"z": table["x"] + 1, "w": table["y"] + 1, "member": np.where(member, yes, no)}, 3)
    assert [cell.casefold() for cell in found.profiles["member"]] == [f"{n}% {word.lower()}" for n in (10, 100, 0)]
    assert found.overall["member"].startswith("37% ")
    assert found.overall["member"] in found.to_html()


def test_ticks_blanks_and_a_third_answer_show_in_the_profiles(blobs):
    blob, table = blobs
    columns = {
        "ticked": np.where((blob == 1) | (np.arange(150) < 6), "x", None),
        "answer": np.where(blob == 2, "Yes", np.where(np.arange(150) < 15, "unknown", "No")),
        "pay": np.where(np.arange(150) > 29, 5.5, np.nan) + (blob == 1),
        "fee": np.where((blob > 0) | (np.arange(150) < 15), 2.5 + (blob == 1), np.nan),
    }
    found = cluster(table | {name: column.tolist() for name, column in columns.items()}, 3)
    assert found.profiles["ticked"] == ["10% x", "100% x", "0% x"]
    assert found.profiles["answer"] == ["0% Yes", "0% Yes", "100% Yes"]
    assert found.profiles["pay"] == ["5.5", "6.5", "5.5"]
    assert found.profiles["fee"] == ["2.5, 75% blank", "3.5", "2.5"]


def test_a_saved_clustering_puts_new_rows_in_its_clusters(blobs, tmp_path):
    blob, table = blobs
    found = cluster(table | {"side": np.where(blob == 2, "right", "left")}, save=tmp_path / "a.milk")
    milk.save(found, tmp_path / "b.milk")
    assert (tmp_path / "a.milk").read_bytes() == (tmp_path / "b.milk").read_bytes()
    model = milk.load(tmp_path / "a.milk")
    assert model.apply_many(found.to_frame()).tolist() == found.assignments.tolist() == blob.tolist()
    assert model.apply({"Y": 9100, "side": "LEFT", "x": None}) == 1
    assert model.apply_many(found.to_frame()[:0]).tolist() == []
    with pytest.warns(UserWarning, match="Column 'y' seems to be on another scale"):
        model.apply_many(table | {"y": table["y"] / 1000, "side": ["left"] * 150})


def test_a_wide_clustering_gives_its_own_rows_their_clusters(rng):
    table = {f"x{i}": column for i, column in enumerate(rng.normal(size=(100, 20)))}
    found = cluster(table, 4)
    assert found.model.apply_many(table).tolist() == found.assignments.tolist()


def test_a_clustering_is_never_saved_over_its_table(file):
    path = file("x\n0.5\n1.5\n")
    with pytest.raises(ValueError, match="would overwrite the input"):
        cluster(path, save=path)


def test_free_text_is_left_out_and_a_date_is_one_column(blobs):
    _, table = blobs
    words = {"remark": [f"a few words about row {row}" for row in range(150)]}
    found = cluster(table | words | {"day": np.datetime64("2020-01-01") + 11 * np.arange(150)})
    assert found.columns == {"x": "number", "y": "number", "remark": "ignored", "day": "date"}
    assert set(found.profiles) == {"x", "y", "day"}
    with pytest.raises(ValueError, match=r"No column .* is left to cluster by"):
        cluster(words)


def test_times_are_shown_as_times():
    found = cluster({"opens": ["9:05", "9:05", "14:30", "14:30", "14:30"], "lap": ["59:30"] * 2 + ["3:07"] * 3}, 2)
    assert found.profiles == {"opens": ["14:30", "9:05"], "lap": ["3:07", "59:30"]}
