"""What the command reads and writes, and that its advice works when it is followed."""

import gzip
import io
import re
import shlex
import sys
from pathlib import Path

import polars as pl
import pytest

import milk
from milk import cli

LEARN = ["--target", "y", "--learner", "tree"]
ADVICE = re.compile(r"(--[a-z-]+(?: (?:'[^']*'|[^\s(]+))?) \(\w+=")


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run the command in an empty folder, and give its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            cli.run([str(each) for each in arguments])
        return ended.value.code, *capfd.readouterr()

    return call


def table(cells, labels=("a", "b"), header="x,y\n", foot=""):
    rows = (f"{cells[row % len(cells)]},{labels[row % len(labels)]}\n" for row in range(24))
    return header + "".join(rows) + foot


@pytest.fixture
def model(run):
    Path("t.csv").write_text(table(["-18.4 C", "5.5 C"], ["+ve", "-ve"]))
    assert run("train", "t.csv", *LEARN, "-o", "m.milk")[0] == 0
    return "m.milk"


@pytest.mark.parametrize(
    "content",
    [
        table(['"1,234"', '"2,500"']),
        table(["850", "1.200"]),
        table(["03/04/2020", "05/06/2020"]),
        table(["24-01-15", "23-04-02", "24-05-30"]),
        table([1, 2, 3], ["EU", "NA", "APAC"]),
        table([1, 2], header="x,y\nkg,\n"),
        table([1, 2], foot="Total,a\n"),
        table([1, 2], foot="Source: us\n"),
    ],
    ids=range(8),
)
def test_each_option_that_an_error_offers_gets_past_it(run, content):
    Path("t.csv").write_text(content)
    status, _, error = run("train", "t.csv", *LEARN, "-o", "m.milk")
    assert status == 2
    assert ADVICE.findall(error)
    for option in ADVICE.findall(error):
        status, _, said = run("train", "t.csv", *LEARN, "-o", "m.milk", *shlex.split(option))
        assert status == 0, (option, said)


@pytest.mark.parametrize(
    ("content", "target", "remark"),
    [
        ("p,p,q\nr,s,t\nu,v,w\n" + "r,s,t\nu,v,w\n".replace("s", "z") * 9, "3", "duplicate column name"),
        ("1,2,3\n" + "4,7,0\n5,6,1\n" * 9, "3", "as the header"),
        (table([1.5, 2.5, 3.5, 4.5, 5.5], foot="1e20,a\n"), "y", "far beyond"),
        (table([1, 2, "5+", "5+"]).replace("5+", "3", 4), "y", "mixes numbers"),
        (table(["ZA", "NA", "US"]), "y", "as a code"),
        ("it's id,x,y\n" + "".join(f"{row},{row % 2},{row % 2}\n" for row in range(24)), "y", "Ignored column"),
    ],
    ids=range(6),
)
def test_following_a_remark_ends_it(run, content, target, remark):
    Path("t.csv").write_text(content)
    arguments = ["train", "t.csv", "--target", target, "--learner", "tree", "-o", "m.milk"]
    line = next(line for line in run(*arguments)[2].splitlines() if remark in line)
    status, _, said = run(*arguments, *shlex.split(re.search(r"(--.*) \(\w+=", line)[1]))
    assert status == 0
    assert remark not in said


def test_milk_reads_its_own_output_as_it_was(run, model):
    run("predict", model, "t.csv", "-o", "out.csv")
    run("predict", model, "t.csv", "-o", "out.parquet")
    assert "'-18.4 C,'+ve,'+ve" in Path("out.csv").read_text()
    assert pl.read_parquet("out.parquet").row(0)[:3] == ("-18.4 C", "+ve", "+ve")
    assert milk.read_table("out.csv").equals(milk.read_table("out.parquet"))
    assert milk.read_table("out.csv").row(0)[:3] == (-18.4, "+ve", "+ve")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_predictions_stream_from_standard_input(run, model, monkeypatch, pack, output):
    Path("new.csv").write_text(table(["-18.4 C", "5.5 C", "cold"]))
    whole = run("predict", model, "new.csv", "-o", output), Path(output).read_bytes()
    monkeypatch.setattr("milk.tables.read.sources._BLOCK", 30)
    assert run("predict", model, "-", "-o", output, stdin=pack(Path("new.csv").read_bytes())) == whole[0]
    read = pl.read_csv if output.endswith("csv") else pl.read_parquet
    assert read(output).equals(read(whole[1]))


def test_only_a_table_that_is_held_whole_has_a_limit(run, model, monkeypatch):
    monkeypatch.setattr("milk.tables.read.reading_options.MAX_BYTES", 100)
    monkeypatch.setattr("milk.tables.read.reading_options.MAX_CELLS", 10)
    assert run("predict", model, "t.csv")[1].count("\n") == 25
    assert "limit" in run("train", "-", *LEARN, "-o", model, stdin=Path("t.csv").read_bytes())[2]


@pytest.mark.parametrize("output", [[], ["-o", "out.csv"], ["-o", "out.parquet"]])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, ValueError])
def test_stopping_a_stream_leaves_no_output(run, model, monkeypatch, output, stop):
    batches, frame = [], milk.tables.TableModel._frame

    def failing(self, rows):
        batches.append(rows)
        if len(batches) == 3:
            raise stop
        return frame(self, rows)

    monkeypatch.setattr("milk.tables.read.sources._BLOCK", 30)
    monkeypatch.setattr(milk.tables.TableModel, "_frame", failing)
    status, printed, _ = run("predict", model, "t.csv", *output)
    assert (status != 0, printed, sorted(map(str, Path().iterdir()))) == (True, "", ["m.milk", "t.csv"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "t.csv", *LEARN, "-o", "test.csv"],
        ["evaluate", "t.csv", *LEARN, "--report", "test.csv"],
        ["predict", "m.milk", "t.csv", "-o", "other"],
    ],
)
def test_an_output_never_replaces_a_file_of_another_kind(run, model, arguments):
    Path("test.csv").write_text("a,b\n1,2\n")
    Path("other").write_bytes(Path(model).read_bytes())
    before = Path(arguments[-1]).read_bytes()
    status, _, error = run(*arguments)
    assert (status, Path(arguments[-1]).read_bytes()) == (2, before)
    assert "holds something other than" in error


def test_an_output_is_what_its_name_says(run, model):
    assert run("predict", model, "t.csv", "-o", "-")[1] == run("predict", model, "t.csv")[1] != ""
    assert "not as .xlsx" in run("predict", model, "t.csv", "-o", "out.xlsx")[2]
    assert sorted(map(str, Path().iterdir())) == ["m.milk", "t.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
def test_a_descriptor_that_appends_is_appended_to(run, model):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert run("predict", model, "t.csv", "-o", f"/dev/fd/{log.fileno()}")[0] == 0
    assert Path("log").read_text().startswith("earlier\nx,y,prediction")


def test_a_report_is_written_though_standard_output_is_closed(run, model, monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    monkeypatch.setattr(sys, "stdout", Closed())
    run("evaluate", "t.csv", *LEARN, "--folds", 2, "--report", "r.html")
    assert Path("r.html").stat().st_size


def test_a_report_prints_in_any_encoding(monkeypatch):
    report = milk.evaluate({"x": [1.5, 2.5] * 9, "y": ["é", "猫"] * 9}, "y", learner="tree", nfolds=2)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen := io.BytesIO(), "cp1252"))
    print(report, flush=True)
    assert {"é", r"\u732b"} <= set(screen.getvalue().decode("cp1252").split())
    assert rb"\u25" not in screen.getvalue()
