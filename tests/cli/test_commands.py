import csv
import io
import json
from pathlib import Path

import pytest

import milk
from milk import cli

PENGUINS = milk.datasets.path("penguins")
QUICK = ["--target", "species", "--learner", "forest"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, and give its standard output and error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            cli.run([str(each) for each in arguments])
        streams = capsys.readouterr()
        assert ended.value.code == status, streams.err
        return streams

    return call


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_demo(run):
    assert "beats the baseline" in run("demo").out
    assert "Confusion matrix" in Path("milk-report.html").read_text(encoding="utf-8")


def test_evaluate_prints_only_json_and_writes_its_files(run):
    options = ["--ignore", "sex", "--ignore", "island", "--category", "year", "--folds", 3, "--seed", 5]
    found = json.loads(run("evaluate", PENGUINS, *QUICK, *options, "--json", "--predictions", "p.csv").out)
    report = milk.evaluate(
        PENGUINS, "species", learner="forest", ignore=["sex", "island"], category="year", nfolds=3, R=5
    )
    assert found == report.to_dict()
    rows = rows_of(Path("p.csv").read_text())
    assert sum(row["species"] == row["prediction"] for row in rows) / 344 == found["accuracy"]


def test_train_then_predict(run):
    run("train", PENGUINS, *QUICK, "-o", "m.milk")
    Path("new.csv").write_text(PENGUINS.read_text().replace("Torgersen", "=Atlantis", 1))
    printed = run("predict", "m.milk", "new.csv")
    assert "not seen in training: '=Atlantis'" in printed.err
    rows, original = rows_of(printed.out), rows_of(PENGUINS.read_text())
    assert list(rows[0]) == [*original[0], "prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    assert rows[0]["island"] == "'=Atlantis"
    assert [row["bill_length_mm"] for row in rows] == [row["bill_length_mm"] for row in original]
    assert sum(row["species"] == row["prediction"] for row in rows) > 340
    assert run("predict", "m.milk", "new.csv", "-o", "out.csv").out == ""
    assert Path("out.csv").read_text() == printed.out


def test_cluster(run):
    assert "3 clusters" in run("cluster", PENGUINS, "--k", 3, "-o", "c.csv", "--report", "c.html").out
    assert {row["cluster"] for row in rows_of(Path("c.csv").read_text())} == {"0", "1", "2"}
    assert "Profiles" in Path("c.html").read_text(encoding="utf-8")


def test_a_saved_clustering_is_applied_by_predict(run):
    run("cluster", PENGUINS, "--k", 3, "-o", "c.csv", "--save", "c.milk")
    assert run("predict", "c.milk", PENGUINS) == (Path("c.csv").read_text(), "")
    assert "--explain cannot apply" in run("predict", "c.milk", PENGUINS, "--explain", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "absent.csv", *QUICK], "absent.csv does not exist"),
        (["evaluate", ".", *QUICK], "error: "),
        (["evaluate", "t.csv", "--target", "speceis"], "Did you mean 'species'"),
        (["evaluate", "t.csv", *QUICK, "--decimal", "x"], "decimal must be one of"),
        (["evaluate", "t.csv", *QUICK, "--predictions", "t.csv"], "would overwrite the input"),
        (["evaluate", "t.csv", *QUICK, "--predictions", "o", "--report", "o"], "Give each its own name"),
        (["evaluate", "absent.csv", *QUICK, "--report", "no/r.html"], "its folder does not exist"),
        (["train", "t.csv", *QUICK, "-o", "t.csv"], "would overwrite the input"),
        (["predict", "t.csv", "t.csv"], "not a milk model"),
        (["evaluate", "t.csv"], "--target"),
    ],
)
def test_bad_input_exits_with_2_and_changes_nothing(run, arguments, message):
    Path("t.csv").write_bytes(PENGUINS.read_bytes())
    printed = run(*arguments, status=2)
    assert message in printed.err
    assert printed.out == ""
    assert [path.read_bytes() for path in Path().iterdir()] == [PENGUINS.read_bytes()]


def test_predict_refuses_a_truncated_model_and_a_model_of_arrays(run):
    milk.save(milk.supervised.tree_learner().train([0, 1], [0, 1]), "m.milk")
    assert "model of arrays" in run("predict", "m.milk", PENGUINS, status=2).err
    Path("m.milk").write_bytes(Path("m.milk").read_bytes()[:-30])
    assert "truncated" in run("predict", "m.milk", PENGUINS, status=2).err


def test_a_number_is_evaluated_trained_predicted_and_scored(run):
    options = ["--target", "body_mass_g", "--learner", "linear"]
    found = json.loads(run("evaluate", PENGUINS, *options, "--learner", "tree", "--folds", 3, "--json").out)
    assert (found["task"], found["r2"] > 0.8, len(found["comparison"])) == ("regression", True, 2)
    run("train", PENGUINS, *options, "-o", "m.milk")
    wide, narrow = (rows_of(run("predict", "m.milk", PENGUINS, *level).out)[0] for level in ([], ["--level", 0.5]))
    assert float(wide["low"]) < float(narrow["low"]) < float(narrow["prediction"]) < float(wide["high"])
    assert run("score", "m.milk", PENGUINS, "--report", "r.html").out.startswith("The model beats the baseline")
    assert "Residuals" in Path("r.html").read_text(encoding="utf-8")


def test_the_options_of_the_split_and_the_threshold_reach_the_model(run):
    options = ["--target", "sex", "--learner", "linear", "--groups", "island", "--positive", "male", "--recall", 0.99]
    run("train", PENGUINS, *options, "-o", "m.milk")
    found = json.loads(run("score", "m.milk", PENGUINS, "--json").out)
    assert (found["split"], found["positive"], found["threshold"] < 0.4) == ("groups", "male", True)
    assert "--level (level=) cannot apply" in run("predict", "m.milk", PENGUINS, "--level", 0.5, status=2).err
    assert json.loads(run("evaluate", PENGUINS, *QUICK, "--time", "year", "--json").out)["split"] == "time"


def test_info_describes_a_model(run):
    run("train", PENGUINS, *QUICK, "-o", "m.milk")
    facts, screen = json.loads(run("info", "m.milk", "--json").out), run("info", "m.milk").out
    assert (facts["version"], facts["split"], facts["rows"]) == (milk.__version__, "random", 344)
    assert facts["columns"]["island"] == "category"
    assert facts["held_out"]["accuracy"] > 0.95
    assert all(part in screen for part in [f"milk {milk.__version__}", "island", "'Biscoe'", "random", "accuracy 9"])


def test_info_keeps_names_short_and_harmless(run):
    rows = [f"{row % 24}:30,{'long ' * 40 if row % 2 else 'short'},{row % 3 + row / 100}" for row in range(60)]
    Path("t.csv").write_text("\n".join(["at,\x1b[2Jkind,y", *rows]))
    run("train", "t.csv", "--target", "y", "--learner", "linear", "--category", "\x1b[2Jkind", "-o", "m.milk")
    screen = run("info", "m.milk").out
    assert "time, such as 14:35" in screen
    assert "\x1b" not in screen
    assert screen.count("long") < 15


def test_info_describes_other_saved_things(run):
    saved = Path(__file__).parents[1] / "saved" / "version-2"
    assert "kept no record of its split" in run("info", saved.with_name("version-1") / "table.milk").out
    assert json.loads(run("info", saved / "clustering.milk", "--json").out)["rows"] == 18
    assert "Clusters  3" in run("info", saved / "clustering.milk").out
    assert "a model of arrays" in run("info", saved / "tree.milk", status=2).err


def test_predict_explains_with_names_that_stay_text_and_warns(run):
    Path("t.csv").write_text("=x,y\n" + "".join(f"{row + 0.5},{'ab'[row < 20]}\n" for row in range(60)))
    Path("cents.csv").write_text("=x\n" + "".join(f"{100 * row + 50.5}\n" for row in range(60)))
    run("train", "t.csv", "--target", "y", "--learner", "forest", "--shuffle", "-o", "m.milk")
    printed = run("predict", "m.milk", "t.csv", "--explain")
    assert {(row["reason_1"], float(row["contribution_1"]) > 0) for row in rows_of(printed.out)[:15]} == {("'=x", True)}
    assert printed.err == ""
    assert "warning: Column '=x' seems to be on another scale" in run("predict", "m.milk", "cents.csv").err
