"""Every Python example in the manual runs, and prints what the page says."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(?:python|pycon)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_page(text, name):
    """Run a page's blocks in one namespace. A block with `>>>` is a doctest, and any other a script."""
    namespace, failures = {"__name__": "__main__"}, []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for block in BLOCK.finditer(text):
        code, line = block[1], text.count("\n", 0, block.start(1))
        if ">>>" in code:
            test = doctest.DocTestParser().get_doctest(code, {}, name, name, line)
            test.globs = namespace
            runner.run(test, out=failures.append, clear_globs=False)
        else:
            exec(compile("\n" * line + code, name, "exec"), namespace)
    return "".join(failures)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    assert ">>> " not in BLOCK.sub("", text), "An example stands outside a ```python block."
    if failures := run_page(text, str(page)):
        pytest.fail(failures, pytrace=False)


def test_a_wrong_example_is_caught():
    page = "```python\nx = 1\n```\nText\n```python\n>>> x + 1\n{}\n```\n"
    assert not run_page(page.format(2), "page")
    assert "line 6" in run_page(page.format(3), "page")


def test_the_api_reference_is_current():
    builder = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
    current = builder["PAGE"].read_text(encoding="utf-8") == builder["page"]()
    assert current, "A docstring or a signature has changed. Run `make api`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
