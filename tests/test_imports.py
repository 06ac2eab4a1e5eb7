"""Imports work both ways, in any order, and load little."""

import graphlib
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import grimp
import pytest

import milk

CORE = [milk.measures, milk.preprocessing, milk.supervised, milk.unsupervised, milk.utils]
MODULES = ["milk.nfoldcrossvalidation"] + [
    module.name
    for package in CORE
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    if "._" not in module.name
]
HEAVY = {
    "dask",
    "joblib",
    "psutil",
    "matplotlib",
    "narwhals",
    "pandas",
    "polars",
    "rich",
    "scipy.linalg",
    "scipy.special",
    "sklearn",
}


def listed(module):
    """A module's `__all__` or, failing that, the public names that it defines."""
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    return getattr(module, "__all__", [name for name in own if not name.startswith("_")])


def test_import_milk_loads_every_algorithm_and_nothing_heavy():
    script, source = "import milk, sys; print(*sys.modules)", Path(milk.__file__).parents[1]
    loaded = set(subprocess.check_output([sys.executable, "-c", script], cwd=source, text=True).split())
    assert not set(MODULES) - loaded
    assert not HEAVY & loaded


@pytest.mark.parametrize("path", MODULES)
def test_a_callable_outranks_the_module_of_its_name(path):
    module = importlib.import_module(path)
    package, _, name = path.rpartition(".")
    attribute = getattr(sys.modules[package], name)
    if name in listed(module) and path != "milk.measures.nfoldcrossvalidation":
        assert attribute is getattr(module, name)
    else:
        assert isinstance(attribute, ModuleType)
    assert all(hasattr(module, public) for public in listed(module))


@pytest.mark.parametrize("package", [milk, *CORE], ids=lambda package: package.__name__)
def test_packages_have_what_they_list(package):
    assert all(hasattr(package, public) for public in getattr(package, "__all__", ()))


def test_no_files_import_each_other_in_a_cycle():
    """import-linter compares siblings only, and so misses a file that imports its own package's `__init__.py`."""
    graph = grimp.build_graph("milk", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 100
