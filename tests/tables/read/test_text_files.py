"""A file as people save it reads like the clean one."""

import csv
import gzip
import re
from datetime import date

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import milk
from milk.tables.read.formats.rows import Dialect, RowParser
from tests.tables.read.samples import CLEAN, EXPECTED

SEMICOLONS = CLEAN.replace(",", ";")


def dates_like(spelling):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: format(date.fromisoformat(day[0]), spelling), CLEAN)


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1250", "1\xa0250"),
    "minus sign": CLEAN.replace("-39", "−39"),
    "brackets": CLEAN.replace("-39.25", "(39.25)"),
    "units": CLEAN.replace(".5,", ".5 kg,").replace(".25,", ".25 kg,").replace("8.0", "8.0kg"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ä", "a\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Survey of 2021\n\n" + CLEAN,
    "padded title": "Survey,,,\nBy,Ana,,\n,,,\n" + CLEAN,
    "headings over columns": "Where,What,,When\n" + CLEAN,
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "comments": "# by us, at home, in 2021, in haste\n# second try\n" + CLEAN,
    "files end to end": CLEAN.replace("3\n", "3\n\ufeffsite,mass,seen,count\n"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("3\n", "3\n\n,,,\n  \n") + ",,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "header again": CLEAN.replace("3\n", "3\nsite,mass,seen,count\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",2020-01-31", ', "2020-01-31"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "another case": CLEAN.replace("Lund,8", "lund,8"),
    "one date left as a serial": CLEAN.replace("2020-01-31", "43861"),
    "full stop": CLEAN.replace("Lund,8", "Lund.,8"),
    **{marker: CLEAN.replace(",,", f",{marker},") for marker in ["NA", "n/a", "#N/A", "NaN", "-", "#DIV/0!"]},
    **{form: dates_like(form) for form in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", '"%B %d, %Y"']},
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_reads_like_the_clean_file(file, content):
    assert_frame_equal(milk.read_table(file(content)), EXPECTED)


def test_names_that_polars_takes_for_patterns_and_an_unnamed_first_column(file):
    assert milk.read_table(file(",*,^a$\nr,1,x\ns,2,y\n"), category=["*"]).rows() == [("r", "1", "x"), ("s", "2", "y")]


def test_other_code_pages(file):
    path = file("город,b\nОмск,1\n".encode("cp1251"))
    assert "not Unicode" in milk.read_table(path, return_notes=True)[1][0]
    assert milk.read_table(path, encoding="cp1251").to_dicts() == [{"город": "Омск", "b": 1}]
    with pytest.raises(ValueError, match="cannot be decoded"):
        milk.read_table(path, encoding="utf-8")


@given(st.lists(st.lists(st.text('ab,;" \né', max_size=4), min_size=2, max_size=2), min_size=1, max_size=6))
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("fuzz") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["n", "p", "q"], *([0.5, *row] for row in rows)])
    expected = [[" ".join(cell.split()) for cell in row] for row in rows]
    found = milk.read_table(path, separator=",", category=["p", "q"]).select("p", "q").rows()
    assert [[" ".join((cell or "").split()) for cell in row] for row in found] == expected


@given(st.text('a1,;.\t"\n\r -/e\0', max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("fuzz") / "t.csv"
    path.write_bytes(text.encode())
    try:
        outcome = len(milk.read_table(path, return_notes=True)[0]) > 0
    except ValueError as error:
        outcome = bool(re.search(r"t\.csv|olumn", str(error)))
    assert outcome


def test_a_long_table_reads_like_a_short_one(file, on_threads):
    header, body = CLEAN.replace("Lund,8", "lund,8").split("\n", 1)
    long = on_threads(4, lambda: milk.read_table(file(f"{header}\n{body * 6000}")))
    assert_frame_equal(long, pl.concat([EXPECTED] * 6000))


@pytest.mark.parametrize("end", ["", "\n,\n"])
def test_an_empty_row_is_noted_whichever_way_the_file_is_parsed(file, end):
    frame, notes = milk.read_table(file("a,b,c\n1,2,3\n,,\n4,5,6\n" + end), return_notes=True)
    assert frame["a"].to_list() == [1, 4]
    assert "without any value (line 3" in notes[0]


@pytest.mark.parametrize("title", ["", "Survey\n"])
@pytest.mark.parametrize(("separator", "inner"), ["\t,", ";,", "|,", "\t;", "|;", "\t|"])
def test_a_commoner_separator_inside_a_cell_of_every_line(file, title, separator, inner):
    rows = [[f"{town}{inner} b{inner} c{inner} d", size] for town, size in zip("tuvw", "n123", strict=True)]
    frame = milk.read_table(file(title + "".join(separator.join(row) + "\n" for row in rows)))
    assert (frame.columns, frame["n"].to_list()) == (rows[0], [1, 2, 3])


@pytest.mark.parametrize(
    "content", ["a,b\nx;y,1\nu;v,2\n", 'a,b,"c;d"\nx,1,"x;y"\nu,2,"u;v"\n', "a,\tb\nx,\t1\nu,\t2\n"]
)
def test_a_rarer_separator_that_parts_no_fields(file, content):
    assert milk.read_table(file(content))["b"].to_list() == [1, 2]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["café", "thé"]),
        ("cp1252", ["niño", "año"]),
        ("cp1252", ["18 °C", "warm"]),
        ("cp1252", ["£", "à"]),
        ("cp1251", ["Омск", "Москва"]),
        ("cp932", ["イ", "ツ"]),
        ("gb2312", ["男", "女"]),
        ("big5", ["台北", "高雄"]),
        ("cp949", ["서울", "부산"]),
        ("utf-16-be", ["é", "ツ"]),
    ],
)
@pytest.mark.parametrize("rows", [4, 400])
def test_code_pages_are_found(file, encoding, words, rows):
    text = "site,mass\n" + "".join(f"{words[row % 2]},{row}.5\n" for row in range(rows))
    assert milk.read_table(file(text.encode(encoding)))["site"].to_list() == words * (rows // 2)


def test_text_that_was_guessed_at_never_merges_by_case(file):
    path = file("site,b\nÉté,1\nété,2\nYes,3\nyes,4\n".encode("cp1252"))
    assert milk.read_table(path)["site"].n_unique() == 3
    assert milk.read_table(path, encoding="cp1252")["site"].n_unique() == 2


@pytest.mark.parametrize(
    ("content", "names", "first"),
    [
        ("6,148,33.6,1\n1,85,26.6,0\n8,183,23.3,1\n", "1234", (6, 148, 33.6, 1)),
        ("5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n6,3,5,other\n", "1234", (5.1, 3.5, 1.4, "setosa")),
        ("39, State, ?, no\n50, State, 3, no\n38, Private, 4, yes\n", "1234", (39, "State", None, "no")),
        ("'a b','no','no'\n'c','no','yes'\n'a b','yes','no'\n", "123", ("a b", "no", "no")),
        ("AAT   0.49  0.29   cp\nACEA  0.07 10.40   cp\n  AC\t0.56  0.40   im \n", "1234", ("AAT", 0.49, 0.29, "cp")),
        ('a b\n"x y" 1.5\n"z" 2.5\n', "ab", ("x y", 1.5)),
        ('"a","b"\n"1",5,7\n"2",6,8\n', ["column 1", "a", "b"], (1, 5, 7)),
        ('"a" "b"\n"Fiat 128" 5 7\n"Volvo" 6 8\n', ["column 1", "a", "b"], ("Fiat 128", 5, 7)),
        ("Cell,Cell,Core\nx,y,x\n1,2,3\n4,5,6\n", ["Cell_x", "Cell_y", "Core_x"], (1, 2, 3)),
        ("Cell,,Core,\nx,y,x,y\n1,2,3,4\n4,5,6,7\n", ["Cell_x", "Cell_y", "Core_x", "Core_y"], (1, 2, 3, 4)),
        ("country,2019,2020\nPeru,4,7\nChad,3,1\n", ["country", "2019", "2020"], ("Peru", 4, 7)),
        ("0,1,2\n0.5,7,3\n1.5,2,4\n", "012", (0.5, 7, 3)),
        ("400.5,412,430,kind\n" + "0.5,7,3,a\n" * 4, ["400.5", "412", "430", "kind"], (0.5, 7, 3, "a")),
        ("7157,672,1956\n0.5,7,3\n1.5,2,4\n", ["7157", "672", "1956"], (0.5, 7, 3)),
        (
            "town,1990,1995,2005\nLund,900,1200,3000\nYstad,700,800,750\n",
            ["town", "1990", "1995", "2005"],
            ("Lund", 900, 1200, 3000),
        ),
        ("town,2020-01-01\nLund,1\nYstad,3\n", ["town", "2020-01-01"], ("Lund", 1)),
        ("25,0\n53,1\n31,0\n", "12", (25, 0)),
        ("9,8,7,6,5,3,1\n9,7,6,5,4,2,1\n", "1234567", (9, 8, 7, 6, 5, 3, 1)),
        ("5 kg,x\n6 kg,y\n7 kg,x\n", "12", (5, "x")),
        (",,x\n1,5,x\n2,4,y\n3,3,x\n", "123", (None, None, "x")),
        ("1 10:30 11:45\n7 09:15 12:00\n", "123", (1, 37_800, 42_300)),
        ("# by me\n# a b\n0.5 7\n1.5 2\n", "12", (0.5, 7)),
        ("#,town\nA,Lund\nB,Ystad\n", ["#", "town"], ("A", "Lund")),
        ("so glad I came,good\nnever again,bad\nloved it,good\n", "12", ("so glad I came", "good")),
        ("text,spam\nbuy now,spam\nhello,ham\n", ["text", "spam"], ("buy now", "spam")),
        ("male,town\nmale,Lund\nfemale,Lund\n", ["male", "town"], ("male", "Lund")),
        ("x^2,b\nx^3,1\n", ["x^2", "b"], ("x^3", 1)),
        ("PAR1,b\n1,2\n", ["PAR1", "b"], (1, 2)),
        ('a,b\n"' + "x" * 140_000 + '\n!",2\n', "ab", ("x" * 140_000 + "\n!", 2)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_layouts(file, content, names, first):
    frame = milk.read_table(file(content))
    assert (frame.columns, frame.row(0)) == (list(names), first)


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_blocks_of_any_size_read_alike(file, content, monkeypatch):
    if isinstance(content, str):
        content = content.replace("Lund,-39", '"Lund\n",-39').replace("Lund;-39", '"Lund\n";-39')
    whole, notes = milk.read_table(file(content), return_notes=True)
    monkeypatch.setattr("milk.tables.read.sources._BLOCK", 7)
    pieces, same_notes = milk.read_table(file(content), return_notes=True)
    assert_frame_equal(pieces, whole)
    assert same_notes == notes


CELLS = st.sampled_from(["a", "", "b c", '"d"', '"e,f"', '"g\nh"', '"i""j"', 'k"l', ' "m,"', '"', '"n"o', '"\n"', "\n"])


@given(st.lists(st.lists(CELLS, min_size=1, max_size=3).map(",".join), max_size=6).map("\n".join))
@example('a,","\n"')
@example('k"l,a\nk"l,a\n')
@example('a,"g\nh"\na,"g\n')
def test_polars_reads_a_block_as_the_csv_module_does_or_leaves_it_to_that(text):
    parser = RowParser(Dialect("t.csv", ",", '"', ()), ["p", "q"], False)
    if quick := parser._regular(text.encode(), 1):
        slow = parser._irregular(text.encode(), 1)
        rows = [tuple((cell or "").strip() or None for cell in row) for row in quick.cells.rows()]
        assert (rows, quick.places.tolist(), quick.end) == (slow.cells.rows(), slow.places.tolist(), slow.end)
