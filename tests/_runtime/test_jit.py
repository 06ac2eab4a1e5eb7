"""The disk cache, tried in fresh processes on a copy of the decorators."""

import importlib
import os
import pkgutil
import shutil
import subprocess
import sys

import pytest

import milk
from milk._runtime import cache, jit

HEADER = "from milk._runtime.jit import kernel\n"
OUTER = HEADER + "from milk._runtime.inner import inner\n@kernel\ndef outer():\n    return inner()\n"
READ_ONLY = "import numba; numba.core.caching.InTreeCacheLocator.ensure_cache_path = lambda _: open('')"
SCRIPT = "from milk._runtime.outer import outer; print(outer(), len(outer.stats.cache_hits))"


@pytest.fixture
def kernels(tmp_path):
    folder = tmp_path / "milk" / "_runtime"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    for module in cache, jit:
        shutil.copy(module.__file__, folder)
    (folder / "outer.py").write_text(OUTER)
    return folder


def run(kernels, value, **variables):
    """What the outer kernel gives when its callee returns `value`, and whether it came from the cache."""
    (kernels / "inner.py").write_text(f"{HEADER}@kernel\ndef inner():\n    return {value}\n")
    environment = {name: text for name, text in os.environ.items() if not name.startswith("NUMBA")} | variables
    command = [sys.executable, "-B", "-c", SCRIPT]
    return subprocess.check_output(command, cwd=kernels.parents[1], env=environment, text=True).split()


def test_the_cache_is_used_until_a_callee_in_another_file_changes(kernels):
    assert [run(kernels, value) for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def homeless(kernels):
    """Variables that leave only the temporary folder writable, even for root."""
    (kernels / "__pycache__").touch()
    return {"XDG_CACHE_HOME": str(kernels / "__pycache__"), "TMPDIR": str(kernels.parents[1])}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep a user's cache elsewhere")
def test_a_user_without_a_home_gets_a_temporary_cache_while_it_is_private(kernels, tmp_path):
    variables = homeless(kernels)
    assert [run(kernels, 1, **variables) for _ in range(2)] == [["1", "0"], ["1", "1"]]
    (folder,) = tmp_path.glob("milk-*")
    folder.chmod(0o777)
    assert run(kernels, 1, **variables) == ["1", "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep a user's cache elsewhere")
def test_what_the_owner_compiled_serves_a_user_who_cannot_write_there(kernels, tmp_path):
    run(kernels, 1)
    (kernels / "__init__.py").write_text(READ_ONLY)  # since permissions would not stop root
    home = {"XDG_CACHE_HOME": str(tmp_path / "home")}
    assert [run(kernels, value, **home) for value in (1, 2, 2)] == [["1", "1"], ["2", "0"], ["2", "1"]]
    assert list((tmp_path / "home").rglob("*.nbi"))


def test_no_function_that_borrows_calls_one_that_allocates():
    """It would leak the arrays that it was given. The decorator cannot see a callee that is defined further down."""
    modules = [
        importlib.import_module(each.name)
        for each in pkgutil.walk_packages(milk.__path__, "milk.")
        if "main" not in each.name
    ]
    compiled = [each for module in modules for each in vars(module).values() if hasattr(each, "py_func")]
    assert compiled
    assert [each.__name__ for each in compiled if jit._allocates(each.py_func) != each.targetoptions["_nrt"]] == []
