"""Users' text stays text."""

from html.parser import HTMLParser

import polars as pl
import pytest

import milk

HOSTILE = ["<script>alert(1)</script>", "=1+1", "[bold]x[/red]", "\x1b[2J", '"><img src=x>', "{{ 7*7 }}", ":smile:"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def hostile(rng):
    return {HOSTILE[0]: HOSTILE * 6, HOSTILE[4]: HOSTILE[::-1] * 6, HOSTILE[2]: rng.normal(size=42)}


@pytest.fixture
def report(hostile):
    return milk.evaluate(hostile, HOSTILE[0], learner="forest", nfolds=3)


def test_pages_hold_text_and_fetch_nothing(report, hostile):
    for html in [report.to_html(), report._repr_html_(), milk.tables.cluster(hostile, 7).to_html()]:
        page = Page(html)
        assert "<script" not in html
        assert not page.tags & {"img", "link"}
        assert not page.attributes & {"src", "href"}
        assert all(text in page.text for text in HOSTILE[:3])


def test_the_page_has_every_part_with_the_verdict_first(patients, tmp_path):
    milk.evaluate(patients, "outcome", learner="forest", nfolds=3, R=17).to_html(tmp_path / "r.html")
    text = Page((tmp_path / "r.html").read_text(encoding="utf-8")).text
    parts = [
        "beats the baseline",
        "Confusion",
        "ROC",
        "Calibration",
        "Importance",
        "mistakes",
        "Read as",
        "seed was 17",
    ]
    assert sorted(parts, key=text.index) == parts
    assert f"milk {milk.__version__}" in text


def test_a_page_never_replaces_its_table(patients, file):
    path = file(pl.DataFrame(patients).write_csv())
    with pytest.raises(ValueError, match="would overwrite the input"):
        milk.evaluate(path, "outcome", learner="forest", nfolds=2).to_html(path)


def test_the_screen_obeys_nothing(report):
    screen = report.to_text(width=200)
    assert "\x1b" not in screen
    assert all(text in screen for text in [*HOSTILE[:3], r"\x1b[2J", ":smile:"])


def test_many_long_labels_fit_one_page(rng):
    labels = [f"a class with a long name, number {code}" for code in rng.integers(30, size=300)]
    screen = milk.evaluate({"x": rng.normal(size=300), "y": labels}, "y", learner="forest", nfolds=2).to_text(80)
    assert screen.startswith("The model does not beat the baseline")
    assert len(screen.splitlines()) <= 30


def test_a_split_in_time_is_plotted_and_text_stays_text_in_a_regression(rng):
    table = {HOSTILE[4]: range(140), HOSTILE[2]: HOSTILE * 20, HOSTILE[0]: rng.normal(size=140) + [*range(7)] * 20}
    page = Page(milk.evaluate(table, HOSTILE[0], time=HOSTILE[4], learner="linear", nfolds=2).to_html())
    assert not page.tags & {"script", "img"}
    assert all(text in page.text for text in ["Over time", HOSTILE[0], HOSTILE[2], HOSTILE[4]])
