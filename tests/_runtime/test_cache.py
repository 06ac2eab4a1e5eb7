"""The cache of compiled functions. A module that is imported afresh stands for a new process."""

import errno
import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numba
import pytest
from filelock import FileLock

import milk
from milk._runtime import cache

HEADER = "from typing import NamedTuple\nimport numpy as np\nfrom milk._runtime.jit import compiled, inline\n"
ONE = "@compiled\ndef outer(): return 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty cache, and an empty folder within the package from which to import."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "named"))
    monkeypatch.setattr(cache, "_INSTALLED", tmp_path / "installed")
    monkeypatch.setattr(cache, "cache_folder", cache.cache_folder.__wrapped__)
    monkeypatch.setattr(milk, "__path__", [*milk.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "trial").mkdir()
    return tmp_path / "named" / "milk"


@pytest.fixture
def run(tmp_path):
    """What `outer` gives, with `inner` as the text of a second file, and whether it came from the cache."""

    def call(outer, inner=""):
        for name, text in {"outer": outer, "inner": inner}.items():
            (tmp_path / "trial" / f"{name}.py").write_text(HEADER + text)
        importlib.invalidate_caches()
        try:
            module = importlib.import_module("milk.trial.outer")
            return module.outer(*getattr(module, "ARGUMENTS", ())), bool(module.outer.stats.cache_hits)
        finally:
            for name in "milk.trial", "milk.trial.outer", "milk.trial.inner":
                sys.modules.pop(name, None)
            del milk.trial

    return call


def entries(folder):
    return [path for path in folder.iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize(
    ("imports", "result", "inner"),
    [
        ("from milk.trial.inner import inner", "inner()", "@compiled\ndef inner(): return {}"),
        ("from .inner import inner as other", "other()", "@inline\ndef inner(value={}): return value"),
        ("from milk.trial import inner", "inner.get()", "VALUE = {}\n@inline\ndef get(): return VALUE"),
        ("import milk.trial.inner", "milk.trial.inner.VALUE", "VALUE = {}"),
        ("from .inner import TABLE", "TABLE[1000]", "TABLE = np.zeros(2001); TABLE[1000] = {}"),
        ("from .inner import get", "get()", "get = (lambda value: inline(lambda: value))({})"),
        (
            "from .inner import Pair",
            "Pair(1, 2).a",
            "Pair = NamedTuple('Pair', [(x, int) for x in 'aba'[{} - 1:][:2]])",
        ),
    ],
)
def test_a_change_to_anything_that_a_function_reads_compiles_it_again(run, imports, result, inner):
    outer = f"{imports}\n@compiled\ndef outer(): return {result}"
    assert [run(outer, inner.format(value)) for value in (1, 2, 1)] == [(1, False), (2, False), (1, True)]


def test_the_order_of_an_arguments_fields_counts(run):
    outer = "ARGUMENTS = [(NamedTuple('Pair', [(name, int) for name in {!r}])(1, 2),)]\n"
    outer += "@compiled\ndef outer(pairs): return pairs[0].a"
    assert [run(outer.format(fields))[0] for fields in ("ab", "ba")] == [1, 2]


def test_comments_docstrings_and_other_functions_do_not_count(run):
    assert run("@compiled\ndef outer():\n 'Before.'\n return 1") == (1, False)
    assert run("def other(): pass\n@compiled\ndef outer():\n 'After.'\n # a comment\n return 1") == (1, True)


def test_bounds_checks_count(run, monkeypatch):
    run(ONE)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert run(ONE) == (1, False)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda whole: whole[:-9], lambda whole: whole[:999] + b"\xff" * 9 + whole[1008:]]
)
def test_a_damaged_entry_is_replaced(run, folder, damage):
    run(ONE)
    (entry,) = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(ONE), run(ONE)] == [(1, False), (1, True)]


def test_a_full_disk_never_brings_back_the_old_code(run, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(ONE)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert run(ONE + "0") == (10, False)
    assert [run(ONE + "0"), run(ONE + "0")] == [(10, False), (10, True)]


def test_an_earlier_version_is_deleted_once_it_is_old(run, folder):
    run(ONE)
    (old,) = entries(folder)
    os.utime(old, (0, 0))
    run(ONE + "0")
    run(ONE + "00")
    assert (old.exists(), len(entries(folder))) == (False, 2)


def test_what_another_process_is_compiling_is_waited_for_and_not_compiled_again(run, folder, monkeypatch):
    run(ONE)
    (entry,) = entries(folder)
    aside = entry.rename(folder / "aside")
    with FileLock(f"{entry}.lock"):
        monkeypatch.setattr("time.sleep", lambda _: aside.rename(entry))
        assert run(ONE) == (1, True)


def test_a_process_that_never_finishes_is_not_waited_for_for_ever(run, folder, monkeypatch):
    run(ONE)
    (entry,) = entries(folder)
    entry.unlink()
    monkeypatch.setattr("milk._runtime.numba_internals._WAIT_SECONDS", 0.1)
    with FileLock(f"{entry}.lock"):
        assert run(ONE) == (1, False)


def forbid(monkeypatch, tmp_path, *places):
    """Leave NUMBA_CACHE_DIR unset and some places unwritable, even for root."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "home")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    make_file = cache.tempfile.TemporaryFile
    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: make_file(dir=dir / "no" if dir.name in places else dir))


def test_what_the_owner_compiled_serves_a_user_who_cannot_write_there(run, tmp_path, monkeypatch):
    forbid(monkeypatch, tmp_path)
    run(ONE)
    forbid(monkeypatch, tmp_path, "installed")
    assert [run(ONE), run(ONE + "0"), run(ONE + "0")] == [(1, True), (10, False), (10, True)]
    assert [len(entries(tmp_path / place)) for place in ("installed", "home")] == [1, 1]


@pytest.mark.skipif(os.name != "posix", reason="other systems have no such folder")
def test_a_user_without_a_home_gets_a_temporary_cache_while_it_is_private(run, tmp_path, monkeypatch):
    forbid(monkeypatch, tmp_path, "installed", "home")
    assert [run(ONE), run(ONE)] == [(1, False), (1, True)]
    (temporary,) = tmp_path.glob("milk-*")
    temporary.chmod(0o777)
    assert run(ONE) == (1, False)


@pytest.mark.parametrize(
    "change",
    [
        "del core.compiler.CompileResult._rebuild, core.codegen.JITCodeLibrary",
        "import milk; milk._runtime.numba_internals._CalleeLibrary.set_env = lambda self: None",
    ],
    ids=["a name is gone", "a signature has changed"],
)
def test_milk_runs_on_a_numba_whose_internals_have_changed(change, tmp_path):
    script = f"""
        import numba.core as core
        {change}
        from milk._runtime import jit, numba_internals, simd
        import numpy as np
        double = jit.inline(lambda vector: vector + vector)
        outer = jit.compiled(lambda x: simd.largest(double(simd.load(x, 0))))
        print(outer(np.ones(64)), bool(numba_internals._missing))
    """
    command, source = [sys.executable, "-c", textwrap.dedent(script)], Path(milk.__file__).parents[1]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output(command, cwd=source, env=environment, text=True).split() == ["2.0", "True"]
