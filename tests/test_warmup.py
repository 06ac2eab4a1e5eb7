"""`milk warmup` must reach every kernel. This runs late, when other tests have compiled most of them."""

import subprocess
import sys
from pathlib import Path

import milk

SCRIPT = """
import sys
from numba.core.dispatcher import Dispatcher
from milk.cli.warmup import compile_everything

compile_everything()
for path, module in list(sys.modules.items()):
    if path.startswith("milk.") and "._runtime.jit " not in open(module.__file__).read():
        for name, value in vars(module).items():
            if isinstance(value, Dispatcher):
                print(f"{path}.{name}", len(value.signatures))
"""


def test_warmup_runs_every_kernel_that_python_calls():
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=Path(milk.__file__).parents[1], text=True)
    versions = dict(line.split() for line in printed.splitlines())
    assert len(versions) > 50
    assert [name for name, count in versions.items() if count == "0"] == []
