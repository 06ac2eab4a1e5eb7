"""What only a whole process shows: what it loads, and how it ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import milk

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(milk.__file__).parents[1])}
STALLED_WRITE = """
import os, time
from milk import cli
def replace(draft, target, real=os.replace):
    if str(target).endswith("m.milk"):  # and not a file of the compile cache
        print("writing", flush=True)
        for _ in range(6000):  # one long sleep would miss a signal that came just before it
            time.sleep(0.01)
    real(draft, target)
os.replace = replace
cli.main()
"""


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "milk", "--help"]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    assert "evaluate" in done.stdout
    assert not {"polars", "jinja2", "clevercsv", "rich", "scipy.linalg"} & set(done.stderr.split())


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_stopping_in_mid_write_leaves_the_old_file_and_no_other(tmp_path, name):
    number = signal.Signals[name]
    (tmp_path / "m.milk").write_text("old")
    arguments = ["train", milk.datasets.path("penguins"), "-t", "species", "--learner", "tree", "-o", "m.milk"]
    with subprocess.Popen(
        [sys.executable, "-c", STALLED_WRITE, *arguments],
        cwd=tmp_path,
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # a background job would ignore it
    ) as process:
        assert process.stdout.readline() == b"writing\n"
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + number
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("m.milk", "old")]
