"""`milk warmup` must reach every compiled function that Python calls. Other tests will have cached most of them."""

import ast
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

from numba.extending import is_jitted

import milk

SCRIPT = """
import gc
from numba.extending import is_jitted
from milk.cli.warmup import compile_everything

compile_everything()
print(*(f"{each.__module__}.{each.__name__}" for each in gc.get_objects() if is_jitted(each) and each.signatures))
"""


def entry_points(module):
    """The compiled functions that any of this module's uncompiled code names, as `name` or as `other.name`."""

    def value(node):
        if isinstance(node, ast.Attribute) and isinstance(owner := value(node.value), type(module)):
            return vars(owner).get(node.attr)
        return vars(module).get(node.id) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) else None

    statements = ast.parse(Path(module.__file__).read_text(encoding="utf-8")).body
    uncompiled = [each for each in statements if not is_jitted(vars(module).get(getattr(each, "name", None)))]
    for statement in uncompiled:
        nodes = list(ast.walk(statement))
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        named = (value(node) for node in nodes if getattr(node, "id", None) not in local)
        yield from (each for each in named if is_jitted(each) and not each.targetoptions["no_cpython_wrapper"])


def test_warmup_runs_every_compiled_function_that_python_calls():
    names = [each.name for each in pkgutil.walk_packages(milk.__path__, "milk.") if "__main__" not in each.name]
    found = (each for name in names for each in entry_points(importlib.import_module(name)))
    wanted = {f"{each.__module__}.{each.__name__}" for each in found}
    assert len(wanted) > 50
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=Path(milk.__file__).parents[1], text=True)
    assert sorted(wanted - set(printed.split())) == []
